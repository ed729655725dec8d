"""How good a picture is and roughly what it looks like, from its thumbnail."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

GRID = 4
APPEARANCE_LENGTH = 3 * GRID * GRID

# Brightness, red against green, and yellow against blue. Colour varies far less than brightness
# between photos, so it is scaled up until a tint counts as much as a change of layout.
_OPPONENT = np.array([[0.299, 0.587, 0.114], [2.0, -2.0, 0.0], [0.5, 0.5, -1.0]], np.float32) / (255 * GRID)


@dataclass(frozen=True)
class Look:
    """`quality` runs from 0 (blurred, blank or badly exposed) to 1.

    `appearance` has shape (APPEARANCE_LENGTH,): opponent colours on a coarse grid, to be compared by
    Euclidean distance. Black and white lie 1 apart.
    """

    quality: float
    appearance: NDArray[np.float32]


def measure_look(thumbnail: Image.Image) -> Look:
    """Measure an RGB thumbnail whose longer side is at most 320 pixels."""
    grey = np.asarray(thumbnail.convert("L"))
    sample = thumbnail.resize((12 * GRID, 12 * GRID), Image.Resampling.NEAREST)
    cells = np.asarray(sample.reduce(12), np.float32).reshape(-1, 3)
    # A shaken camera blurs one direction only, so the worse direction counts.
    sharpness = min(_sharpness_along_rows(grey), _sharpness_along_rows(grey.T))
    return Look(quality=sharpness * _exposure(grey), appearance=(cells @ _OPPONENT.T).astype(np.float32).ravel())


def _sharpness_along_rows(grey: NDArray[np.uint8]) -> float:
    """How abrupt the edges are, from 0 to 1, whatever their number and contrast."""
    slope = np.diff(grey[::4].astype(np.float32, order="C"))
    bend = np.diff(slope)
    if bend.size == 0:
        return 0.0
    # The ratio is 3 at the finest texture and falls with the square of edge width. The added constant
    # keeps the grain of a blank picture from passing for detail.
    ratio = np.square(bend).mean() / (np.square(slope).mean() + 8.0)
    return min(1.0, float(np.sqrt(ratio / 3)))


def _exposure(grey: NDArray[np.uint8]) -> float:
    """1 for a picture that uses at least half the tonal range and clips little of its area."""
    tones = np.sort(grey[::5, ::5], axis=None, kind="stable")
    margin = len(tones) // 50
    span = (int(tones[-1 - margin]) - int(tones[margin])) / 255
    clipped = int(np.count_nonzero((tones < 12) | (tones > 249))) / len(tones)
    return min(1.0, 2 * span) * (1 - clipped)
