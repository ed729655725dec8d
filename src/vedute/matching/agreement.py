"""Agreement: a true correspondence has others that moved, grew and turned as it did.

Without this, a loose ratio test leaves enough noise for a fundamental matrix to fit.
"""

import numpy as np
from numpy.typing import NDArray

from vedute.matching.tentative import Tentative
from vedute.simd.compiler import kernel, step
from vedute.simd.lanes import bits, count_bits, load, minimum

_WITNESSES = 4
_DRIFT = 0.3  # how far a witness may land from where it is expected, as a share of its distance
_CHANGE = 0.4  # how far its growth and turn may differ, as a share of the growth
_JOINING_MISS = 12  # in tolerances: far from every witness, a share of the distance would let anything join
_SPAN = 16


def agreeing(tentative: Tentative, *, tolerance: float) -> NDArray[np.intp]:
    """The pairs that agree with the confident core. One that failed the ratio test, as on a row of like windows,
    is let back in once its position vouches for it."""
    return _agreeing(tentative.motions, tentative.confident, _JOINING_MISS * tolerance).nonzero()[0]


@step
def _is_supported(
    motions: NDArray[np.float32], pair: int, witnesses: NDArray[np.float32], count: int, miss: float
) -> bool:
    stride = witnesses.shape[1]
    real, imaginary = motions[4, pair], motions[5, pair]
    support = 0
    for at in range(0, count, _SPAN):
        ax, ay = load(witnesses, at, _SPAN) - motions[0, pair], load(witnesses, stride + at, _SPAN) - motions[1, pair]
        bx = load(witnesses, 2 * stride + at, _SPAN) - motions[2, pair]
        by = load(witnesses, 3 * stride + at, _SPAN) - motions[3, pair]
        dr, di = load(witnesses, 4 * stride + at, _SPAN) - real, load(witnesses, 5 * stride + at, _SPAN) - imaginary
        miss_x, miss_y = ax * real - ay * imaginary - bx, ax * imaginary + ay * real - by
        apart = bx * bx + by * by
        lands = (miss_x * miss_x + miss_y * miss_y < minimum(apart * _DRIFT**2, miss * miss)) & (apart > 4)
        alike = dr * dr + di * di < (real * real + imaginary * imaginary) * _CHANGE**2
        support += count_bits(bits(lands & alike))
        if support >= _WITNESSES:
            return True
    return False


@kernel
def _agreeing(motions: NDArray[np.float32], confident: int, joining_miss: float) -> NDArray[np.bool_]:
    kept = np.zeros(motions.shape[1], np.bool_)
    kept[:confident] = True
    # Twice among the confident, so that each is held up by pairs that are held up themselves; then all may join.
    for joining in (False, False, True):
        witnesses = np.full((6, confident + _SPAN), np.nan, np.float32)
        count = 0
        for pair in range(confident):
            if kept[pair]:
                for row in range(6):
                    witnesses[row, count] = motions[row, pair]
                count += 1
        if count <= _WITNESSES:
            return np.zeros(len(kept), np.bool_)
        for pair in range(len(kept)):
            if kept[pair] != joining:
                kept[pair] = _is_supported(motions, pair, witnesses, count, joining_miss if joining else np.inf)
    return kept
