"""What gets printed on photos, or laid beside them, and so appears in photos that have nothing else in common."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

from vedute.simulation.scenery import invented_picture

Overlay = Callable[[Image.Image, np.random.Generator], Image.Image]


def _lettered(
    photo: Image.Image, text: str, at: tuple[float, float], anchor: str, size: int, ink: tuple
) -> Image.Image:
    layer = Image.new("RGBA", photo.size)
    place = photo.width * at[0], photo.height * at[1]
    font = ImageFont.load_default(size)
    ImageDraw.Draw(layer).text(place, text, ink, font, anchor, stroke_width=1, stroke_fill=(0, 0, 0, ink[3]))
    return Image.alpha_composite(photo.convert("RGBA"), layer).convert("RGB")


def logo(photo: Image.Image, random: np.random.Generator) -> Image.Image:
    """An opaque emblem in a corner, sized by the photo's width."""
    emblem = ImageOps.contain(invented_picture(7, (480, 240)), (photo.width // 3, photo.height))
    marked = photo.copy()
    marked.paste(emblem, (photo.width - emblem.width - 12, photo.height - emblem.height - 12))
    return marked


def watermark(photo: Image.Image, random: np.random.Generator) -> Image.Image:
    """Translucent lettering across the middle."""
    return _lettered(photo, "Sample Archive 1987\nAll rights reserved", (0.5, 0.5), "mm", 44, (255, 255, 255, 170))


def date_stamp(photo: Image.Image, random: np.random.Generator) -> Image.Image:
    text = f"2009/08/14 16:{random.integers(60):02d} CAM-A5"
    return _lettered(photo, text, (0.97, 0.97), "rd", 32, (255, 160, 0, 255))


def frame(photo: Image.Image, random: np.random.Generator) -> Image.Image:
    """An ornate border."""
    framed = invented_picture(8, photo.size)
    framed.paste(photo.resize((photo.width - 70, photo.height - 70)), (35, 35))
    return framed


def screenshot(photo: Image.Image, random: np.random.Generator) -> Image.Image:
    """Bars of text at the top and the bottom."""
    shot = ImageOps.expand(photo.crop((0, 40, photo.width, photo.height - 40)), (0, 40), (235, 235, 240))
    shot = _lettered(shot, "9:41  Albums  Recents  Edit  Share  86%", (0.02, 0.01), "la", 26, (20, 20, 20, 255))
    return _lettered(shot, "Library | For You | Search | Delete", (0.5, 0.99), "md", 26, (0, 70, 200, 255))


def colour_chart(photo: Image.Image, random: np.random.Generator) -> Image.Image:
    """A card that is put down anew for every shot, so that its place, angle, size and light all vary a little."""
    card = Image.new("RGB", (400, 280), (25, 25, 25))
    draw, font = ImageDraw.Draw(card), ImageFont.load_default(26)
    for patch, colour in enumerate(np.random.default_rng(9).integers(30, 256, (18, 3)).tolist()):
        left, top = 14 + patch % 6 * 63, 46 + patch // 6 * 76
        draw.rectangle((left, top, left + 54, top + 46), tuple(colour))
        draw.text((left, top + 44), f"{'ABC'[patch // 6]}{patch * 7 % 31}", "white", font)
    draw.text((14, 8), "Colour target 18  |||  0 1 2 3 cm", "white", font)
    card = ImageEnhance.Brightness(card).enhance(random.uniform(0.85, 1.1)).convert("RGBA")
    card = card.rotate(random.uniform(-5, 5), Image.Resampling.BICUBIC, expand=True)
    card = ImageOps.scale(card, random.uniform(0.44, 0.52) * max(photo.size) / 640)
    marked = photo.copy()
    left, top = (int(random.random() * room) for room in np.subtract(photo.size, card.size))
    marked.paste(card, (left, top), card)
    return marked


OVERLAYS: dict[str, Overlay] = {f.__name__: f for f in (logo, watermark, date_stamp, frame, screenshot, colour_chart)}
