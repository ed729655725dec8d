"""Whether two shots from one spot have the same subject.

Between the frames of a burst things move a little, but nothing new appears. So each patch of one picture must be found
close by in the other, colour and all (bidirectional similarity, Simakov et al. 2008).
"""

import math
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from vedute.ids import ContentId
from vedute.matching.alignment import Matrix
from vedute.matching.edits import lay_over
from vedute.matching.guesses import zoom
from vedute.matching.kinship import Kinship
from vedute.matching.registration import Registration, mirror_photo, moved, outline, register, shares_in_common
from vedute.matching.verification import DescribedPhoto
from vedute.settings import Settings
from vedute.simd.compiler import kernel, step
from vedute.simd.lanes import load, splat, total

Colours = NDArray[np.uint8]  # (height, width, 3), RGB

_MAX_SYMMETRY = 0.08  # the likeness of a symmetric front to its own mirror image
_MIN_COLOUR = 2  # levels
_MAX_TURN = 15  # degrees
_MIN_SHARE = 0.7  # of each frame, that the other shows
_MAX_NOVELTY = 0.045
_SIDE = 120  # pictures are compared at about this many pixels square
_PATCH, _STEP = 8, 4
_REACH = 16
_MAX_BEND = 30  # levels
# A patch may differ by a share of the picture's brightness, within a range of levels, and a share of its own spread.
_FAINT, _FAINT_RANGE, _SHARE_OF_CONTRAST = 0.06, (2.5, 7.0), 0.6
_OPPONENT = np.array([[0.299, 0.587, 0.114], [0.7, -0.7, 0], [0.3, 0.3, -0.6]], np.float32)


def judge_kinship(
    first: DescribedPhoto, second: DescribedPhoto, colours: Callable[[ContentId], Colours], settings: Settings
) -> Kinship:
    """Compare two photos both as edits and as retakes. `colours` gives a thumbnail by its photo's key."""
    upright = register(first, second, settings)
    found = upright and _as_they_stand(first, second, colours, upright)
    if not found and (likeness := upright.likeness if upright else 0) <= _MAX_SYMMETRY:
        flipped = register(first, mirror := mirror_photo(second), settings, min_likeness=likeness)
        found = _if_kin(lay_over(first, mirror, flipped), flipped) if flipped and flipped.is_flat else None
    if not found:
        return Kinship()
    return found._replace(
        first=found.first._replace(colour=_colour(colours(first.key))),
        second=found.second._replace(colour=_colour(colours(second.key))),
    )


def _as_they_stand(
    first: DescribedPhoto, second: DescribedPhoto, colours: Callable[[ContentId], Colours], upright: Registration
) -> Kinship | None:
    is_same_subject, light = False, 0.0
    if _is_framed_alike(first, second, upright):
        is_same_subject, light = _show_one_subject(colours(first.key), colours(second.key), upright.homography)
    if not (upright.is_flat or is_same_subject):
        return None
    found = lay_over(first, second, upright)
    if upright.is_flat and found.likeness and not found.is_edit:
        found = _as_monochrome(first, second, colours, upright) or found
    return _if_kin(found._replace(is_same_subject=is_same_subject, light=light), upright) if found.likeness else None


def _if_kin(found: Kinship, registration: Registration) -> Kinship | None:
    return found if (found.is_edit or found.is_same_subject) and not registration.is_print() else None


def _is_framed_alike(first: DescribedPhoto, second: DescribedPhoto, registration: Registration) -> bool:
    frame = moved(outline(first.picture()), registration.homography)
    across, down = frame[1] + frame[2] - frame[0] - frame[3]
    is_level = abs(math.degrees(math.atan2(down, across))) <= _MAX_TURN
    return is_level and min(shares_in_common(frame, outline(second.picture()))) >= _MIN_SHARE


def _as_monochrome(
    first: DescribedPhoto, second: DescribedPhoto, colours: Callable[[ContentId], Colours], registration: Registration
) -> Kinship | None:
    """Black and white may be any mix of the channels. If just one has colour, try it in the mix that fits best."""
    own, others = _colour(colours(first.key)), _colour(colours(second.key))
    if not min(own, others) < _MIN_COLOUR < max(own, others):
        return None
    if own < others:
        return (found := _as_monochrome(second, first, colours, registration.swapped())) and found.swapped()
    picture, flags = colours(first.key).astype(np.float32), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    grey, size = second.picture().astype(np.float32), picture.shape[1::-1]
    laid = cv2.warpPerspective(grey, registration.homography, size, flags=flags, borderValue=np.nan)[::5, ::5]
    some = picture[::5, ::5][np.isfinite(laid)]
    mix = np.linalg.lstsq(np.c_[some, np.ones(len(some))], laid[np.isfinite(laid)])[0]
    mixed = (picture @ mix[:3] + mix[3]).clip(0, 255).astype(np.uint8)
    return lay_over(replace(first, picture=lambda: mixed), second, registration)


def _colour(picture: Colours) -> float:
    """The chroma that is no mere tint, which would follow from the brightness."""
    pixels = cv2.resize(picture, (32, 32), interpolation=cv2.INTER_NEAREST).reshape(-1, 3) @ _OPPONENT.T
    powers = np.vander(pixels[:, 0] / 255, 5)
    return float((pixels[:, 1:] - powers @ np.linalg.lstsq(powers, pixels[:, 1:])[0]).std())


def _show_one_subject(first: Colours, second: Colours, homography: Matrix) -> tuple[bool, float]:
    """Whether the largest thing that only one thumbnail shows is small beside what both do, and `Kinship.light`."""
    size = [max(_PATCH, round(side * _SIDE / np.sqrt(first.size / 3))) for side in first.shape[1::-1]]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    laid = cv2.warpPerspective(second, homography, first.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
    to_second = homography @ zoom(np.divide(first.shape[1::-1], size))
    is_shared = cv2.warpPerspective(np.ones(second.shape[:2], np.uint8), to_second, size, flags=flags) > 0
    if is_shared.mean() < 0.1:
        return False, 0.0
    ours, theirs = (
        cv2.GaussianBlur(cv2.resize(picture, size, interpolation=cv2.INTER_AREA).astype(np.float32), (7, 7), 1.2)
        for picture in (first, laid)
    )
    # Exposure and white balance may change, by a factor on each channel.
    gains = np.median((ours[is_shared][::5] + 4) / (theirs[is_shared][::5] + 4), axis=0)
    ours, theirs = (
        cv2.transform(np.minimum(picture * np.sqrt(gain), 255 * np.minimum(gain, 1 / gain) ** 0.5), _OPPONENT)
        for picture, gain in ((ours, 1 / gains), (theirs, gains))
    )
    light = _match_tone_curves(ours[..., 0], theirs[..., 0], is_shared)
    faint = float(np.clip(_FAINT * np.median(ours[..., 0][is_shared][::5]), *_FAINT_RANGE))
    most = _MAX_NOVELTY * is_shared.sum() / _STEP**2
    if _largest_part(is_new := _unexplained(ours, theirs, is_shared, faint)) > most:
        return False, light
    return bool(_largest_part(is_new | _unexplained(theirs, ours, is_shared, faint)) <= most), light


def _largest_part(is_new: NDArray[np.bool_]) -> int:
    # Patches along the outline of something that has moved hold both it and what lies behind it.
    solid = cv2.morphologyEx(is_new.view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    return int(cv2.connectedComponentsWithStats(solid)[2][1:, cv2.CC_STAT_AREA].max(initial=0))


def _match_tone_curves(first: NDArray, second: NDArray, is_shared: NDArray[np.bool_]) -> float:
    """Bend each half-way to the other, in place, and say by how much. The curve is too stiff to hide a subject."""
    one, other = first[is_shared][::5], second[is_shared][::5]
    powers, weights = np.vander((one + other) / 510, 3), np.ones(len(one))
    for _ in range(3):
        curve = np.linalg.solve(powers.T * weights @ powers + 1e-2 * np.eye(3), powers.T * weights @ (one - other))
        weights = 1 / (1 + ((one - other - powers @ curve) / 4) ** 2)
    for tones, half in (first, -0.5), (second, 0.5):
        tones += half * np.polyval(curve, tones / 255).clip(-_MAX_BEND, _MAX_BEND)
    return float(np.abs(powers @ curve).mean())


@step
def _spread(picture: NDArray[np.float32], top: int, left: int) -> float:
    variance = 0.0
    for channel in range(3):
        values = squares = 0.0
        for y in range(top, top + _PATCH):
            for x in range(left, left + _PATCH):
                values, squares = values + picture[y, x, channel], squares + picture[y, x, channel] ** 2
        variance += squares / _PATCH**2 - (values / _PATCH**2) ** 2
    return max(variance, 0) ** 0.5


@step
def _is_within(first: NDArray, here: int, second: NDArray, there: int, allowed: float) -> bool:
    """Whether two patches differ by no more than a sum of squares. `here` and `there` count pixels, row by row."""
    squares = splat(np.float32(0), _PATCH)
    for line in range(_PATCH):
        for part in range(3):
            at = 3 * line * first.shape[1] + part * _PATCH
            apart = load(first, 3 * here + at, _PATCH) - load(second, 3 * there + at, _PATCH)
            squares += apart * apart
        if line % 2 and total(squares) > allowed:
            return False
    return True


@step
def _is_nearby(first: NDArray, top: int, left: int, second: NDArray, allowed: float) -> bool:
    """The search runs from the middle outwards, since most patches have stayed where they were."""
    height, width, _ = first.shape
    for down in range(2 * _REACH + 1):
        y = top + (down // 2 if down % 2 == 0 else -(down // 2) - 1)
        for across in range(2 * _REACH + 1 if 0 <= y <= height - _PATCH else 0):
            x = left + (across // 2 if across % 2 == 0 else -(across // 2) - 1)
            if 0 <= x <= width - _PATCH and _is_within(first, top * width + left, second, y * width + x, allowed):
                return True
    return False


@kernel
def _unexplained(first: NDArray, second: NDArray, is_shared: NDArray, faint: float) -> NDArray[np.bool_]:
    """For each patch of the first picture, whether the second has nothing like it within reach."""
    height, width = is_shared.shape
    is_new = np.zeros(((height - _PATCH) // _STEP + 1, (width - _PATCH) // _STEP + 1), np.bool_)
    for row in range(is_new.shape[0]):
        for column in range(is_new.shape[1]):
            top, left = row * _STEP, column * _STEP
            bottom, right = top + _PATCH - 1, left + _PATCH - 1
            if is_shared[top, left] and is_shared[top, right] and is_shared[bottom, left] and is_shared[bottom, right]:
                allowed = (faint**2 + (_SHARE_OF_CONTRAST * _spread(first, top, left)) ** 2) * _PATCH**2
                is_new[row, column] = not _is_nearby(first, top, left, second, allowed)
    return is_new
