"""Approximate nearest neighbours between two small sets of byte vectors, at a fifth of the exact cost.

It is an inverted file (IVF) turned around. The queries are grouped once, into cells that fill a few registers. Each
point is then compared only with the cells whose centres are nearly its nearest.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.simd.compiler import kernel, step
from vedute.simd.dot import WIDTH
from vedute.simd.lanes import (
    Vector,
    bits,
    bytes_to_float,
    largest,
    load,
    lowest_bit,
    maximum,
    minimum,
    splat,
    store,
    to_bytes,
    to_float,
    total,
    truncate,
)
from vedute.simd.wrapped_dot import IS_FASTER, in_high_half
from vedute.vectors.nearest import as_words, pack, row_products

MAX_POINTS = 2**15
DIMENSIONS = 64

_CELL = 32  # queries; a multiple of every CPU's `WIDTH`
_SAMPLE, _ROUNDS = 48, 2  # that settle the direction in which a group is halved
_BINS = 64
_MARGIN = 0.1  # by which a centre may be further than the nearest, as a share of the variance within cells

# A key is the squared distance, counted down from the top of the range, above the number of the point.
_SHIFT = 15
_TOP = 2**31 - MAX_POINTS
_NO_KEY = -(2**31)
_ZEROS = (np.int32(0),) * 4


class Cells(NamedTuple):
    """Queries, laid out once to be searched for among many sets of points."""

    members: NDArray[np.int32]  # the queries' numbers, cell by cell; the last cell is filled up with repeats
    blocks: NDArray[np.int32]  # the members as `pack` lays them out, and then the cells' centres
    lengths: NDArray[np.int32]  # the part of their keys that is their own
    margin: int


def into_cells(queries: NDArray[np.uint8]) -> Cells:
    """There must be at least one query."""
    members, vectors, variance = _group(as_words(queries))
    blocks, lengths = pack(as_words(vectors))
    return Cells(members, blocks, (lengths >> 8 << _SHIFT) + np.int32(_TOP), 1 + int(_MARGIN * variance))


@step
def _row(rows: NDArray[np.uint8], number: int) -> Vector:
    """Whole numbers as floats. Their sums here are exact, so that every CPU finds the same cells."""
    return bytes_to_float(load(rows, number * DIMENSIONS, DIMENSIONS))


@step
def _mean(rows: NDArray[np.uint8], numbers: NDArray[np.int32], start: int, stop: int) -> Vector:
    sums = _row(rows, numbers[start])
    for at in range(start + 1, stop):
        sums += _row(rows, numbers[np.uint64(at)])
    return to_float(truncate(sums * (1 / (stop - start))))


@step
def _order(rows: NDArray, numbers: NDArray, start: int, stop: int, direction: Vector, work: NDArray) -> None:
    """Sort some rows by how far they lie along a direction, to a 64th of their range."""
    along, given, counts = work
    low, high = 2**30, -(2**30)
    for at in range(np.uint64(start), np.uint64(stop)):
        given[at] = numbers[at]
        along[at] = total(_row(rows, numbers[at]) * direction)
        low, high = min(low, along[at]), max(high, along[at])
    counts[: _BINS + 1] = 0
    scale = (_BINS << 24) // (high - low + 1)
    for at in range(np.uint64(start), np.uint64(stop)):
        along[at] = (along[at] - low) * scale >> 24
        counts[np.uint64(along[at] + 1)] += 1
    counts[0] = start
    for at in range(_BINS):
        counts[at + 1] += counts[at]
    for at in range(np.uint64(start), np.uint64(stop)):
        place = np.uint64(along[at])
        numbers[np.uint64(counts[place])] = given[at]
        counts[place] += 1


@kernel
def _group(queries: NDArray[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.uint8], float]:
    """The members; their vectors and then the centres; and the mean squared distance from one to the other."""
    rows, cells = queries.view(np.uint8), (len(queries) + _CELL - 1) // _CELL
    members, sample = np.empty(cells * _CELL, np.int32), np.empty(_SAMPLE, np.int32)
    for at in range(len(members)):
        members[at] = at if at < len(rows) else at % len(rows)
    work = np.empty((3, len(members) + _BINS), np.int32)
    vectors, variance = np.empty((len(members) + cells, DIMENSIONS), np.uint8), 0.0
    waiting = [(0, len(members))]
    while waiting:
        start, stop = waiting.pop()
        if stop - start > _CELL:
            for at in range(_SAMPLE):
                sample[at] = members[start + at * (stop - start) // _SAMPLE]
            direction = _row(rows, sample[0]) - _row(rows, sample[-1])
            for _ in range(_ROUNDS):
                _order(rows, sample, 0, _SAMPLE, direction, work)
                direction = _mean(rows, sample, _SAMPLE // 2, _SAMPLE) - _mean(rows, sample, 0, _SAMPLE // 2)
            _order(rows, members, start, stop, direction, work)
            middle = start + (stop - start) // (2 * _CELL) * _CELL
            waiting.append((start, middle))
            waiting.append((middle, stop))
            continue
        centre = _mean(rows, members, start, stop)
        store(vectors, (len(members) + start // _CELL) * DIMENSIONS, to_bytes(centre))
        for at in range(start, stop):
            store(vectors, at * DIMENSIONS, load(rows, members[at] * DIMENSIONS, DIMENSIONS))
            apart = _row(rows, members[at]) - centre
            variance += total(apart * apart)
    return members, vectors, variance / len(members)


@step
def _keys(points: NDArray, numbers: tuple, own: NDArray, cells: Cells, block: int) -> tuple[Vector, ...]:
    """The keys of four points with a block of members or centres."""
    sum0, sum1, sum2, sum3 = row_products(points, numbers, cells.blocks, block, _ZEROS, IS_FASTER)
    lengths = load(cells.lengths, block * WIDTH, WIDTH)
    return (
        in_high_half(sum0) + lengths + own[np.uint64(numbers[0])],
        in_high_half(sum1) + lengths + own[np.uint64(numbers[1])],
        in_high_half(sum2) + lengths + own[np.uint64(numbers[2])],
        in_high_half(sum3) + lengths + own[np.uint64(numbers[3])],
    )


@step
def _assign(points: NDArray, own: NDArray, cells: Cells) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """For each cell, the points that come near its centre, and their count."""
    count, last = len(cells.members) // _CELL, len(points) - 1
    stride = (count + _CELL - 1) // _CELL * _CELL
    keys, ceiling = np.full((len(points) + 3, stride), _NO_KEY, np.int32), np.full(stride, _NO_KEY, np.int32)
    ceiling[:count] = 2**31 - 1
    for top in range(0, len(points), 4):
        numbers = top, min(top + 1, last), min(top + 2, last), min(top + 3, last)
        for at in range(0, count, WIDTH):
            for row, key in enumerate(_keys(points, numbers, own, cells, (len(cells.members) + at) // WIDTH)):
                store(keys, (top + row) * stride + at, minimum(key, load(ceiling, at, WIDTH)))
    # In loops of their own, so that no step waits for a reduction or a mispredicted branch before it.
    masks = np.empty((stride // _CELL, len(points)), np.int64)
    for point in range(len(points)):
        best = load(keys, point * stride, _CELL)
        for at in range(_CELL, stride, _CELL):
            best = maximum(best, load(keys, point * stride + at, _CELL))
        floor = max(largest(best) - (cells.margin << _SHIFT), _NO_KEY)
        for part in range(len(masks)):
            masks[part, point] = bits(load(keys, point * stride + part * _CELL, _CELL) > floor)
    near, sizes = np.empty((count, len(points)), np.int32), np.zeros(count, np.int32)
    for part in range(len(masks)):
        for point in range(len(points)):
            found = masks[part, point]
            while found:
                cell = np.uint64(part * _CELL + lowest_bit(found))
                near[cell, np.uint64(sizes[cell])] = point
                sizes[cell] += 1
                found &= found - 1
    return near, sizes


@step
def nearest_in_cells(cells: Cells, points: NDArray[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """For each of the members, the nearest point that was tried, and the ratio of the two least squared distances.

    The ratio is 1 where too few were tried to tell. `points` are `as_words`, and fewer than `MAX_POINTS`. Squared
    distances are taken modulo 2**17, on every CPU alike, which is room enough for SIFT's.
    """
    rows, own = points.view(np.uint8), np.empty(len(points), np.int32)
    for point in range(len(points)):
        own[point] = point - (np.int32(total(_row(rows, point) * _row(rows, point))) << _SHIFT)
    near, sizes = _assign(points, own, cells)
    firsts, seconds = np.empty(len(cells.members), np.int32), np.empty(len(cells.members), np.int32)
    for block in range(len(cells.members) // WIDTH):
        tried, size = near[block * WIDTH // _CELL], sizes[block * WIDTH // _CELL]
        first = second = splat(np.int32(_NO_KEY), WIDTH)
        for at in range(size % 4, size, 4):
            numbers = np.int64(tried[at]), np.int64(tried[at + 1]), np.int64(tried[at + 2]), np.int64(tried[at + 3])
            for key in _keys(points, numbers, own, cells, block):
                first, second = maximum(first, key), maximum(second, minimum(first, key))
        store(firsts, block * WIDTH, first)
        store(seconds, block * WIDTH, second)
    ratios = np.empty(len(firsts), np.float32)
    for at in range(len(firsts)):
        closest, next_closest = (_TOP >> _SHIFT) - (firsts[at] >> _SHIFT), (_TOP >> _SHIFT) - (seconds[at] >> _SHIFT)
        ratios[at] = np.float32(closest + 1) / np.float32(next_closest + 1)
        firsts[at] &= MAX_POINTS - 1
    return firsts, ratios
