"""Searching the large kd-tree for a batch of queries, with one pass over its points (Yang 2011, ch. 7)."""

import numpy as np
from numpy.typing import NDArray

from vedute.retrieval.large_kdtree import LargeKdTree, Scan
from vedute.simd.compiler import kernel, step
from vedute.vectors.heap import Heaps, push, replace_top

_FARTHEST = 2**30  # a heap gives its largest key first, so a branch's key counts down from this


def points_within(
    tree: LargeKdTree, scan: Scan, queries: NDArray[np.uint8], *, radius: float, visits: int
) -> NDArray[np.int64]:
    """Shape (matches, 2): a query's number and that of a point closer to it than `radius`.

    Each query looks in its nearest leaves until it has seen `visits` points: the dissertation's gamma.
    """
    queries, limit = np.ascontiguousarray(queries), int(np.ceil(radius**2))
    leaves, askers = _nearest_leaves(queries, tree.axis, tree.cutoff, tree.extent, tree.size, visits, limit)
    # The inverted index: for each leaf, the queries that are waiting for its points to be read.
    waiting = np.bincount(leaves, minlength=len(tree.size))
    ends = np.r_[0, np.cumsum(waiting)]
    askers = _by_leaf(leaves, askers, ends.copy())
    found, start = [np.empty((0, 2), np.int64)], 0
    for block in scan():
        leaf_of = tree.leaf_of[start : start + len(block)]
        room = np.empty((waiting[leaf_of].sum(), 2), np.int32)  # only the pages that get matches are touched
        found.append(room[: _test_distances(queries, block, leaf_of, ends, askers, limit, room)] + np.array([0, start]))
        start += len(block)
    return np.concatenate(found)


@step
def _pop(branches: Heaps, count: int) -> tuple[int, int]:
    """The nearest of `count` branches: its node, and its squared distance."""
    key = branches[0, 0]
    replace_top(branches, 0, count - 1, branches[0, count - 1])
    return key & 0xFFFFFFFF, _FARTHEST - (key >> 32)


@kernel
def _nearest_leaves(
    queries: NDArray, axis: NDArray, cutoff: NDArray, extent: NDArray, size: NDArray, visits: int, limit: int
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Best bin first. Returns the leaves to visit, and the query that asks for each."""
    most_leaves = min(visits // max(size.min(), 1) + 1, len(size))
    leaves, askers = np.empty(len(queries) * most_leaves, np.int32), np.empty(len(queries) * most_leaves, np.int32)
    branches, total = np.empty((1, 32 * most_leaves + 1), np.int64), 0
    for query in range(len(queries)):
        branches[0, 0], count, seen = _FARTHEST << 32 | 1, 1, 0
        while count and seen < visits:
            node, distance = _pop(branches, count)
            count -= 1
            while node < len(axis):
                value = int(np.int64(queries[query, axis[node]]))
                offset = value - cutoff[node]
                outside = max(extent[node, 0] - value, value - extent[node, 1], 0)
                node = 2 * node + (offset > 0)
                beyond = distance - outside * outside + offset * offset
                if beyond < limit:
                    push(branches, 0, count, (_FARTHEST - beyond) << 32 | node ^ 1)
                    count += 1
            leaves[total], askers[total] = node - len(axis), query
            seen += size[node - len(axis)]
            total += 1
    return leaves[:total], askers[:total]


@kernel
def _by_leaf(leaves: NDArray[np.int32], askers: NDArray[np.int32], free: NDArray[np.int64]) -> NDArray[np.int32]:
    grouped = np.empty_like(askers)
    for i, leaf in enumerate(leaves):
        grouped[free[leaf]] = askers[i]
        free[leaf] += 1
    return grouped


@kernel
def _test_distances(
    queries: NDArray, block: NDArray, leaf_of: NDArray, ends: NDArray, askers: NDArray, limit: int, found: NDArray
) -> int:
    count = 0
    for point, leaf in enumerate(leaf_of):
        for i in range(ends[leaf], ends[leaf + 1]):
            query, distance = np.uint32(askers[i]), np.int32(0)
            for axis in range(block.shape[1]):
                apart = np.int32(np.int32(queries[query, axis]) - np.int32(block[point, axis]))
                distance = np.int32(distance + apart * apart)
            if distance < limit:
                found[count, 0], found[count, 1] = query, point
                count += 1
    return count
