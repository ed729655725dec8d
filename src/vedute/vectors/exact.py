"""Exact (brute-force) k nearest neighbours of any vectors, at nearly the speed of the byte kernel.

Points and queries are clipped to a box and rounded to seven bits. Clipping never lengthens a distance, and rounding
changes it by no more than the two rounding errors, so bytes give a lower bound. Only the few points that the bound
cannot rule out are measured in floats. A box that fits badly costs time, never correctness.
"""

import math

import numpy as np
from numpy.typing import NDArray

from vedute.simd.compiler import kernel, step
from vedute.simd.dot import BYTE_LIMIT, WIDTH
from vedute.simd.lanes import Vector, largest, load, maximum, splat, store, total, where
from vedute.vectors.batches import Floats, batches, floats, on_all_cores, shares
from vedute.vectors.heap import Heaps, candidate, distance_of, empty_heaps, offer, sorted_candidates
from vedute.vectors.nearest import as_words, block_products, pack

# A key is a point's closeness, 2 q.p - |p|^2 in bytes, above its place in a panel. A panel stays in the first cache.
_PLACE_BITS = 8
_PANEL = 1 << _PLACE_BITS
_NO_KEY = -(2**31)
_QUERIES_A_SWEEP = 128
_FEW_QUERIES = 12  # for no more than these, rounding the points costs more than it saves
_SORTED_A_RESULT = 8  # up to this many points for each result, measuring and sorting them all beats a heap


def box_around(vectors: NDArray) -> Floats:
    """The low and high corners, shape (2, dimensions), of a box that holds all but the outliers."""
    some = np.sort(floats(vectors[:: -(-len(vectors) // 512)]), axis=0)
    outliers = len(some) // 256
    return some[[outliers, -1 - outliers]]


class Exact:
    """Points, laid out once to be searched many times. `box` should hold most points and most queries."""

    def __init__(self, points: NDArray, box: Floats) -> None:
        self._points, self._corner = floats(points), floats(box[0])
        self._unit = max(float((box[1] - box[0]).max()), 1e-30) / BYTE_LIMIT
        words, lengths, errors = self._round(self._points)
        self._blocks, self._error = pack(words)[0], errors.max()
        self._shift = max(0, math.ceil(math.log2(points.shape[1] / 512)))  # so that closeness fits above the place
        self._lengths = np.full(-(-len(points) // WIDTH) * WIDTH, 2 ** (31 - _PLACE_BITS + self._shift), np.int32)
        self._lengths[: len(points)] = lengths

    def nearest(self, queries: NDArray, k: int = 1) -> tuple[Floats, NDArray[np.int32]]:
        """Squared distances and indices, shape (queries, k), nearest first. Ties go to the lower index."""
        heaps = empty_heaps(len(queries), k)

        def rank_all(rows: slice) -> None:
            heaps[rows] = _nearest_candidates(queries[rows], self._points, k)

        if k <= len(self._points) <= _SORTED_A_RESULT * k:
            on_all_cores(rank_all, shares(len(queries), 2**18 // len(self._points)))
        else:
            self.improve(queries, heaps)
        return sorted_candidates(heaps)

    def improve(self, queries: NDArray, heaps: Heaps, first_id: int = 0) -> None:
        """Offer every point to each query's heap."""

        def search(rows: slice) -> None:
            batch = floats(queries[rows])
            words, lengths, errors = self._round(batch)
            rounded = (words, lengths, errors + self._error, self._blocks, self._lengths)
            _search(batch, self._points, *rounded, self._unit, self._shift, heaps[rows], first_id)

        on_all_cores(search, shares(len(queries)))

    def _round(self, vectors: Floats) -> tuple[NDArray[np.int32], NDArray[np.int32], Floats]:
        rounded = np.zeros((len(vectors), -(-vectors.shape[1] // 4) * 4), np.uint8)
        lengths, errors = np.empty(len(vectors), np.int32), np.empty(len(vectors), np.float32)
        _round(vectors, self._corner, np.float32(1 / self._unit), rounded, lengths, errors)
        return as_words(rounded), lengths, errors


def nearest_once(queries: NDArray, points: NDArray, k: int) -> tuple[Floats, NDArray[np.int32]]:
    """As `Exact.nearest`, for points that are searched only once, and may be too many to convert whole."""
    if len(queries) <= _FEW_QUERIES:
        parts = batches(len(points), max(k, 2**19 // max(points.shape[1], 16)))
        found = on_all_cores(lambda rows: _nearest_candidates(queries, points[rows], k) + rows.start, parts)
        return sorted_candidates(np.partition(np.hstack(found), k - 1)[:, :k])
    heaps, box = empty_heaps(len(queries), k), box_around(points)
    for rows in batches(len(points), 2**21 // points.shape[1]):
        Exact(points[rows], box).improve(queries, heaps, rows.start)
    return sorted_candidates(heaps)


def _nearest_candidates(queries: NDArray, points: NDArray, k: int) -> Heaps:
    """Each query's best `k`, in no order, from measuring every point in floats."""
    keys = _candidates(floats(queries), floats(points))
    return np.partition(keys, k - 1)[:, :k].copy() if k < len(points) else keys


def distances_to(queries: NDArray, points: Floats, candidates: NDArray[np.integer]) -> Floats:
    """The squared distance from each query to each of its own candidates, shape (queries, candidates)."""
    distances = np.empty(candidates.shape, np.float32)
    _measure(floats(queries), points, np.require(candidates, np.int32, ["C", "W"]), distances)
    return distances


@step
def squared_distance(queries: Floats, query: int, points: Floats, point: int) -> np.float32:
    dimensions = queries.shape[1]
    sums = splat(np.float32(0), 16)
    for at in range(0, dimensions - 15, 16):
        gaps = load(queries, query * dimensions + at, 16) - load(points, point * dimensions + at, 16)
        sums += gaps * gaps
    distance = total(sums)
    for at in range(dimensions & -16, dimensions):
        gap = queries[query, at] - points[point, at]
        distance += gap * gap
    return distance


@kernel
def _measure(queries: Floats, points: Floats, candidates: NDArray[np.int32], distances: Floats) -> None:
    for query in range(len(queries)):
        for place in range(candidates.shape[1]):
            distances[query, place] = squared_distance(queries, query, points, candidates[query, place])


@kernel
def _candidates(queries: Floats, points: Floats) -> Heaps:
    keys = np.empty((len(queries), len(points)), np.int64)
    for point in range(len(points)):
        for query in range(len(queries)):
            keys[query, point] = candidate(squared_distance(queries, query, points, point), point)
    return keys


@kernel
def _round(vectors: Floats, corner: Floats, scale: np.float32, out: NDArray, lengths: NDArray, errors: Floats) -> None:
    """Write each vector's bytes, their squared length, and a bound on how far rounding moved the vector."""
    for row in range(len(vectors)):
        length = error = np.int32(0)
        for at in range(vectors.shape[1]):
            level = min(max((vectors[row, at] - corner[at]) * scale, np.float32(0)), np.float32(BYTE_LIMIT))
            byte = np.int32(level + np.float32(0.5))
            out[row, at] = byte
            # In 256ths, rounded up: sums of integers vectorise, and sums of floats do not.
            moved = np.int32(np.int32(abs(level - np.float32(byte)) * np.float32(256)) + 1)
            length, error = np.int32(length + byte * byte), np.int32(error + moved * moved)
        lengths[row], errors[row] = length, math.sqrt(error) / 256


@step
def _key(products: Vector, lengths: Vector, shift: int, places: Vector) -> Vector:
    return ((products + products - lengths) >> shift << _PLACE_BITS) + places


@step
def _score_panel(
    words: NDArray, top: int, blocks: NDArray, lengths: NDArray, start: int, shift: int, places: NDArray, keys: NDArray
) -> None:
    """Write the keys of a panel's points for four queries, a row each, with the row's best key after them."""
    best0 = best1 = best2 = best3 = splat(np.int32(_NO_KEY), WIDTH)
    for at in range(0, min(_PANEL, len(lengths) - start), WIDTH):
        sum0, sum1, sum2, sum3 = block_products(words, top, blocks, (start + at) // WIDTH)
        length, place = load(lengths, start + at, WIDTH), load(places, at, WIDTH)
        key0, key1 = _key(sum0, length, shift, place), _key(sum1, length, shift, place)
        key2, key3 = _key(sum2, length, shift, place), _key(sum3, length, shift, place)
        store(keys, at, key0)
        store(keys, keys.shape[1] + at, key1)
        store(keys, 2 * keys.shape[1] + at, key2)
        store(keys, 3 * keys.shape[1] + at, key3)
        best0, best1 = maximum(best0, key0), maximum(best1, key1)
        best2, best3 = maximum(best2, key2), maximum(best3, key3)
    keys[0, _PANEL], keys[1, _PANEL] = largest(best0), largest(best1)
    keys[2, _PANEL], keys[3, _PANEL] = largest(best2), largest(best3)


@step
def _next_key(keys: NDArray, row: int, count: int, below: int) -> int:
    best = splat(np.int32(_NO_KEY), WIDTH)
    for at in range(0, count, WIDTH):
        some = load(keys, row * keys.shape[1] + at, WIDTH)
        best = maximum(best, where(some < below, some, _NO_KEY))
    return largest(best)


@step
def _worst_useful_key(farthest: int, length: int, error: float, unit: float, shift: int) -> int:
    """A point with a lower key is certainly farther than the heap's farthest. Padding always has one."""
    reach = min(math.sqrt(distance_of(farthest)) * 1.0001 / unit + error, 1e6)
    return max((length - int(reach * reach) - 1) >> shift << _PLACE_BITS, _NO_KEY + _PANEL)


@kernel
def _search(
    queries: Floats,
    points: Floats,
    words: NDArray[np.int32],
    lengths: NDArray[np.int32],
    errors: Floats,
    blocks: NDArray[np.int32],
    point_lengths: NDArray[np.int32],
    unit: float,
    shift: int,
    heaps: Heaps,
    first_id: int,
) -> None:
    keys, places = np.empty((4, _PANEL + 16), np.int32), np.empty(_PANEL, np.int32)
    for place in range(_PANEL):
        places[place] = place
    for first in range(0, len(queries), _QUERIES_A_SWEEP):
        for start in range(0, len(points), _PANEL):
            for top in range(first, min(first + _QUERIES_A_SWEEP, len(queries)), 4):
                _score_panel(words, top, blocks, point_lengths, start, shift, places, keys)
                for query in range(top, min(top + 4, len(queries))):
                    key = keys[query - top, _PANEL]
                    while key >= _worst_useful_key(heaps[query, 0], lengths[query], errors[query], unit, shift):
                        point = start + (key & (_PANEL - 1))
                        offer(heaps, query, squared_distance(queries, query, points, point), first_id + point)
                        key = _next_key(keys, query - top, min(_PANEL, len(points) - start), key)
