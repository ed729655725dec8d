"""Tentative correspondences: nearest descriptors, one to one, ranked by the ratio test (Yang 2011, eq. 3.6)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.features.local import LocalFeatures
from vedute.simd.compiler import kernel, step
from vedute.vectors.nearest import FAR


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
    """A blob with two directions gives two neighbouring features, which must count as one place."""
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
