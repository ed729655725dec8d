"""DRVQ's assignment: labels spread from each centre's own cell over a grid, along its two axes' neighbour graphs."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from vedute.simd.compiler import kernel, step
from vedute.vectors.batches import Floats
from vedute.vectors.heap import Heaps, candidate, push, replace_top


def propagate(left: Floats, right: Floats, graphs: tuple[csr_array, csr_array]) -> tuple[NDArray[np.int32], Floats]:
    """Each cell's centre and squared distance to it, shape (J, J'), or -1 where no front arrives.

    `left` and `right` are the squared distances from the centres' halves to the two codebooks: (K, J) and (K, J').
    """
    shape = left.shape[1], right.shape[1]
    labels, distances = np.full(shape, -1, np.int32), np.full(shape, np.inf, np.float32)
    down, across = ((graph.indptr.astype(np.int64), graph.indices.astype(np.int64)) for graph in graphs)
    # A cell is queued again each time that it gets a better offer, which each edge can bring once.
    room = len(left) + graphs[0].nnz * shape[1] + graphs[1].nnz * shape[0]
    homes = np.stack([left.argmin(axis=1), right.argmin(axis=1)], axis=1)
    _spread(left, right, homes, *down, *across, np.empty((1, room), np.int64), labels, distances)
    return labels, distances


@step
def _offer(centre: int, distance: float, i: int, j: int, labels: NDArray, best: Floats, heap: Heaps, size: int) -> int:
    if distance >= best[i, j]:
        return size
    labels[i, j], best[i, j] = centre, distance
    push(heap, 0, size, -candidate(distance, i * best.shape[1] + j))
    return size + 1


@kernel
def _spread(
    left: Floats,
    right: Floats,
    homes: NDArray,
    left_starts: NDArray,
    left_edges: NDArray,
    right_starts: NDArray,
    right_edges: NDArray,
    heap: Heaps,
    labels: NDArray,
    best: Floats,
) -> None:
    final, size = np.zeros(labels.shape, np.bool_), 0
    for centre in range(len(homes)):
        i, j = homes[centre, 0], homes[centre, 1]
        size = _offer(centre, left[centre, i] + right[centre, j], i, j, labels, best, heap, size)
    while size:
        i, j = divmod(-heap[0, 0] & 0xFFFFFFFF, labels.shape[1])
        size -= 1
        replace_top(heap, 0, size, heap[0, size])
        if final[i, j]:
            continue
        final[i, j], centre = True, int(labels[i, j])
        for edge in range(left_starts[i], left_starts[i + 1]):
            to = left_edges[edge]
            if not final[to, j]:
                size = _offer(centre, left[centre, to] + right[centre, j], to, j, labels, best, heap, size)
        for edge in range(right_starts[j], right_starts[j + 1]):
            to = right_edges[edge]
            if not final[i, to]:
                size = _offer(centre, left[centre, i] + right[centre, to], i, to, labels, best, heap, size)
