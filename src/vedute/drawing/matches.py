"""Two photos side by side, with lines between the points that match."""

import cv2
import numpy as np
from PIL import Image, ImageEnhance

from vedute.drawing.sheet import PAPER

_HEIGHTS = (320, 800)
_WIDEST = 2400
_MARGIN = 12
# More lines than this hide the photos. Every match still gets its dots.
_MOST_LINES = 80
_LINE_OPACITY = 0.8
_SUBPIXEL_BITS = 4
_OUTLINE = (20, 20, 20)
_CIRCLE = np.array([(np.cos(angle), np.sin(angle)) for angle in np.arange(12) * np.pi / 6])


def draw_matches(first: Image.Image, second: Image.Image, points: np.ndarray) -> Image.Image:
    """Draw two photos at one height and join their matching points. Returns RGB.

    `points` has shape (matches, 4): xa, ya, xb, yb in the pixels of the two images. Colours run from top to bottom of
    the first photo, so that a wrong match stands out in the second.
    """
    points = np.asarray(points, dtype=np.float64).reshape(-1, 4)
    points = points[np.argsort(points[:, 1], kind="stable")]
    canvas, starts, ends = _side_by_side(first, second, points)
    if len(points) == 0:
        return canvas
    pixels = np.array(canvas)
    shades = np.linspace(30, 225, len(points)).astype(np.uint8)
    colours = cv2.applyColorMap(shades[None], cv2.COLORMAP_TURBO)[0, :, ::-1].tolist()
    lined = pixels.copy()
    for index in np.linspace(0, len(points) - 1, min(len(points), _MOST_LINES)).astype(int):
        cv2.line(lined, starts[index], ends[index], colours[index], 1, cv2.LINE_AA, _SUBPIXEL_BITS)
    cv2.addWeighted(lined, _LINE_OPACITY, pixels, 1 - _LINE_OPACITY, 0, pixels)
    for centre, colour in zip(starts + ends, colours * 2, strict=True):
        for radius, ink in ((3.0, _OUTLINE), (2.2, colour)):
            # OpenCV's own small circles come out as diamonds.
            rim = np.round(centre + _CIRCLE * radius * 2**_SUBPIXEL_BITS).astype(np.int32)
            cv2.fillConvexPoly(pixels, rim, ink, cv2.LINE_AA, _SUBPIXEL_BITS)
    return Image.fromarray(pixels)


def _side_by_side(
    first: Image.Image, second: Image.Image, points: np.ndarray
) -> tuple[Image.Image, list[list[int]], list[list[int]]]:
    """Return the mounted photos, and where the points of each fall on the mount, in fixed point."""
    aspects = [image.width / image.height for image in (first, second)]
    height = max(1, int(min(np.clip(max(first.height, second.height), *_HEIGHTS), _WIDEST / sum(aspects))))
    widths = [max(1, round(aspect * height)) for aspect in aspects]
    canvas = Image.new("RGB", (sum(widths) + 3 * _MARGIN, height + 2 * _MARGIN), PAPER)
    placed = []
    left = _MARGIN
    for image, width, own in zip((first, second), widths, np.hsplit(points, 2), strict=True):
        photo = image.convert("RGB").resize((width, height), Image.Resampling.LANCZOS)
        # Muted photos let the colours of the matches be told apart.
        canvas.paste(ImageEnhance.Color(photo).enhance(0.55) if len(points) else photo, (left, _MARGIN))
        on_canvas = (own + 0.5) * (width / image.width, height / image.height) - 0.5 + (left, _MARGIN)
        placed.append(np.round(on_canvas * 2**_SUBPIXEL_BITS).astype(int).tolist())
        left += width + _MARGIN
    return canvas, placed[0], placed[1]
