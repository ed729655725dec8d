"""Approximate nearest descriptors: best bin first on one kd-tree (Yang 2011, ch. 3), by OpenCV's FLANN."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vedute.vectors.nearest import FAR, Nearest

_ONE_TREE = {"algorithm": 1, "trees": 1}  # FLANN_INDEX_KDTREE; its leaves hold one point each
_SEARCH = {"checks": 200}  # leaves visited


class KdTree:
    """Vectors of bytes, shape (points, dimensions)."""

    def __init__(self, vectors: NDArray[np.uint8]) -> None:
        self._vectors = vectors.astype(np.float32)  # FLANN may point into this rather than copy it
        # It draws each axis from the five of most variance, with a generator that belongs to this thread.
        cv2.setRNGSeed(0)
        self._tree = cv2.flann.Index(self._vectors, _ONE_TREE) if len(vectors) else None  # type: ignore[arg-type]

    def nearest(self, queries: NDArray[np.uint8]) -> Nearest:
        found = Nearest(np.full((len(queries), 2), -1, np.int32), np.full((len(queries), 2), FAR, np.int32))
        if self._tree and len(queries):
            k = min(2, len(self._vectors))
            answer = self._tree.knnSearch(queries.astype(np.float32), k, params=_SEARCH)  # type: ignore[arg-type]
            found.index[:, :k], found.squared_distance[:, :k] = answer
        return found
