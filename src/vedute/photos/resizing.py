"""Making a picture smaller. OpenCV does it about two to four times as fast as Pillow, conversions included."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

_BLUR = 0.44  # of the result, in its own pixels: this leaves it as sharp as Pillow's bicubic filter does
_LEFT_TO_FILTER = 1.5  # averaging whole blocks of pixels all the way would leave jagged edges


def fitted(size: tuple[int, int], max_side: int) -> tuple[int, int]:
    scale = min(1.0, max_side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def shrunk(image: Image.Image, size: tuple[int, int], extent: tuple[float, float] | None = None) -> Image.Image:
    """`extent` is the picture's true width and height, where its last pixels reach beyond them."""
    if image.size == size:
        return image
    if image.mode not in ("L", "RGB"):  # Pillow weighs colours by their opacity
        return image.resize(size, Image.Resampling.BICUBIC, extent and (0, 0, *extent), reducing_gap=2.0)
    return Image.fromarray(shrunk_pixels(image, size, extent))


def shrunk_pixels(
    image: Image.Image, size: tuple[int, int], extent: tuple[float, float] | None = None
) -> NDArray[np.uint8]:
    """The same for a grey or RGB picture, as an array."""
    width, height = extent or image.size
    scales = width / size[0], height / size[1]
    block = 2 if scales == (2, 2) else max(1, int(min(scales) / _LEFT_TO_FILTER))
    across, down = (scale / block for scale in scales)
    pixels: Any = np.asarray(image.reduce(block) if block > 1 else image)
    if across == down == 1:
        return pixels
    blur = _BLUR * math.sqrt(max(min(across, down) ** 2 - 1, 1e-3))
    pixels = cv2.GaussianBlur(pixels, (2 * math.ceil(1.8 * blur) + 1,) * 2, blur)
    pixels = cv2.resize(pixels, None, fx=1 / across, fy=1 / down, interpolation=cv2.INTER_CUBIC)
    return pixels[: size[1], : size[0]]
