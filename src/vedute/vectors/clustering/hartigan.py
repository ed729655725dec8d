"""Hartigan's k-means on shortlists: a vector moves to another cluster if that lowers the distortion at once.

Leaving a cluster of n saves n / (n - 1) of the squared distance to its mean, and joining one costs n / (n + 1) of it.
Lloyd's rule leaves those factors out, so it stops at partitions that this one still improves.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from vedute.simd.compiler import kernel, step
from vedute.vectors.batches import Floats, batches, floats, on_all_cores, shares
from vedute.vectors.clustering.estimator import Labels
from vedute.vectors.exact import squared_distance

_CHUNKS = 16  # in a pass; the fresher the means that moves are chosen by, the more of them hold
_CHUNK_SIZES = 2**13, 2**18


def move_vectors(vectors: NDArray, shortlists: Labels, labels: Labels, means: NDArray, counts: NDArray) -> float:
    """Offer each vector one move, and update `labels`, `means` and `counts`. Returns the distortion that was saved.

    All cores choose a chunk's moves. One then checks and makes them in order, so cores have no effect on the result.
    """
    centres, saved = floats(means), 0.0

    def choose(start: int, share: slice) -> Labels:
        rows = slice(start + share.start, start + share.stop)
        return _choose(floats(vectors[rows]), shortlists[rows], labels[rows], centres, counts)

    for chunk in batches(len(vectors), int(np.clip(-(-len(vectors) // _CHUNKS), *_CHUNK_SIZES))):
        targets = np.concatenate(on_all_cores(functools.partial(choose, chunk.start), shares(chunk.stop - chunk.start)))
        movers = np.flatnonzero(targets != labels[chunk])
        for some in batches(len(movers)):
            rows = chunk.start + movers[some]
            saved += _move(floats(vectors[rows]), rows, targets[movers[some]], labels, means, centres, counts)
    return saved


@step
def _price(vectors: Floats, row: int, centres: Floats, counts: NDArray, cluster: int, own: int) -> float:
    """What a vector adds to the distortion by being in a cluster. An empty one has restarted, and is barred."""
    size, distance = counts[cluster], squared_distance(vectors, row, centres, cluster)
    other_size = size - 1 if cluster == own else size + 1
    return np.inf if size == 0 else 0.0 if other_size == 0 else distance * size / other_size


@kernel
def _choose(vectors: Floats, shortlists: Labels, labels: Labels, centres: Floats, counts: NDArray) -> Labels:
    targets = np.empty(len(labels), np.int32)
    for row in range(len(vectors)):
        best, least = labels[row], np.inf
        for place in range(shortlists.shape[1]):
            price = _price(vectors, row, centres, counts, shortlists[row, place], labels[row])
            best, least = shortlists[row, place] if price < least else best, min(price, least)
        targets[row] = best
    return targets


@kernel
def _move(
    vectors: Floats, rows: NDArray, targets: Labels, labels: Labels, means: NDArray, centres: Floats, counts: NDArray
) -> float:
    saved = 0.0
    for row in range(len(vectors)):
        old, new = labels[rows[row]], targets[row]
        gain = _price(vectors, row, centres, counts, old, old) - _price(vectors, row, centres, counts, new, old)
        if gain > 0:
            labels[rows[row]] = new
            saved += gain
            for cluster, sign in (old, -1.0), (new, 1.0):
                counts[cluster] += sign
                pull = sign / counts[cluster]
                for at in range(vectors.shape[1]):
                    means[cluster, at] += (vectors[row, at] - means[cluster, at]) * pull
                    centres[cluster, at] = means[cluster, at]
    return saved
