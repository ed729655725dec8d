"""A picture as its codec holds it: luma and chroma, each at a scale of its own. Reducing those costs less than RGB."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

# Of red and blue, for each matrix of ITU-T H.273. Where it is "unspecified" (2), viewers take JPEG's (6).
LUMA_WEIGHTS = {1: (0.2126, 0.0722), **dict.fromkeys((2, 5, 6), (0.299, 0.114)), 9: (0.2627, 0.0593)}


class Plane(NamedTuple):
    samples: NDArray[np.uint8]  # they may reach beyond the picture
    across: int  # pixels of the original that a sample covers
    down: int


class Coding(NamedTuple):
    """By default that of JPEG."""

    matrix: int = 6
    is_full_range: bool = True


class Skimmed(NamedTuple):
    """A JPEG whose coded data has been replaced by its reduced planes."""

    header: bytes
    planes: list[Plane]


def as_rgb(samples: Sequence[NDArray[np.uint8]], coding: Coding) -> NDArray:
    """From Y, Cb and Cr of one size."""
    red, blue = LUMA_WEIGHTS[coding.matrix]
    luma = np.array([red, 1 - red - blue, blue])
    from_rgb = np.array([luma, ((0, 0, 1) - luma) / (2 - 2 * blue), ((1, 0, 0) - luma) / (2 - 2 * red)])
    black, spans = (0, np.full(3, 255)) if coding.is_full_range else (16, np.array([219, 224, 224]))
    to_rgb = np.linalg.inv(from_rgb) * 255 / spans
    return cv2.transform(cv2.merge(samples), np.column_stack([to_rgb, -to_rgb @ (black, 128, 128)]))
