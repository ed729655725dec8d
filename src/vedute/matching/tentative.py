"""Tentative correspondences between two photos, filtered by neighbourhood consistency.

They are nearest descriptors, one to one, ranked by Lowe's ratio test (Yang 2011, eq. 3.6). A true one has others that
moved, grew and turned as it did. Without that filter, a loose ratio test leaves enough noise for a fundamental matrix
to fit.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.features.local import LocalFeatures
from vedute.simd.compiler import kernel, step
from vedute.simd.lanes import bits, count_bits, load, minimum
from vedute.vectors.nearest import FAR

_MIN_SUPPORT = 4
_DRIFT = 0.3  # how far a supporter may land from where it is expected, as a share of its distance
_CHANGE = 0.4  # how far its growth and turn may differ, as a share of the growth
_JOINING_MISS = 12  # in tolerances: far from every supporter, a share of the distance would let anything join
SPAN = 16


class Tentative(NamedTuple):
    """Pairs of features from two photos. The first `confident` of them passed the ratio test."""

    pairs: NDArray[np.int32]  # (pairs, 2): the feature's number in each photo
    motions: NDArray[np.float32]  # (6, pairs): x and y in each photo, then growth and turn as a complex number
    confident: int
    frames: tuple[NDArray[np.float32], NDArray[np.float32]]  # of all the features of each photo


def tentative_pairs(
    first: LocalFeatures, second: LocalFeatures, target: NDArray[np.int32], squared: NDArray[np.int32], *, ratio: float
) -> Tentative:
    """For each feature of `first`, `target` is its nearest in `second`, or -1, and `squared` as in `Nearest`."""
    if first.masked is not None:
        target = np.where(first.masked, -1, target)
    if second.masked is not None:
        target = np.where(second.masked[target], -1, target)
    frames = first.frames, second.frames
    pairs, motions, confident = _pair_up(*frames, target, squared, ratio)
    return Tentative(pairs, motions, confident, frames)


@step
def _spot(frames: NDArray[np.float32], feature: int) -> int:
    """A keypoint with two orientations gives two neighbouring features, which must count as one place."""
    before = max(feature - 1, 0)
    twin = (frames[before, 0, 2] == frames[feature, 0, 2]) & (frames[before, 1, 2] == frames[feature, 1, 2])
    return before if twin else feature


@step
def write_motion(first: NDArray[np.float32], second: NDArray[np.float32], motions: NDArray, pair: int) -> None:
    a, b = first[0, 0] + first[1, 1], first[1, 0] - first[0, 1]
    c, d = second[0, 0] + second[1, 1], second[1, 0] - second[0, 1]
    motions[0, pair], motions[1, pair] = first[0, 2], first[1, 2]
    motions[2, pair], motions[3, pair] = second[0, 2], second[1, 2]
    motions[4, pair], motions[5, pair] = (a * c + b * d) / (a * a + b * b), (a * d - b * c) / (a * a + b * b)


@kernel
def _pair_up(first: NDArray, second: NDArray, target: NDArray, distance: NDArray, ratio: float) -> tuple:
    suitor, closest = np.full(len(second), -1, np.int32), np.full(len(second), FAR, np.int32)
    for feature in range(len(first)):
        if target[feature] >= 0:
            spot = _spot(second, target[feature])
            if distance[feature, 0] < closest[spot]:
                suitor[spot], closest[spot] = feature, distance[feature, 0]

    taken = np.zeros(len(first), np.bool_)
    pairs = np.empty((len(first), 2), np.int32)
    count = confident = 0
    for passes in (True, False):
        confident = count
        for place in range(len(suitor)):
            feature = suitor[place]
            if feature >= 0 and (distance[feature, 0] < ratio**2 * distance[feature, 1]) == passes:
                spot = _spot(first, feature)
                if not taken[spot]:
                    taken[spot] = True
                    pairs[count, 0], pairs[count, 1] = feature, target[feature]
                    count += 1

    motions = np.empty((6, count), np.float32)
    for pair in range(count):
        write_motion(first[pairs[pair, 0]], second[pairs[pair, 1]], motions, pair)
    return pairs[:count], motions, confident


def agreeing(tentative: Tentative, *, tolerance: float) -> NDArray[np.intp]:
    """The pairs that agree with the confident core. One that failed the ratio test, as on a row of like windows,
    is let back in once its position vouches for it."""
    return _agreeing(tentative.motions, tentative.confident, _JOINING_MISS * tolerance).nonzero()[0]


@step
def supporting(motions: NDArray[np.float32], pair: int, supporters: NDArray[np.float32], at: int, miss: float) -> int:
    """A bit for each of `SPAN` supporters that moved, grew and turned as the pair did."""
    stride = supporters.shape[1]
    real, imaginary = motions[4, pair], motions[5, pair]
    ax, ay = load(supporters, at, SPAN) - motions[0, pair], load(supporters, stride + at, SPAN) - motions[1, pair]
    bx = load(supporters, 2 * stride + at, SPAN) - motions[2, pair]
    by = load(supporters, 3 * stride + at, SPAN) - motions[3, pair]
    dr, di = load(supporters, 4 * stride + at, SPAN) - real, load(supporters, 5 * stride + at, SPAN) - imaginary
    miss_x, miss_y = ax * real - ay * imaginary - bx, ax * imaginary + ay * real - by
    apart = bx * bx + by * by
    lands = (miss_x * miss_x + miss_y * miss_y < minimum(apart * _DRIFT**2, miss * miss)) & (apart > 4)
    return bits(lands & (dr * dr + di * di < (real * real + imaginary * imaginary) * _CHANGE**2))


@step
def _is_supported(
    motions: NDArray[np.float32], pair: int, supporters: NDArray[np.float32], count: int, miss: float
) -> bool:
    support = 0
    for at in range(0, count, SPAN):
        support += count_bits(supporting(motions, pair, supporters, at, miss))
        if support >= _MIN_SUPPORT:
            return True
    return False


@kernel
def _agreeing(motions: NDArray[np.float32], confident: int, joining_miss: float) -> NDArray[np.bool_]:
    kept = np.zeros(motions.shape[1], np.bool_)
    kept[:confident] = True
    # Twice among the confident, so that each is held up by pairs that are held up themselves; then all may join.
    for joining in (False, False, True):
        supporters = np.full((6, confident + SPAN), np.nan, np.float32)
        count = 0
        for pair in range(confident):
            if kept[pair]:
                for row in range(6):
                    supporters[row, count] = motions[row, pair]
                count += 1
        if count <= _MIN_SUPPORT:
            return np.zeros(len(kept), np.bool_)
        for pair in range(len(kept)):
            if kept[pair] != joining:
                kept[pair] = _is_supported(motions, pair, supporters, count, joining_miss if joining else np.inf)
    return kept
