"""SIFT (Lowe 2004; Yang 2011, chapter 3)."""

import numpy as np
from numpy.typing import NDArray

from vedute.features.blobs import find_blobs
from vedute.features.descriptor import describe
from vedute.features.local import LocalFeatures
from vedute.features.orientation import orient
from vedute.features.pyramid import build_pyramid

_CONTRAST = 0.003  # low, so that a dim photo still fills its share; in a clear one the strongest are kept anyway


def sift(grey: NDArray[np.uint8], *, max_features: int = 1500) -> LocalFeatures:
    """The strongest features of a (height, width) picture."""
    pyramid = build_pyramid(grey)
    blobs = find_blobs(pyramid, contrast=_CONTRAST)
    strength = np.abs(blobs[:, 3]) * np.sqrt(blobs[:, 2])  # large blobs are more often found again
    # Blobs stay in the order found while they are sampled, which is the order of their pixels in memory.
    kept = _strongest(strength, max_features)
    blobs = blobs.take(kept, axis=0)
    upright = np.zeros((len(kept), 2, 3), np.float32)
    upright[:, :, 2] = blobs[:, :2]
    upright[:, 0, 0] = upright[:, 1, 1] = blobs[:, 2]
    frames, source = orient(pyramid, upright)
    strongest = _strongest(strength[kept[source]], max_features)
    frames, is_dark = frames.take(strongest, axis=0), blobs[source[strongest], 3] > 0
    dark_first = np.argsort(~is_dark, kind="stable")
    descriptors = describe(pyramid, frames).take(dark_first, axis=0)
    return LocalFeatures(frames.take(dark_first, axis=0), descriptors, dark=int(is_dark.sum()))


def _strongest(strength: NDArray[np.float32], count: int) -> NDArray[np.intp]:
    """The places of the `count` greatest values, ascending. Ties go to the lower place."""
    if len(strength) <= count:
        return np.arange(len(strength))
    weakest = np.partition(strength, -count)[-count]
    is_kept = strength > weakest
    is_kept[np.flatnonzero(strength == weakest)[: count - np.count_nonzero(is_kept)]] = True
    return np.flatnonzero(is_kept)
