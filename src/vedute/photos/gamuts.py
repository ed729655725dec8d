"""Wide gamuts that a file names with a code, where others embed an ICC profile."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Base, Interop

from vedute.photos.heif_boxes import colour_primaries

Primaries = tuple[tuple[float, float], tuple[float, float], tuple[float, float]]  # CIE x, y of red, green and blue


@dataclass(frozen=True)
class Gamut:
    primaries: Primaries
    gamma: float | None = None  # None for sRGB's curve


_SRGB: Primaries = ((0.64, 0.33), (0.30, 0.60), (0.15, 0.06))
_D65 = (0.3127, 0.3290)
_ADOBE_RGB = Gamut(((0.64, 0.33), (0.21, 0.71), (0.15, 0.06)), gamma=563 / 256)
_H273_GAMUTS = {
    9: Gamut(((0.708, 0.292), (0.170, 0.797), (0.131, 0.046))),  # BT.2020
    12: Gamut(((0.680, 0.320), (0.265, 0.690), (0.150, 0.060))),  # Display P3
}
_UNCALIBRATED = 0xFFFF


def named_gamut(image: Image.Image, data: bytes) -> Gamut | None:
    """The gamut of an opened file that has no profile, if it is not sRGB."""
    if image.info.get("icc_profile"):
        return None
    if image.format in ("HEIF", "AVIF"):
        return _H273_GAMUTS.get(colour_primaries(data))
    # Cameras set to Adobe RGB say so with the "R03" of DCF; the search spares all other photos the parsing.
    if image.format != "JPEG" or b"R03\0" not in image.info.get("exif", b""):
        return None
    try:
        exif = image.getexif()
        uncalibrated = exif.get_ifd(IFD.Exif).get(Base.ColorSpace) == _UNCALIBRATED
        return _ADOBE_RGB if uncalibrated and exif.get_ifd(IFD.Interop).get(Interop.InteropIndex) == "R03" else None
    except Exception:  # damaged EXIF costs a photo its gamut, not its pixels
        return None


def from_gamut(image: Image.Image, gamut: Gamut) -> Image.Image:
    """Convert an RGB picture to sRGB, clipping the colours that lie outside it."""
    levels = np.linspace(0, 1, 256, dtype=np.float32)
    srgb_curve = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    light = (levels**gamut.gamma if gamut.gamma else srgb_curve)[np.asarray(image)]
    to_srgb = np.linalg.solve(_to_xyz(_SRGB), _to_xyz(gamut.primaries)).astype(np.float32)
    halfway = (srgb_curve[1:] + srgb_curve[:-1]) / 2
    return Image.fromarray(np.searchsorted(halfway, light @ to_srgb.T).astype(np.uint8))


def _to_xyz(primaries: Primaries) -> np.ndarray:
    *columns, white = (np.array([x, y, 1 - x - y]) / y for x, y in (*primaries, _D65))
    unscaled = np.column_stack(columns)
    return unscaled * np.linalg.solve(unscaled, white)
