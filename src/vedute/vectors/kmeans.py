"""Lloyd's k-means on byte vectors."""

import numpy as np
from numpy.typing import NDArray

from vedute.simd.compiler import kernel
from vedute.vectors.nearest import Points


def kmeans(vectors: NDArray[np.uint8], clusters: int, *, iterations: int = 8, seed: int = 0) -> NDArray[np.uint8]:
    """Centres, shape (clusters, dimensions), rounded to bytes. One that wins no vector restarts from a random one."""
    vectors = np.require(vectors, requirements="CW")
    random = np.random.default_rng(seed)
    centres = vectors[random.choice(len(vectors), clusters, replace=len(vectors) < clusters)]
    for _ in range(iterations):
        labels = Points(centres).nearest(vectors).index[:, 0]
        counts = np.bincount(labels, minlength=clusters)
        centres = np.rint(_sums(vectors, labels, clusters) / np.maximum(counts, 1)[:, None]).astype(np.uint8)
        centres[counts == 0] = vectors[random.integers(len(vectors), size=np.count_nonzero(counts == 0))]
    return centres


@kernel
def _sums(vectors: NDArray[np.uint8], labels: NDArray[np.int32], clusters: int) -> NDArray[np.int64]:
    sums = np.zeros((clusters, vectors.shape[1]), np.int64)
    for row in range(len(vectors)):
        total = sums[labels[row]]
        for column in range(vectors.shape[1]):
            total[column] += vectors[row, column]
    return sums
