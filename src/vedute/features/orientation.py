"""Turning each feature to face its dominant gradient."""

import math

import numpy as np
from numpy.typing import NDArray

from vedute.features.patches import GROUP, gaussian_window, measure_gradients, place_patches, vote
from vedute.features.pyramid import Pyramid
from vedute.simd.compiler import kernel
from vedute.simd.lanes import splat, store

_BINS = 24
_REACH = 0.09  # of one gradient's vote, in turns; it smooths the histogram
_SECOND_PEAK = 0.65  # a peak this high beside the highest gives a second feature
_SPACING, _BLUR = 1.0, 0.7  # in units of the feature's scale
_WINDOW = gaussian_window(9, 2.0)


def orient(pyramid: Pyramid, frames: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    """Turned frames, up to two for each one given, and the index of the frame that each came from."""
    placed = place_patches(pyramid, frames, spacing=_SPACING, blur=_BLUR)
    return _turn(np.ascontiguousarray(frames), _peaks(pyramid.pixels, *placed, _WINDOW))


@kernel
def _turn(frames: NDArray[np.float32], turns: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    turned, source = np.empty((2 * len(frames), 2, 3), np.float32), np.empty(2 * len(frames), np.intp)
    count = 0
    for feature in range(len(frames)):
        for turn in turns[feature]:
            if not math.isnan(turn):
                cosine, sine = math.cos(np.float32(math.tau) * turn), math.sin(np.float32(math.tau) * turn)
                for row in range(2):
                    along, across, centre = frames[feature, row]
                    turned[count, row, 0] = along * cosine + across * sine
                    turned[count, row, 1] = across * cosine - along * sine
                    turned[count, row, 2] = centre
                source[count] = feature
                count += 1
    return turned[:count], source[:count]


@kernel
def _peaks(pixels: NDArray, maps: NDArray, levels: NDArray, window: NDArray) -> NDArray[np.float32]:
    """Shape (features, 2): the two dominant directions in turns, NaN where there is none."""
    turns = np.full((len(maps) * GROUP, 2), np.nan, np.float32)
    gradients = np.empty(window.size * 2 * GROUP, np.float32)
    histogram = np.empty((_BINS, GROUP), np.float32)
    for group in range(len(maps)):
        measure_gradients(pixels, maps[group], levels[group], window, gradients)
        for direction in range(_BINS):
            total = splat(np.float32(0), GROUP)
            for sample in range(window.size):
                total += vote(gradients, sample, direction / _BINS, _REACH)
            store(histogram, direction * GROUP, total)
        for lane in range(GROUP):
            feature, first, second = group * GROUP + lane, 0.0, 0.0
            for direction in range(_BINS):
                before, here = histogram[direction - 1, lane], histogram[direction, lane]
                after = histogram[(direction + 1) % _BINS, lane]
                if (here > before) & (here >= after) & (here > second):
                    turn = (direction + (before - after) / (2 * (before - 2 * here + after))) / _BINS
                    if here > first:
                        first, second = here, first
                        turns[feature, 0], turns[feature, 1] = turn, turns[feature, 0]
                    else:
                        second, turns[feature, 1] = here, turn
            if second < _SECOND_PEAK * first:
                turns[feature, 1] = np.nan
    return turns
