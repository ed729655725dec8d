"""The epipolar check: the correspondences that one fundamental matrix explains."""

import numpy as np
from numpy.typing import NDArray

from vedute.matching.agreement import agreeing
from vedute.matching.fundamental import epipolar_inliers
from vedute.matching.tentative import Tentative
from vedute.settings import Settings


def epipolar(tentative: Tentative, settings: Settings) -> NDArray[np.intp]:
    """Fit the pairs that agree with others. Nearly all of them are true, so a few samples are enough."""
    return fit_epipolar(tentative, agreeing(tentative, tolerance=settings.tolerance), settings, samples=200)


def ransac(tentative: Tentative, settings: Settings) -> NDArray[np.intp]:
    """The dissertation's check: fit every pair that passed the ratio test. It needs a strict ratio."""
    return fit_epipolar(tentative, np.arange(tentative.confident), settings, samples=2000)


def fit_epipolar(tentative: Tentative, kept: NDArray[np.intp], settings: Settings, *, samples: int) -> NDArray[np.intp]:
    if len(kept) < settings.min_inliers:
        return kept[:0]
    points = tentative.motions[:4].take(kept, axis=1)
    return kept[epipolar_inliers(points, tolerance=settings.tolerance, samples=samples)]
