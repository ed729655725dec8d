"""The inverted assignment: centres look for points, where in k-means points look for centres."""

import numpy as np
from numpy.typing import NDArray

from vedute.vectors.batches import Floats
from vedute.vectors.heap import empty_heaps, ranked


def owners(distances: Floats, claimed: NDArray[np.integer], count: int) -> NDArray[np.int32]:
    """For each of `count` points, the nearest centre that claims it, or -1.

    Row c of `claimed` lists the points that centre c claims, padded with -1, and `distances` how far they are.
    """
    claims = np.flatnonzero(claimed >= 0)
    keys = distances.ravel()[claims].view(np.int32).astype(np.int64) << 32 | claims // claimed.shape[1]
    best = empty_heaps(count, 1)
    np.minimum.at(best.ravel(), claimed.ravel()[claims], keys)
    return ranked(best)[1][:, 0]
