"""Whether two pictures are edits of one: cropped, framed, filtered, made monochrome, captioned or mirrored.

An edit changes tones and adds a little, but leaves the fine detail where it was. In another shot of the place, the
water, the leaves and the people have moved. Print and screens are never edits: those of one template differ by less
than a thumbnail shows.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from vedute.matching.kinship import Kinship, Relative
from vedute.matching.photometric import TILE, Tones, compare_tiles, smoothed
from vedute.matching.plainness import Grey
from vedute.matching.registration import Outline, Registration, moved, outline, shares_in_common
from vedute.matching.verification import DescribedPhoto

_MIN_CONTAINED = 0.93  # of one picture, in the other; straightening may leave blank corners
_MIN_CROP = 0.12  # of the whole

_BORDER_NOISE = 12  # grey levels
_MIN_FRAMED = 0.45  # less than this is a photo on a page or a screen
_MIN_INK, _MAX_INK = 0.002, 0.05  # of a border that has something written on it
_SEAM = 0.5  # of an edge, where the step across it beats those on both sides; by chance that is under a third

_MIN_ENERGY = 2.0**2  # the squared slope of a tile with detail
_MIN_TILES = 12
_MAX_MISMATCH = 0.45  # of a tile
_MAX_USUAL_MISMATCH = 0.2
_MAX_CLEAN_MISMATCH = 0.03
_ADDED = 2.5  # times the other's energy
_ONE_INK = 0.75  # of the difference in a tile, that has one sign
_MIDDLE = 0.6  # of each side. Captions and logos lie outside it, and a subject inside
_MAX_CHANGED, _MAX_CAPTION = 0.08, 0.12  # of the tiles
_CHANGED_BY_NOISE = 0.6  # times the usual mismatch: a clean pair is judged more strictly


def lay_over(first: DescribedPhoto, second: DescribedPhoto, registration: Registration) -> Kinship:
    """All that grey thumbnails can tell."""
    if registration.zoom < 1:  # the coarser sets the detail for both
        return lay_over(second, first, registration.swapped()).swapped()
    greys, homography = (first.picture(), second.picture()), registration.homography
    margins = [_margins(grey) for grey in greys]
    if all(map(_is_written_on, greys, margins)):  # two slides around one photo, unless their words agree too
        margins = [0 * margin for margin in margins]
    frames = [outline(grey, margin) for grey, margin in zip(greys, margins, strict=True)]
    others = moved(frames[1], np.linalg.inv(homography)), moved(frames[0], homography)
    shares = shares_in_common(frames[0], others[0])
    whole, framed = int(shares[1] < shares[0]), [bool(margin.any()) for margin in margins]
    if min(shares) < _MIN_CROP:
        return Kinship()
    if seams := _seams(greys[whole], others[whole], frames[whole]):
        if seams < 2 or not _is_blank_around(greys[whole], others[whole]):
            return Kinship()
        shares, framed[whole] = (max(shares),) * 2, True  # a border of much the picture's own tone
    ours = _inside(smoothed(greys[0], first.ignored, 1), margins[0])
    theirs = _inside(smoothed(greys[1], second.ignored, registration.zoom), margins[1])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    laid = cv2.warpPerspective(theirs, homography, ours.shape[::-1], flags=flags, borderValue=np.nan)
    agrees, captioned, sharpness = _compare_detail(ours, np.asarray(laid, np.float32))
    one, other = map(Relative, shares, map(_box, others, frames), framed, captioned, (sharpness, -sharpness))
    is_edit = agrees and registration.is_flat and max(shares) >= _MIN_CONTAINED
    return Kinship(is_edit, False, registration.likeness, one, other)


def _box(corners: Outline, frame: Outline) -> tuple[float, ...]:
    shares = (corners - frame[0]) / (frame[2] - frame[0])
    return tuple(np.r_[shares.min(axis=0), shares.max(axis=0)].tolist())


def _margins(grey: Grey) -> NDArray[np.intp]:
    """The border at the left, top, right and bottom: of one tone, ending at once, and on two opposite sides or all."""
    margins = np.array([_margin(lines) for lines in (grey.T, grey, grey.T[::-1], grey[::-1])])
    margins *= np.roll(margins, 2) > 0
    return margins * (cv2.contourArea(outline(grey, margins)) >= _MIN_FRAMED * grey.size)


def _margin(lines: Grey) -> int:
    tone = int(lines[0, len(lines[0]) // 2])
    if np.mean(np.abs(lines[0].astype(np.int16) - tone) <= _BORDER_NOISE) < 0.95:
        return 0
    is_border = np.abs(lines[: len(lines) // 2].astype(np.int16) - tone) <= _BORDER_NOISE
    # The picture starts at the first long run of lines that are no border. A caption is a short or a sparse one.
    share = is_border.mean(axis=1)
    is_picture = np.convolve(share < 0.75, np.ones(16), "valid") == 16
    start = int(is_picture.argmax())
    return start if is_picture.any() and share[max(start - 3, 0)] > 0.95 else 0


def _is_written_on(grey: Grey, margins: NDArray[np.intp]) -> bool:
    return _ink(grey[np.isnan(_inside(np.zeros(grey.shape, np.float32), margins, slack=-3))]) > _MIN_INK


def _inside(tones: Tones, margins: NDArray[np.intp], slack: int = 3) -> Tones:
    """Blank out the border, and as much again as blurring has spread it."""
    left, top, right, bottom = np.where(margins > 0, margins + slack, 0).clip(0)
    height, width = tones.shape
    tones[:top] = tones[height - bottom :] = tones[:, :left] = tones[:, width - right :] = np.nan
    return tones


def _seams(grey: Grey, part: Outline, frame: Outline) -> int:
    """How many of the part's edges cross the whole, if all run along seams. It is then a collage, or has a border."""
    are_seams = []
    for start, end in zip(part, np.roll(part, -1, axis=0), strict=True):
        if cv2.pointPolygonTest(frame, ((start + end) / 2).tolist(), True) > TILE / 2:
            along = (end - start) / np.hypot(*(end - start))
            points = np.linspace(start, end, 128)[:, None] + np.arange(-7, 8)[:, None] * along[::-1] * [1, -1]
            strip = cv2.remap(grey, points.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            steps = cv2.absdiff(strip[:, 2:], strip[:, :-2])
            are_seams.append(np.mean(steps[:, 6] > np.maximum(steps[:, 3], steps[:, 9]) + 1.0) > _SEAM)
    return len(are_seams) * all(are_seams)


def _is_blank_around(grey: Grey, part: Outline) -> bool:
    covered = cv2.fillConvexPoly(np.zeros_like(grey), part.round().astype(np.int32), 1)
    return covered.mean() >= _MIN_FRAMED and _ink(grey[cv2.dilate(covered, np.ones((5, 5), np.uint8)) == 0]) < _MAX_INK


def _ink(tones: NDArray[np.uint8]) -> float:
    """The share of some pixels that stand out from the rest."""
    return float(np.mean(np.abs(tones - np.median(tones)) > 2 * _BORDER_NOISE)) if len(tones) else 0.0


def _compare_detail(first: Tones, second: Tones) -> tuple[bool, tuple[bool, bool], float]:
    """Whether they agree but for a caption, which of them has that, and how much sharper the first is."""
    too_little = False, (False, False), 0.0
    is_shared = np.isfinite(first + second)
    if np.count_nonzero(is_shared) < _MIN_TILES * TILE**2:
        return too_little
    first, second = _with_one_tone_curve(first, second, is_shared)
    mismatch, (a, b) = compare_tiles(first, second)
    is_compared = np.isfinite(mismatch)
    is_detailed = is_compared & (np.maximum(a, b) > _MIN_ENERGY)
    if (count := np.count_nonzero(is_detailed)) < _MIN_TILES:
        return too_little
    sharpness, usual = (float(np.median(values[is_detailed])) for values in (np.log(a / b), mismatch))
    differs = is_detailed & (mismatch > _MAX_MISMATCH)
    at_the_rim, excess = differs & _rim(is_compared), a / b / np.exp(sharpness)
    ours, theirs = (int(np.count_nonzero(at_the_rim & (ratio > _ADDED))) for ratio in (excess, 1 / excess))
    # Over busy detail, letters add less than they hide. But they are all lighter than it, or all darker.
    apart = (first - second)[: len(a) * TILE, : a.shape[1] * TILE].reshape(len(a), TILE, -1, TILE).swapaxes(1, 2)
    lean = apart[at_the_rim].sum(axis=(1, 2)) / (np.abs(apart[at_the_rim]).sum(axis=(1, 2)) + 1)
    caption = max(ours, theirs, int((lean > _ONE_INK).sum()), int((lean < -_ONE_INK).sum()))
    changed = int(differs.sum()) - min(int(at_the_rim.sum()), 1.5 * caption)
    agrees = (
        usual <= _MAX_USUAL_MISMATCH
        and changed <= min(_MAX_CHANGED, usual * _CHANGED_BY_NOISE) * count
        and caption <= _MAX_CAPTION * np.count_nonzero(is_compared)
    )
    if usual > _MAX_CLEAN_MISMATCH:  # a filter wipes out detail, which then seems to be added to the original
        ours = theirs = 0
    return bool(agrees), (ours > 2 * theirs + 2, theirs > 2 * ours + 2), sharpness


def _rim(is_compared: NDArray[np.bool_]) -> NDArray[np.bool_]:
    rows, columns = (
        np.abs(np.arange(side) - (along.min() + along.max()) / 2) / (np.ptp(along) + 1)
        for side, along in zip(is_compared.shape, np.nonzero(is_compared), strict=True)
    )
    return np.maximum.outer(rows, columns) > _MIDDLE / 2


def _with_one_tone_curve(first: Tones, second: Tones, is_shared: NDArray[np.bool_]) -> tuple[Tones, Tones]:
    """Match the histogram of one to that of the other, which has more clipped. Both then lack the same detail."""
    ranked = [np.sort(tones[::3, ::3][is_shared[::3, ::3]]) for tones in (first, second)]
    stops = [tones[np.linspace(0, len(tones) - 1, 33).astype(np.intp)] for tones in ranked]
    if np.log(np.diff(stops[0]) + 0.5).sum() < np.log(np.diff(stops[1]) + 0.5).sum():
        return first, np.interp(second, stops[1], stops[0]).astype(np.float32)
    return np.interp(first, stops[0], stops[1]).astype(np.float32), second
