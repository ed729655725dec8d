"""Early rejection: a glance that tells most pairs of photos that will not match, at a fifth of the cost of verifying.

It takes the most distinctive correspondences of an approximate search, and counts how often two of them move alike.
Chance gives a few such couples, and even the weakest match gives dozens. Nothing is ever accepted here.
"""

import numpy as np
from numpy.typing import NDArray

from vedute.features.local import LocalFeatures
from vedute.matching.tentative import SPAN, supporting, write_motion
from vedute.settings import Settings
from vedute.simd.compiler import kernel, step
from vedute.simd.lanes import count_bits
from vedute.vectors.cells import DIMENSIONS, MAX_POINTS, Cells, into_cells, nearest_in_cells
from vedute.vectors.nearest import as_words

_MIN_COUPLES, _MIN_COUPLES_OF_A_NEAR_MISS = 30, 16  # each is counted from both ends
_CORRESPONDENCES, _FEATURES_A_CORRESPONDENCE = 64, 24
_MIN_FEATURES = 500  # with fewer, verifying costs no more
_BINS = 256


def suits_screening(settings: Settings) -> bool:
    """The screen is made for the default verifier and descriptors. Laxer settings would pass more than it does."""
    usual = Settings()
    is_as_strict = settings.min_inliers >= usual.min_inliers and settings.ratio <= usual.ratio
    return is_as_strict and settings.verifier == usual.verifier and set(settings.features) <= {"sift", "medial"}


class Screen:
    """Judges any number of photos against one."""

    def __init__(self, features: LocalFeatures) -> None:
        self._frames, self._dark = features.frames, features.dark
        halves = np.split(features.descriptors, [features.dark])
        self._cells = tuple(map(into_cells, halves)) if _can_screen(features) else None

    def rejects(self, other: LocalFeatures, *, spares_near_misses: bool = False) -> bool:
        if self._cells is None or not _can_screen(other):
            return False
        theirs = as_words(other.descriptors), other.frames, other.dark
        couples = _couples(self._cells, self._frames, self._dark, *theirs)
        return couples < (_MIN_COUPLES_OF_A_NEAR_MISS if spares_near_misses else _MIN_COUPLES)


def _can_screen(features: LocalFeatures) -> bool:
    has_both_signs = 0 < features.dark < len(features)
    return (
        has_both_signs and features.descriptors.shape[1] == DIMENSIONS and _MIN_FEATURES <= len(features) < MAX_POINTS
    )


@step
def _threshold(suitors: NDArray[np.int32], count: int) -> int:
    """The least whole level of the ratio that `count` suitors stay under."""
    histogram = np.zeros(_BINS + 1, np.int32)
    for suitor in suitors:
        histogram[np.uint64(suitor >> 16)] += 1
    for level in range(_BINS):
        count -= histogram[level]
        if count <= 0:
            return level + 1
    return _BINS


@kernel
def _couples(
    cells: tuple[Cells, ...], frames: NDArray, dark: int, others: NDArray, other_frames: NDArray, other_dark: int
) -> int:
    # One to one: each of the other's features keeps its most distinctive suitor, packed below that one's ratio.
    suitors = np.full(len(others), _BINS << 16, np.int32)
    for half in range(2):
        start, stop = (other_dark, len(others)) if half else (0, other_dark)
        nearest, ratios = nearest_in_cells(cells[half], others[start:stop])
        members = cells[half].members
        for at in range(len(members)):
            target, level = np.uint64(start + nearest[at]), np.int32(ratios[at] * np.float32(_BINS))
            suitors[target] = min(suitors[target], (level << 16) + members[at] + half * dark)

    wanted = max(_CORRESPONDENCES, len(frames) // _FEATURES_A_CORRESPONDENCE)
    limit, count = _threshold(suitors, wanted) << 16, 0
    motions = np.full((6, 2 * wanted + SPAN), np.nan, np.float32)
    for point in range(len(others)):
        if suitors[point] < limit and count < 2 * wanted:
            write_motion(frames[suitors[point] & 0xFFFF], other_frames[point], motions, count)
            count += 1
    couples = 0
    for pair in range(count):
        for at in range(0, count, SPAN):
            couples += count_bits(supporting(motions, pair, motions, at, np.inf))
    return couples
