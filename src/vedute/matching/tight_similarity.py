"""Whether a shift, a turn and a zoom alone explain most of a match. Points are complex numbers here."""

import math

import numpy as np
from numpy.typing import NDArray

from vedute.simd.compiler import kernel, step

_LEAST_TIGHT_SHARE = 0.5
_MOST_POINTS = 100


def tight_similarity(first: NDArray, second: NDArray, tolerance: float) -> tuple[complex, complex, float] | None:
    """The map z -> turn * z + shift that puts most points within tolerance, if one does, and its median miss."""
    a, b = (
        np.array(points[:: 1 + len(points) // _MOST_POINTS], np.float64, order="C").view(np.complex128).ravel()
        for points in (first, second)
    )
    turn, shift, misses = _fit(a, b, tolerance)
    return (turn, shift, float(np.sort(misses)[len(misses) // 2])) if len(misses) else None


@step
def _squared(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@step
def _within(a: NDArray, b: NDArray, turn: complex, shift: complex, tolerance: float, kept: NDArray) -> int:
    """Write the numbers of the points that the map puts within tolerance, and count them."""
    count = 0
    for point in range(len(a)):
        kept[count] = point
        count += _squared(turn * a[point] + shift - b[point]) < tolerance**2
    return count


@kernel
def _fit(a: NDArray, b: NDArray, tolerance: float) -> tuple[complex, complex, NDArray[np.float64]]:
    kept, tried, most = np.empty(len(a), np.intp), np.empty(len(a), np.intp), 0
    for start in range(0, len(a), 1 + len(a) // 16):
        end = (start + len(a) // 2) % len(a)
        turn = (b[end] - b[start]) * np.conj(a[end] - a[start]) * (1 / (_squared(a[end] - a[start]) + 1e-9))
        count = _within(a, b, turn, b[start] - turn * a[start], 1.5 * tolerance, tried)
        if count > most:
            most, kept, tried = count, tried, kept
    if most < _LEAST_TIGHT_SHARE * len(a):
        return 0j, 0j, np.empty(0)
    middle_a = middle_b = product = 0j
    spread = 1e-9
    for point in kept[:most]:
        middle_a, middle_b = middle_a + a[point] * (1 / most), middle_b + b[point] * (1 / most)
    for point in kept[:most]:
        product += np.conj(a[point] - middle_a) * (b[point] - middle_b)
        spread += _squared(a[point] - middle_a)
    turn = product * (1 / spread)
    shift = middle_b - turn * middle_a
    count = _within(a, b, turn, shift, tolerance, kept)
    misses = np.empty(count if count >= _LEAST_TIGHT_SHARE * len(a) else 0)
    for place in range(len(misses)):
        misses[place] = math.sqrt(_squared(turn * a[kept[place]] + shift - b[kept[place]]))
    return turn, shift, misses
