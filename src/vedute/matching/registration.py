"""Laying one picture over another as a whole, which only works for two that were taken from one spot.

Pictures are thumbnails, and all points and lengths are in their pixels.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vedute.features.descriptor import DIMENSIONS, mirror_descriptors
from vedute.features.local import LocalFeatures
from vedute.matching.alignment import mapped
from vedute.matching.guesses import zoom
from vedute.matching.matcher import likeness
from vedute.matching.plainness import Grey
from vedute.matching.printed import look_printed
from vedute.matching.sheets import shows_a_sheet
from vedute.matching.tentative import agreeing
from vedute.matching.verification import DescribedPhoto
from vedute.settings import Settings

Outline = NDArray[np.float32]  # (4, 2): corners, clockwise from the top left

_MIN_INLIERS = 12
_TOLERANCE = 1.5
# Edits stray from an affine map by about 0.01 pixels of the coarser picture, and shots with a longer lens from 0.15.
_MAX_PERSPECTIVE, _MAX_SHEAR = 0.1, 0.006
_MIN_SIDE = 48
_MAX_ZOOM = 4


class Registration(NamedTuple):
    homography: NDArray  # from the first picture to the second
    zoom: float  # how much larger things are in the second
    likeness: float  # see `matcher.likeness`
    is_flat: bool  # it only shifts, turns and stretches, as an editor does and a camera that is aimed anew does not
    is_print: Callable[[], bool]  # then a template may be all that they share. It is costly, so ask it last

    def swapped(self) -> "Registration":
        return self._replace(homography=np.linalg.inv(self.homography), zoom=1 / self.zoom)


def mirror_features(features: LocalFeatures, width: int) -> LocalFeatures:
    """Those of the mirrored picture, with no pixel read."""
    frames = features.frames * np.array([[-1, 1, -1], [1, -1, 1]], np.float32)
    frames[:, 0, 2] += width - 1
    return replace(features, frames=frames, descriptors=mirrored(features.descriptors))


def mirrored(descriptors: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Another library's descriptors will just match nothing."""
    return mirror_descriptors(descriptors) if descriptors.shape[1] == DIMENSIONS else descriptors


def mirror_photo(photo: DescribedPhoto) -> DescribedPhoto:
    return DescribedPhoto(
        photo.key,
        mirror_features(photo.features, photo.size[0]),
        photo.size,
        lambda: np.ascontiguousarray(photo.picture()[:, ::-1]),
        None if photo.ignored is None else np.ascontiguousarray(photo.ignored[:, ::-1]),
    )


def register(
    first: DescribedPhoto, second: DescribedPhoto, settings: Settings, *, min_likeness: float = 0
) -> Registration | None:
    """None unless one plane takes the first picture onto the second."""
    if min(len(first.features), len(second.features)) < _MIN_INLIERS:
        return None
    tentative = first.matcher(settings).tentative(second.features)
    pairs = tentative.pairs[agreeing(tentative, tolerance=2 * _TOLERANCE), ::-1]
    if len(pairs) < _MIN_INLIERS or likeness(pairs, first.features, second.features) < min_likeness:
        return None
    if min(first.picture().shape + second.picture().shape) < _MIN_SIDE:
        return None
    here, there = _in_thumbnail(first, pairs[:, 0]), _in_thumbnail(second, pairs[:, 1])
    plane, fits = cv2.findHomography(here, there, cv2.RANSAC, _TOLERANCE, maxIters=200)
    if plane is None or (count := np.count_nonzero(fits)) < _MIN_INLIERS:
        return None
    kept = fits.ravel() > 0
    pairs, here, there = pairs[kept], here[kept], there[kept]
    if (plane := cv2.findHomography(here, there)[0]) is None:  # RANSAC's own was fitted to other inliers than it gives
        return None
    affine = np.vstack([np.linalg.lstsq(np.c_[here, np.ones(count)], there)[0].T, [0, 0, 1]])
    across, down = affine[:2, :2].T
    shear = abs(across @ down) / (abs(np.linalg.det(affine)) + 1e-9)
    perspective = np.hypot(*(mapped(affine, here) - mapped(plane, here)).T).mean() / max(np.hypot(*across), 1)
    noise = np.hypot(*(mapped(plane, here) - there).T).mean() / max(np.hypot(*across), 1) / np.sqrt(count)
    is_flat = bool(perspective < max(_MAX_PERSPECTIVE, 3 * noise) and shear < _MAX_SHEAR)
    plane = affine if is_flat else plane  # which strays less where there are no inliers
    frame = outline(first.picture())
    if (np.c_[frame, np.ones(4)] @ plane[2]).min() <= 0:  # the frame would cross the horizon
        return None
    growth = cv2.contourArea(moved(frame, plane), oriented=True) / cv2.contourArea(frame, oriented=True)
    if not _MAX_ZOOM**-2 < growth < _MAX_ZOOM**2:
        return None
    is_print = partial(_are_print, first, second, pairs[:: 1 + count // 60])
    return Registration(plane, growth**0.5, likeness(pairs, first.features, second.features), is_flat, is_print)


def _are_print(first: DescribedPhoto, second: DescribedPhoto, pairs: NDArray[np.integer]) -> bool:
    if look_printed(first.side(pairs[:, 0]), second.side(pairs[:, 1])):
        return True
    return shows_a_sheet(first.picture()) and shows_a_sheet(second.picture())


def _in_thumbnail(photo: DescribedPhoto, numbers: NDArray[np.integer]) -> NDArray[np.float64]:
    return mapped(zoom(np.divide(photo.picture().shape[::-1], photo.size)), photo.features.positions[numbers])


def outline(grey: Grey, margins: NDArray | int = 0) -> Outline:
    """`margins` are at the left, top, right and bottom."""
    left, top, right, bottom = np.r_[0, 0, grey.shape[::-1]] + np.multiply(margins, [1, 1, -1, -1]) - 0.5
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], np.float32)


def moved(corners: Outline, homography: NDArray) -> Outline:
    return mapped(homography, corners).astype(np.float32)


def shares_in_common(first: Outline, second: Outline) -> tuple[float, float]:
    """How much of each lies within the other."""
    # OpenCV loses its way along edges that coincide.
    common = cv2.intersectConvexConvex(first, second + np.array([0.013, 0.029], np.float32))[0]
    return min(common / cv2.contourArea(first), 1), min(common / cv2.contourArea(second), 1)
