"""Whether two photos match: nearest descriptors, then a geometric check."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from vedute.features.local import LocalFeatures
from vedute.matching.tentative import Tentative, tentative_pairs
from vedute.methods import Methods
from vedute.settings import Settings
from vedute.vectors.nearest import Nearest


class Neighbours(Protocol):
    """One photo's descriptors, ready to be searched."""

    def nearest(self, queries: NDArray[np.uint8]) -> Nearest: ...


class Verifier(Protocol):
    def __call__(self, tentative: Tentative, settings: Settings) -> NDArray[np.intp]:
        """The numbers of the tentative pairs that are geometrically consistent."""


NEIGHBOURS: Methods[Callable[[NDArray[np.uint8]], Neighbours]] = Methods(
    "neighbour search", {"exact": "vedute.vectors.nearest:Points", "kdtree": "vedute.matching.best_bin_first:KdTree"}
)
VERIFIERS: Methods[Verifier] = Methods(
    "verifier",
    {
        "epipolar": "vedute.matching.epipolar:epipolar",
        "ransac": "vedute.matching.epipolar:ransac",
        "hpm": "vedute.matching.hough_pyramid:hpm",
        "fsm": "vedute.matching.fast_spatial:fsm",
        "spectral": "vedute.matching.spectral:spectral",
    },
)

_SAME_LOOK = 40  # a distance between descriptors, at which an inlier counts half
_NO_INLIERS = np.empty((0, 2), np.int32)


class Matcher:
    """Matches any number of photos against one."""

    def __init__(self, features: LocalFeatures, settings: Settings) -> None:
        self._features, self._settings = features, settings
        self._verify = VERIFIERS[settings.verifier]
        search = NEIGHBOURS[settings.neighbours]
        self._neighbours = search(features.descriptors) if len(features) >= settings.min_inliers else None

    def inliers(self, other: LocalFeatures) -> NDArray[np.int32]:
        """Shape (inliers, 2): feature numbers in this photo and in the other. Empty unless they match."""
        if self._neighbours is None or len(other) < self._settings.min_inliers:
            return _NO_INLIERS
        nearest = self._neighbours.nearest(other.descriptors)
        tentative = tentative_pairs(other, self._features, nearest, ratio=self._settings.ratio)
        kept = self._verify(tentative, self._settings)
        return tentative.pairs[kept, ::-1] if len(kept) >= self._settings.min_inliers else _NO_INLIERS


def similarity(inliers: float, first: LocalFeatures, second: LocalFeatures) -> float:
    """The share of two photos' features that match (Yang 2011, eq. 4.1)."""
    return 2 * inliers / max(len(first) + len(second), 1)


def likeness(inliers: NDArray[np.integer], first: LocalFeatures, second: LocalFeatures) -> float:
    """The similarity, counting only inliers that look the same in both photos: those seen from the same side."""
    apart = first.descriptors[inliers[:, 0]].astype(np.float32) - second.descriptors[inliers[:, 1]]
    squared = np.einsum("ij,ij->i", apart, apart) / _SAME_LOOK**2
    return similarity(float(np.sum(1 / (1 + squared**4))), first, second)
