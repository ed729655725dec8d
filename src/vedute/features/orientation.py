"""Turning each feature to face its dominant gradient."""

import math

import numpy as np
from numpy.typing import NDArray

from vedute.features.patches import GROUP, gaussian_window, measure_gradients, place_patches, vote
from vedute.features.pyramid import Pyramid
from vedute.simd.compiler import kernel, step
from vedute.simd.lanes import load, maximum, minimum, splat, store, where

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
        for turn in turns[feature // GROUP, :, feature % GROUP]:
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
    """Shape (groups, 2, GROUP): the two dominant directions in turns, NaN where there is none."""
    turns = np.empty((len(maps), 2, GROUP), np.float32)
    gradients = np.empty(window.size * 2 * GROUP, np.float32)
    histogram = np.empty((_BINS, GROUP), np.float32)
    for group in range(len(maps)):
        measure_gradients(pixels, maps[group], levels[group], window, gradients)
        _sum_votes(gradients, window.size, histogram)
        first = second = splat(np.float32(0), GROUP)
        first_turn = second_turn = splat(np.float32(np.nan), GROUP)
        for direction in range(_BINS):
            before = load(histogram, (direction - 1) % _BINS * GROUP, GROUP)
            here, after = (
                load(histogram, direction * GROUP, GROUP),
                load(histogram, (direction + 1) % _BINS * GROUP, GROUP),
            )
            peak = where((here > before) & (here >= after), here, 0)
            turn = ((before - after) / ((before - here * 2 + after) * 2) + direction) / _BINS
            second_turn = where(peak > first, first_turn, where(peak > second, turn, second_turn))
            first_turn = where(peak > first, turn, first_turn)
            first, second = maximum(first, peak), maximum(second, minimum(first, peak))
        store(turns, 2 * group * GROUP, first_turn)
        store(turns, (2 * group + 1) * GROUP, where(second < first * _SECOND_PEAK, np.nan, second_turn))
    return turns


@step
def _sum_votes(gradients: NDArray[np.float32], samples: int, histogram: NDArray[np.float32]) -> None:
    for direction in range(0, _BINS, 4):  # several sums at once, so that none waits for its last addition
        sum0 = sum1 = sum2 = sum3 = splat(np.float32(0), GROUP)
        for sample in range(samples):
            sum0 += vote(gradients, sample, direction / _BINS, _REACH)
            sum1 += vote(gradients, sample, (direction + 1) / _BINS, _REACH)
            sum2 += vote(gradients, sample, (direction + 2) / _BINS, _REACH)
            sum3 += vote(gradients, sample, (direction + 3) / _BINS, _REACH)
        for row, total in enumerate((sum0, sum1, sum2, sum3)):
            store(histogram, (direction + row) * GROUP, total)
