"""One simulated shot of a picture: a viewpoint, the light of the hour, and whoever walked by."""

import cv2
import numpy as np
from PIL import Image

_ASPECTS = (4 / 3, 3 / 2, 3 / 4)
_ASPECT_SHARES = (0.5, 0.35, 0.15)
_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
_SHARE_WITH_PASSERS_BY = 0.3


def take_shot(picture: Image.Image, seed: int, *, side: int = 640) -> Image.Image:
    """Photograph most of a picture, as one of a crowd would. Returns RGB whose longer side is `side` pixels."""
    random = np.random.default_rng([seed, 2])
    aspect = random.choice(_ASPECTS, p=_ASPECT_SHARES)
    if picture.height > picture.width:
        aspect = 1 / aspect
    size = (side, round(side / aspect)) if aspect > 1 else (round(side * aspect), side)
    frame = ((_CORNERS + 0.5) * size).astype(np.float32)
    homography = cv2.getPerspectiveTransform(_field_of_view(random, picture.size, aspect), frame)
    subject = np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))
    pixels = cv2.warpPerspective(subject, homography, size, borderMode=cv2.BORDER_REPLICATE)
    if random.random() < _SHARE_WITH_PASSERS_BY:
        for _ in range(random.integers(1, 3)):
            _add_passer_by(pixels, random)
    return Image.fromarray(cv2.LUT(pixels, _light(random)))


def _field_of_view(random: np.random.Generator, size: tuple[int, int], aspect: float) -> np.ndarray:
    """Return the (4, 2) corners of a tilted, slanted frame that lies inside a picture of this size."""
    roll = random.normal(0, np.radians(4))
    rotation = np.array([[np.cos(roll), np.sin(roll)], [-np.sin(roll), np.cos(roll)]])
    depth = 1 + _CORNERS @ random.uniform(-0.2, 0.2, 2)
    corners = (_CORNERS / depth[:, None] * (aspect, 1)) @ rotation
    corners -= corners.min(axis=0)
    corners *= (size / corners.max(axis=0)).min() * random.uniform(0.75, 1)
    # People aim at the subject, which is mostly central and has its head at the top.
    corners += (size - corners.max(axis=0)) * random.beta((2, 1), (2, 4))
    return corners.astype(np.float32)


def _light(random: np.random.Generator) -> np.ndarray:
    """Return a (1, 256, 3) look-up table for an exposure, a contrast curve and a colour temperature."""
    gain = random.uniform(0.85, 1.12) * (1 + random.normal(0, 0.05) * np.array([1, 0, -1]))
    levels = np.linspace(0, 1, 256)[None, :, None] ** np.exp(random.uniform(-0.25, 0.25))
    return np.clip(255 * gain * levels, 0, 255).astype(np.uint8)


def _add_passer_by(pixels: np.ndarray, random: np.random.Generator) -> None:
    """Shade in a head and shoulders at the lower edge, out of focus so that they bring no features to match."""
    height, width = pixels.shape[:2]
    coarse = np.zeros((96, round(96 * width / height)), np.uint8)
    head = int(random.integers(6, 10))
    x, y = int(random.integers(coarse.shape[1])), 96 - round(head * random.uniform(2.2, 3.4))
    cv2.ellipse(coarse, (x, y), (head * 4 // 5, head), random.uniform(-12, 12), 0, 360, 255, -1, cv2.LINE_AA)
    cv2.ellipse(coarse, (x, y + 3 * head), (2 * head, head * 9 // 4), 0, 0, 360, 255, -1, cv2.LINE_AA)
    clear = cv2.resize(255 - cv2.GaussianBlur(coarse, (0, 0), 0.9), (width, height))
    cv2.multiply(pixels, cv2.merge([cv2.max(clear, int(tint)) for tint in random.integers(25, 45, 3)]), pixels, 1 / 255)
