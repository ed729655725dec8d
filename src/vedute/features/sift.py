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
    strength = blobs[:, 3] * np.sqrt(blobs[:, 2])  # large blobs are more often found again
    # Blobs stay in the order found while they are sampled, which is the order of their pixels in memory.
    kept = np.sort(np.argsort(-strength, kind="stable")[:max_features])
    upright = np.zeros((len(kept), 2, 3), np.float32)
    upright[:, :, 2] = blobs[kept, :2]
    upright[:, 0, 0] = upright[:, 1, 1] = blobs[kept, 2]
    frames, source = orient(pyramid, upright)
    strongest = np.argsort(-strength[kept[source]], kind="stable")[:max_features]
    in_memory = np.argsort(strongest)
    descriptors = describe(pyramid, frames[strongest[in_memory]])
    return LocalFeatures(frames[strongest], descriptors[np.argsort(in_memory)])
