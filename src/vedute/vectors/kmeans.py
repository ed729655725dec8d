"""Lloyd's update, which every k-means here shares, and k-means with centres that are bytes themselves."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vedute.simd.compiler import kernel
from vedute.vectors.batches import Floats, batches, floats
from vedute.vectors.nearest import Points


def kmeans(
    vectors: NDArray[np.uint8],
    clusters: int,
    *,
    iterations: int = 8,
    seed: int = 0,
    searchable: Callable[[NDArray[np.uint8]], Any] = Points,
) -> NDArray[np.uint8]:
    """Centres, shape (clusters, dimensions), rounded to bytes. One that wins no vector restarts from a random one.

    `searchable` lays the centres out as something with the `nearest` of `Points`.
    """
    vectors = np.ascontiguousarray(vectors)
    random = np.random.default_rng(seed)
    centres = vectors[random.choice(len(vectors), clusters, replace=len(vectors) < clusters)]
    for _ in range(iterations):
        means, counts = cluster_means(vectors, searchable(centres).nearest(vectors).index[:, 0], clusters)
        centres = np.rint(means).astype(np.uint8)
        centres[counts == 0] = vectors[random.integers(len(vectors), size=np.count_nonzero(counts == 0))]
    return centres


def cluster_means(
    vectors: NDArray, labels: NDArray[np.integer], clusters: int, weights: NDArray | None = None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each cluster's mean, zero if it is empty, and its total weight. Vectors labelled -1 are left out."""
    sums, counts = np.zeros((clusters, vectors.shape[1])), np.zeros(clusters)
    labels = np.require(labels, np.int32, ["C", "W"])
    weights = np.ones(len(vectors)) if weights is None else np.require(weights, np.float64, ["C", "W"])
    for rows in batches(len(vectors)):
        _add(floats(vectors[rows]), labels[rows], weights[rows], sums, counts)
    sums /= np.where(counts > 0, counts, 1)[:, None]
    return sums, counts


@kernel
def _add(vectors: Floats, labels: NDArray, weights: NDArray, sums: NDArray, counts: NDArray) -> None:
    for row in range(len(vectors)):
        label, weight = labels[row], weights[row]
        if label >= 0:
            counts[label] += weight
            for column in range(vectors.shape[1]):
                sums[label, column] += weight * vectors[row, column]
