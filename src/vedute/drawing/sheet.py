"""Contact sheets: many photos in one picture."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont, ImageOps

from vedute.errors import UsageError

PAPER = (250, 248, 243)
_INK = (60, 56, 50)
_GAP = 8
_ROW_HEIGHT = 190
_CAPTION_HEIGHT = 24
_FONT_SIZE = 13
# Panoramas and strips are cropped to these shapes, or one of them would take a whole row or vanish from it.
_NARROWEST, _WIDEST = 0.4, 3.0
_SMALLEST_SHEET = 64


def contact_sheet(
    images: Sequence[Image.Image], captions: Sequence[str] | None = None, *, width: int = 1200
) -> Image.Image:
    """Lay photos out in order, in rows that fill `width` pixels, each above its caption. Returns RGB."""
    if captions is not None and len(captions) != len(images):
        raise UsageError(f"there are {len(captions)} captions for {len(images)} images")
    if width < _SMALLEST_SHEET:
        raise UsageError(f"width must be at least {_SMALLEST_SHEET} pixels, not {width}")
    aspects = [min(max(image.width / image.height, _NARROWEST), _WIDEST) for image in images]
    below = _GAP if captions is None else _GAP + _CAPTION_HEIGHT
    boxes = _justified_boxes(aspects, width, below)
    sheet = Image.new("RGB", (width, boxes[-1][3] + below if boxes else _GAP), PAPER)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(_FONT_SIZE)
    for index, (left, top, right, bottom) in enumerate(boxes):
        size = (right - left, bottom - top)
        sheet.paste(ImageOps.fit(images[index].convert("RGB"), size, Image.Resampling.LANCZOS), (left, top))
        if captions is not None:
            draw.text((left, bottom + 5), _shortened(captions[index], font, right - left), _INK, font)
    return sheet


def _justified_boxes(aspects: Sequence[float], width: int, below: int) -> list[tuple[int, int, int, int]]:
    """Return (left, top, right, bottom) for each photo, leaving `below` pixels under every row."""
    boxes = []
    top = _GAP
    rows = _rows(aspects, width)
    for row in rows:
        height = (width - _GAP * (len(row) + 1)) / sum(row)
        if row is rows[-1] and height > _ROW_HEIGHT * 1.3:
            height = _ROW_HEIGHT
        left = float(_GAP)
        for aspect in row:
            right = left + aspect * height
            boxes.append((round(left), top, round(right), top + round(height)))
            left = right + _GAP
        top += round(height) + below
    return boxes


def _rows(aspects: Sequence[float], width: int) -> list[list[float]]:
    """Break a row where the next photo would be more than half outside it."""
    rows: list[list[float]] = []
    for aspect in aspects:
        if not rows or (sum(rows[-1]) + aspect / 2) * _ROW_HEIGHT + _GAP * (len(rows[-1]) + 2) > width:
            rows.append([])
        rows[-1].append(aspect)
    return rows


def _shortened(caption: str, font: ImageFont.FreeTypeFont | ImageFont.ImageFont, width: int) -> str:
    """Fit a caption on one line by cutting out its middle: ranks come first, and file names differ at the end."""
    line = " ".join(caption.encode(errors="replace").decode().split())
    if font.getlength(line) <= width:
        return line
    for kept in range(min(len(line), width // 4) // 2, 0, -1):
        short = f"{line[:kept]}...{line[-kept:]}"
        if font.getlength(short) <= width:
            return short
    return ""
