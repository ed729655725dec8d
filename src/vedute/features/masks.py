"""Masks: the parts of a photo that matching ignores, on a grid that is stretched over the upright photo."""

import base64
import zlib
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

GRID = 128

Mask = NDArray[np.bool_]  # (GRID, GRID), true where features are ignored


def encode_mask(mask: Mask) -> str:
    return base64.b64encode(zlib.compress(np.packbits(mask).tobytes())).decode() if mask.any() else ""


@lru_cache(256)
def decode_mask(text: str) -> Mask:
    packed = zlib.decompress(base64.b64decode(text)) if text else bytes(GRID * GRID // 8)
    mask = np.unpackbits(np.frombuffer(packed, np.uint8)).reshape(GRID, GRID).view(np.bool_)
    mask.flags.writeable = False
    return mask


def cells(positions: NDArray[np.floating], size: tuple[int, int]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows and columns in which positions, shape (n, 2), fall in a picture of this width and height."""
    column, row = np.clip((positions + 0.5) * GRID / size, 0, GRID - 1).astype(np.intp).T
    return row, column


def around(positions: NDArray[np.floating], size: tuple[int, int], *, reach: int) -> Mask:
    """The cells within `reach` cells of any position."""
    marked = np.zeros((GRID + 2 * reach,) * 2, bool)
    marked[reach:-reach, reach:-reach][cells(positions, size)] = True
    for _ in range(2):
        marked = np.logical_or.reduce([marked[shift : shift + GRID] for shift in range(2 * reach + 1)]).T
    return np.ascontiguousarray(marked)
