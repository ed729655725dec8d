"""Local features as ellipses on their photo."""

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageEnhance

from vedute.features.medial import REGION_RADIUS

_SUBPIXEL_BITS = 4
_ANGLES = np.linspace(0, 2 * np.pi, 40, endpoint=False)
_CIRCLE = np.array([REGION_RADIUS * np.cos(_ANGLES), REGION_RADIUS * np.sin(_ANGLES), np.ones_like(_ANGLES)])


def draw_regions(image: Image.Image, frames: ArrayLike) -> Image.Image:
    """Draw frames of shape (features, 2, 3), in the image's pixels, from yellow (first) to blue. Returns RGB."""
    rims = np.reshape(frames, (-1, 2, 3)) @ _CIRCLE
    pixels = np.array(ImageEnhance.Brightness(ImageEnhance.Color(image.convert("RGB")).enhance(0.4)).enhance(0.75))
    colours = np.linspace((255, 225, 40), (40, 190, 255), len(rims)).tolist()
    thickness = max(1, round(max(image.size) / 1200))
    for rim, colour in zip(rims[::-1], colours[::-1], strict=True):
        fixed = np.rint(rim.T * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.polylines(pixels, [fixed], True, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
    return Image.fromarray(pixels)
