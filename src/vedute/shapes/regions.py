"""Regions that boundaries nearly enclose, by the fragmentation factor (Avrithis and Rapantzikos 2011)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vedute.shapes.axis import MedialAxis
from vedute.shapes.peaks import axis_graph, partition
from vedute.simd.compiler import kernel, step


@dataclass(frozen=True)
class Regions:
    """A forest of nested regions. Each comes before the one that it merges into."""

    parent: NDArray[np.int32]  # (regions,); -1 for a region with no gap left
    fragmentation: NDArray[np.float64]  # (regions,): the squared heights of its open saddles, summed, over its area
    area: NDArray[np.float64]  # (regions,), in pixels
    centre: NDArray[np.float64]  # (regions, 2): x and y
    covariance: NDArray[np.float64]  # (regions, 3): xx, xy and yy


def merge_regions(axis: MedialAxis) -> Regions:
    """Every region that appears as the cells of the partition merge across their saddles, the widest first."""
    graph = axis_graph(axis)
    cells = len(graph.peaks)
    sums = np.zeros((2 * cells, 7))  # of 1, x, y, xx, xy and yy over the pixels, and of the squared gaps
    parent = np.full(2 * cells, -1, np.int32)
    _sum_moments(partition(axis, graph), sums)
    count = _merge(graph.edges, graph.heights, cells, np.arange(2 * cells, dtype=np.int32), parent, sums)
    area = sums[:count, 0]
    _, x, y, xx, xy, yy, gaps = sums[:count].T / np.maximum(area, 1)
    spread = 1 / 12  # of one square pixel
    covariance = np.column_stack([xx - x * x + spread, xy - x * y, yy - y * y + spread])
    return Regions(parent[:count], np.maximum(gaps, 0), area, np.column_stack([x, y]), covariance)


@kernel
def _sum_moments(labels: NDArray[np.int32], sums: NDArray) -> None:
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            if labels[y, x] >= 0:
                for moment, value in enumerate((1, x, y, x * x, x * y, y * y)):
                    sums[labels[y, x], moment] += value


@step
def _root(leader: NDArray[np.int32], region: int) -> int:
    while leader[region] != region:
        leader[region] = leader[leader[region]]
        region = leader[region]
    return region


@kernel
def _merge(edges: NDArray, heights: NDArray, count: int, leader: NDArray, parent: NDArray, sums: NDArray) -> int:
    """Returns the number of regions: the `count` cells, then one for each merger."""
    for edge in range(len(edges)):
        for end in range(2):
            sums[edges[edge, end], 6] += heights[edge] ** 2
    for edge in range(len(edges)):
        a, b = _root(leader, edges[edge, 0]), _root(leader, edges[edge, 1])
        if a != b:
            for column in range(7):
                sums[count, column] = sums[a, column] + sums[b, column]
            leader[a] = leader[b] = parent[a] = parent[b] = count
            count += 1
        sums[leader[a], 6] -= 2 * heights[edge] ** 2
    return count
