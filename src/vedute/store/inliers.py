"""An edge's inliers as they are stored, in about 14 bits each: a crowded scene has more of them than of features.

After three 16-bit numbers (the inliers, the bits in the mask, and the bits in a number) come a mask of the first
photo's features that match, and then their partners' numbers, one plane of bits after another.
"""

import struct

import numpy as np
from numpy.typing import NDArray

_HEADER = struct.Struct("<3H")


def pack_inliers(inliers: NDArray[np.integer]) -> bytes:
    """`inliers` has shape (inliers, 2), and no feature is in it twice."""
    firsts, seconds = inliers.T
    partner = np.zeros(firsts.max() + 1, np.uint16)
    partner[firsts] = seconds + 1
    is_matched = partner > 0
    partners, width = partner[is_matched] - 1, int(seconds.max()).bit_length()
    planes = partners & _place_values(width) > 0
    return _HEADER.pack(len(partners), len(partner), width) + np.packbits(np.append(is_matched, planes)).tobytes()


def count_inliers(packed: bytes) -> int:
    return _HEADER.unpack_from(packed)[0]


def unpack_inliers(packed: bytes) -> NDArray[np.intp]:
    """Shape (inliers, 2), in the order of the first photo's features."""
    count, features, width = _HEADER.unpack_from(packed)
    bits = np.unpackbits(np.frombuffer(packed, np.uint8, offset=_HEADER.size), count=features + width * count)
    partners = (bits[features:].reshape(width, count) * _place_values(width)).sum(axis=0, dtype=np.uint16)
    return np.column_stack([np.flatnonzero(bits[:features]), partners])


def _place_values(width: int) -> NDArray[np.uint16]:
    return np.left_shift(1, np.arange(width, dtype=np.uint16))[:, None]
