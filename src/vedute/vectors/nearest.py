"""Exact nearest neighbours among byte vectors. Matching, word assignment and k-means all run on this."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.simd.compiler import kernel, read_only, step
from vedute.simd.dot import WIDTH, add_byte_products
from vedute.simd.lanes import Vector, bits, largest, load, lowest_bit, maximum, minimum, splat, store, where
from vedute.simd.wrapped_dot import IS_FASTER, add_wrapped_products, in_high_half

FAR = 2**30  # the squared distance to a neighbour that does not exist

# A point's key is its closeness, 2 q.p - |p|^2, above the number of its block. One integer maximum then finds both.
_BLOCK_BITS = 8
_BLOCKS = 1 << _BLOCK_BITS
_NO_KEY = -(2**31)
_MAX_DIMENSIONS = 256  # beyond this the closeness would overflow its 24 bits
# Products modulo 2**16 give squared distances modulo 2**17. Their keys are shifted up, to overflow likewise.
_MAX_WRAPPED_DISTANCE, _WRAPPED_SHIFT = 362, 7
_ZEROS = (np.int32(0),) * 4


class Nearest(NamedTuple):
    """Each query's two nearest points, nearest first. Ties go to the lower index."""

    index: NDArray[np.int32]  # type: ignore[assignment]  # (queries, 2); -1 where there are too few points
    squared_distance: NDArray[np.int32]  # (queries, 2); `FAR` where there are too few points


class Points:
    """Vectors of bytes in 0..127, shape (points, dimensions), laid out once to be searched many times."""

    def __init__(self, vectors: NDArray[np.uint8]) -> None:
        self._dimensions = vectors.shape[1]
        if self._dimensions % 4 or self._dimensions > _MAX_DIMENSIONS:
            raise ValueError(f"dimensions must be a multiple of 4 up to {_MAX_DIMENSIONS}, not {self._dimensions}")
        self._blocks, self._bias = pack(as_words(vectors))
        self._centre, self._radius = _bounding_ball(as_words(vectors))

    def nearest(self, queries: NDArray[np.uint8]) -> Nearest:
        if queries.shape[1] != self._dimensions:
            raise ValueError(f"queries have {queries.shape[1]} dimensions, and points {self._dimensions}")
        return Nearest(*_search(as_words(queries), self._blocks, self._bias, self._centre, self._radius))


def as_words(vectors: NDArray[np.uint8]) -> NDArray[np.int32]:
    return read_only(np.ascontiguousarray(vectors).view(np.int32))


@step
def _squared_distance(vector: NDArray[np.uint8], centre: NDArray[np.int16]) -> int:
    total = np.int32(0)
    for at in range(len(centre)):
        apart = np.int32(np.int16(np.int16(vector[at]) - centre[at]))
        total = np.int32(total + np.int32(apart * apart))
    return total  # type: ignore[return-value]


@kernel
def _bounding_ball(points: NDArray[np.int32]) -> tuple[NDArray[np.int16], float]:
    """A centre and a radius, which bound a query's distance to every point."""
    rows, sums = points.view(np.uint8), np.zeros(4 * points.shape[1], np.int64)
    if not IS_FASTER:
        return sums.astype(np.int16), np.inf
    some = min(len(rows), 64)
    for row in range(some):
        for at in range(len(sums)):
            sums[at] += rows[row * len(rows) // some, at]
    centre, furthest = (sums // max(some, 1)).astype(np.int16), 0
    for row in range(len(rows)):
        furthest = max(furthest, _squared_distance(rows[row], centre))
    return centre, np.sqrt(furthest)


@kernel
def pack(points: NDArray[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Transpose the points in blocks of `WIDTH`, so that one load fetches the same word of a whole block."""
    count, words = points.shape
    block_count = (count + WIDTH - 1) // WIDTH
    size = block_count * words * WIDTH
    spare = np.zeros(size + 16, np.int32)
    start = -(np.int64(spare.ctypes.data) // 4) % 16  # loads that straddle cache lines run at half speed
    blocks = spare[start : start + size]
    bias = np.full(block_count * WIDTH, _NO_KEY, np.int32)
    rows, origin = points.view(np.uint8), np.zeros(4 * words, np.int16)
    for point in range(count):
        block, lane = point // WIDTH, point % WIDTH
        for word in range(words):
            blocks[(block * words + word) * WIDTH + lane] = points[point, word]
        bias[point] = (-_squared_distance(rows[point], origin) << _BLOCK_BITS) + _BLOCKS - 1 - block % _BLOCKS
    return blocks, bias


@step
def _add(total: Vector, points: Vector, word: int, wraps: bool) -> Vector:
    query = splat(word, WIDTH)
    return add_wrapped_products(total, points, query) if wraps else add_byte_products(total, points, query)


@step
def _products(queries: NDArray, top: int, blocks: NDArray, block: int, starts: tuple, wraps: bool) -> tuple:
    last = len(queries) - 1
    rows = top, min(top + 1, last), min(top + 2, last), min(top + 3, last)
    return row_products(queries, rows, blocks, block, starts, wraps)


@step
def row_products(queries: NDArray, rows: tuple, blocks: NDArray, block: int, starts: tuple, wraps: bool) -> tuple:
    """The products of any four rows with a block of points, added to `starts`."""
    words, (q0, q1, q2, q3) = queries.shape[1], rows
    sum0, sum1 = splat(starts[0], WIDTH), splat(starts[1], WIDTH)
    sum2, sum3 = splat(starts[2], WIDTH), splat(starts[3], WIDTH)
    for word in range(words):
        points = load(blocks, (block * words + word) * WIDTH, WIDTH)
        sum0 = _add(sum0, points, queries[np.uint64(q0), word], wraps)
        sum1 = _add(sum1, points, queries[np.uint64(q1), word], wraps)
        sum2 = _add(sum2, points, queries[np.uint64(q2), word], wraps)
        sum3 = _add(sum3, points, queries[np.uint64(q3), word], wraps)
    return sum0, sum1, sum2, sum3


@step
def block_products(queries: NDArray, top: int, blocks: NDArray, block: int) -> tuple[Vector, Vector, Vector, Vector]:
    """The dot products of four queries with a block of points. The last query stands in for any beyond it."""
    return _products(queries, top, blocks, block, _ZEROS, False)


@step
def _keep_two(first: Vector, second: Vector, products: Vector, bias: Vector, wraps: bool) -> tuple[Vector, Vector]:
    if wraps:
        key = in_high_half(products) + (bias << _WRAPPED_SHIFT)
        key = minimum(key, where(bias == _NO_KEY, bias, splat(np.int32(2**31 - 1), WIDTH)))
    else:
        key = (products << (_BLOCK_BITS + 1)) + bias
    return maximum(first, key), maximum(second, minimum(first, key))


@step
def _scan(
    queries: NDArray, top: int, blocks: NDArray, bias: NDArray, start: int, keys: NDArray, starts: tuple, wraps: bool
) -> None:
    """Write the two best keys in each lane for four queries, over up to `_BLOCKS` blocks."""
    first0 = first1 = first2 = first3 = second0 = second1 = second2 = second3 = splat(np.int32(_NO_KEY), WIDTH)
    for block in range(start, min(start + _BLOCKS, len(bias) // WIDTH)):
        sum0, sum1, sum2, sum3 = _products(queries, top, blocks, block, starts, wraps)
        offset = load(bias, block * WIDTH, WIDTH)
        first0, second0 = _keep_two(first0, second0, sum0, offset, wraps)
        first1, second1 = _keep_two(first1, second1, sum1, offset, wraps)
        first2, second2 = _keep_two(first2, second2, sum2, offset, wraps)
        first3, second3 = _keep_two(first3, second3, sum3, offset, wraps)
    for row, best in enumerate((first0, second0, first1, second1, first2, second2, first3, second3)):
        store(keys, row * WIDTH, best)


@kernel
def _search(
    queries: NDArray, blocks: NDArray, bias: NDArray, centre: NDArray, radius: float
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    count = len(queries)
    index = np.full((count, 2), -1, np.int32)
    distance = np.full((count, 2), FAR, np.int32)
    keys = np.empty(8 * WIDTH, np.int32)
    lane_numbers = np.empty(WIDTH, np.int32)
    for lane in range(WIDTH):
        lane_numbers[lane] = lane
    rows, origin = queries.view(np.uint8), np.zeros_like(centre)
    lengths, offsets = np.zeros(4, np.int32), np.zeros(4, np.int32)
    reach = max(_MAX_WRAPPED_DISTANCE - radius, 0) ** 2
    for start in range(0, len(bias) // WIDTH, _BLOCKS):
        for top in range(0, count, 4):
            wraps = IS_FASTER
            for query in range(top, min(top + 4, count)):
                lengths[query - top] = _squared_distance(rows[query], origin)
                # With this added to its products, a query's keys fall from the top of their range.
                offsets[query - top] = (2**16 - 1 - lengths[query - top]) >> 1
                wraps = wraps and _squared_distance(rows[query], centre) < reach
            if IS_FASTER and wraps:
                low = np.int32(offsets[0] & 0xFFFF), np.int32(offsets[1] & 0xFFFF)
                high = np.int32(offsets[2] & 0xFFFF), np.int32(offsets[3] & 0xFFFF)
                _scan(queries, top, blocks, bias, start, keys, low + high, True)
            else:
                _scan(queries, top, blocks, bias, start, keys, _ZEROS, False)
            for query in range(top, min(top + 4, count)):
                length = lengths[query - top] + 2 * offsets[query - top] * wraps
                first = load(keys, 2 * (query - top) * WIDTH, WIDTH)
                second = load(keys, (2 * (query - top) + 1) * WIDTH, WIDTH)
                for _ in range(2):
                    key = largest(first)
                    if key == _NO_KEY:
                        break
                    lane = lowest_bit(bits(first == key))
                    first = where(load(lane_numbers, 0, WIDTH) == lane, second, first)
                    key >>= _WRAPPED_SHIFT * wraps
                    point = (start + _BLOCKS - 1 - (key & (_BLOCKS - 1))) * WIDTH + lane
                    squared = length - (key >> _BLOCK_BITS)
                    if squared < distance[query, 0]:
                        index[query, 1], distance[query, 1] = index[query, 0], distance[query, 0]
                        index[query, 0], distance[query, 0] = point, squared
                    elif squared < distance[query, 1]:
                        index[query, 1], distance[query, 1] = point, squared
    return index, distance
