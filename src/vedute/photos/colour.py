"""From any pixel format, ICC profile, coded wide gamut or HDR curve to the 8-bit sRGB that a viewer shows."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageCms
from PIL.ExifTags import IFD, Base, Interop

from vedute.photos.formats import colour_codes

Primaries = tuple[tuple[float, float], tuple[float, float], tuple[float, float]]  # CIE x, y of red, green and blue

_SRGB: Primaries = ((0.64, 0.33), (0.30, 0.60), (0.15, 0.06))
_D65 = (0.3127, 0.3290)

_UNCALIBRATED = 0xFFFF

Levels = tuple[float, float]  # the samples that show as black and as white

LEVELS = "vedute\0levels"  # a key that no text chunk of a PNG can have
MIN_SPAN = 0.25  # of the full scale; deep samples that cover less are stretched
_SENSOR_WHITES = (2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)
_NO_DATA = 1e30  # rasters mark their gaps with the largest float
_BACKDROPS = (255, 48, 128)
_MAX_HIDDEN_OUTLINE = 0.1


_BAND_SAMPLES = 100_000  # converted at a time, which keeps them in the cache
_WHITE = 2**16 - 1  # of light as integers
_WHITE_NITS = 203  # how bright HDR shows a white page (ITU-R BT.2408)
_KNEE = 0.5  # of white; brighter light is squeezed to make room for the highlights


def _srgb_curve(signal: np.ndarray) -> np.ndarray:
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _pq_curve(signal: np.ndarray) -> np.ndarray:
    """ITU-R BT.2100, table 4."""
    root = signal ** (32 / 2523)
    return (np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305) * 10_000 / _WHITE_NITS


def _hlg_curve(signal: np.ndarray) -> np.ndarray:
    """ITU-R BT.2100, table 5: the light of the scene, from 0 to 1."""
    return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)


@dataclass(frozen=True)
class Gamut:
    primaries: Primaries
    curve: Callable[[np.ndarray], np.ndarray] = _srgb_curve  # from the signal to light, with white at 1


_ADOBE_RGB = Gamut(((0.64, 0.33), (0.21, 0.71), (0.15, 0.06)), lambda signal: signal ** (563 / 256))
_H273_PRIMARIES: dict[int, Primaries] = {
    9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),  # BT.2020
    12: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),  # Display P3
}
_H273_HDR_CURVES = {16: _pq_curve, 18: _hlg_curve}


def _coded_gamut(primaries: int, transfer: int) -> Gamut | None:
    if primaries not in _H273_PRIMARIES and transfer not in _H273_HDR_CURVES:
        return None
    return Gamut(_H273_PRIMARIES.get(primaries, _SRGB), _H273_HDR_CURVES.get(transfer, _srgb_curve))


def named_gamut(image: Image.Image, data: bytes) -> Gamut | None:
    """The gamut of a loaded file, if it is not sRGB and no profile can convert it."""
    if profile := image.info.get("icc_profile"):
        codes = profile.partition(b"cicp\0\0\0\0")[2][:2] if isinstance(profile, bytes) else b""
        return _coded_gamut(*codes) if len(codes) == 2 and codes[1] in _H273_HDR_CURVES else None
    if image.format == "HEIF":  # a gain map has codes of its own
        own = image.info.get("nclx_profile")
        return own and _coded_gamut(own["color_primaries"], own["transfer_characteristics"])
    if image.format == "AVIF":
        return _coded_gamut(*colour_codes(data))
    # Cameras set to Adobe RGB say so with the "R03" of DCF; the search spares all other photos the parsing.
    if image.format != "JPEG" or b"R03\0" not in image.info.get("exif", b""):
        return None
    try:
        exif = image.getexif()
        uncalibrated = exif.get_ifd(IFD.Exif).get(Base.ColorSpace) == _UNCALIBRATED
        return _ADOBE_RGB if uncalibrated and exif.get_ifd(IFD.Interop).get(Interop.InteropIndex) == "R03" else None
    except Exception:  # damaged EXIF costs a photo its gamut, not its pixels
        return None


def _from_gamut(image: Image.Image, gamut: Gamut) -> Image.Image:
    """Convert an RGB picture to sRGB, clipping the colours that lie outside it."""
    curve, to_xyz = gamut.curve(np.linspace(0, 1, 256)), _to_xyz(gamut.primaries)
    to_srgb = np.linalg.solve(_to_xyz(_SRGB), to_xyz)
    pixels = np.array(image)
    if gamut.curve in _H273_HDR_CURVES.values():
        light = curve.astype(np.float32)[pixels]
        if gamut.curve is _hlg_curve:  # as on the reference display of 1,000 nits, whose gamma is 1.2
            light *= (light @ to_xyz[1].astype(np.float32))[..., None] ** 0.2 * (1000 / _WHITE_NITS)
        _tone_map(light := light @ to_srgb.astype(np.float32).T)
        return Image.fromarray(_srgb_of_light()[(light.clip(0, 1) * _WHITE).astype(np.uint16)])
    curve = np.rint(curve * _WHITE).astype(np.uint16)
    for band in np.array_split(pixels, min(len(pixels), 1 + pixels.size // _BAND_SAMPLES)):
        indices: Any = cv2.transform(cv2.LUT(band, curve), to_srgb)
        _srgb_of_light().take(indices, out=band, mode="clip")
    return Image.fromarray(pixels)


@cache
def _srgb_of_light() -> np.ndarray:
    shown = _WHITE * _srgb_curve(np.linspace(0, 1, 256))
    return np.searchsorted((shown[1:] + shown[:-1]) / 2, np.arange(_WHITE + 1)).astype(np.uint8)


def _tone_map(light: np.ndarray) -> None:
    """Bring the brightest pixel down to white by Reinhard's curve, in place. Hues, shadows and mid-tones stay."""
    brightest = np.maximum(np.maximum(light[..., 0], light[..., 1]), np.maximum(light[..., 2], _KNEE))
    above = (brightest - _KNEE) / (1 - _KNEE)
    squeezed = above * (1 + above / max(1, above.max()) ** 2) / (1 + above)
    light *= ((_KNEE + (1 - _KNEE) * squeezed) / brightest)[..., None]


def _to_xyz(primaries: Primaries) -> np.ndarray:
    *columns, white = (np.array([x, y, 1 - x - y]) / y for x, y in (*primaries, _D65))
    unscaled = np.column_stack(columns)
    return unscaled * np.linalg.solve(unscaled, white)


def eight_bit(samples: np.ndarray) -> Image.Image:
    """Show grey or RGB samples of any numeric type, perhaps with alpha. The result's `info` has their `LEVELS`."""
    if samples.dtype == np.uint8:
        return Image.fromarray(samples)
    with np.errstate(invalid="ignore", over="ignore"):
        values = np.atleast_3d(samples.astype(np.float32, order="C"))
    is_sensor = samples.dtype.kind == "u" and samples.dtype.itemsize == 2
    if samples.dtype.kind == "f" and not (known := np.abs(values) < _NO_DATA).all():
        values[~known] = values[known].min() if known.any() else 0
    colours, alpha = np.split(values, [1 if values.shape[2] < 3 else 3], axis=2)
    is_widened = is_sensor and not (samples % 257).any()  # from 8 bits, so the whole scale is meant
    black, white = levels = (0, 65535) if is_widened else _levels(colours, is_sensor)
    colours -= black
    colours *= 255 / (white - black)
    if alpha.size:
        alpha *= 255 / _full_scale(float(alpha.max()), is_sensor)
    np.rint(np.clip(values, 0, 255, out=values), out=values)
    image = Image.fromarray(values.astype(np.uint8).reshape(samples.shape))
    image.info[LEVELS] = levels
    return image


def _levels(colours: np.ndarray, is_sensor: bool) -> Levels:
    """Files do not say how much of their range is in use: a thermal camera fills a sliver, far from zero."""
    steady = cv2.medianBlur(colours, 3)  # without dead and hot pixels
    low, high = float(steady.min()), float(steady.max())
    if low == high:
        low, high = float(colours.min()), float(colours.max())
    white = _full_scale(high, is_sensor)
    is_off_scale = high - low < MIN_SPAN * white or low < -MIN_SPAN * high
    return (low, high) if is_off_scale and low < high else (0, white)


def _full_scale(brightest: float, is_sensor: bool) -> float:
    if is_sensor:
        return next(white for white in _SENSOR_WHITES if brightest <= white)
    # Filters overshoot: samples that reach 1.02 are still on the scale of 1.
    return next((white for white in (1, *_SENSOR_WHITES) if brightest <= 1.1 * white), brightest)


def resizable(image: Image.Image) -> Image.Image:
    """The picture in a mode whose pixels can be averaged: L, LA, RGB, RGBA, CMYK or LAB."""
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        return _deep_grey_as_bytes(image)
    if image.mode in ("LA", "RGBA", "CMYK", "LAB"):
        return image
    grey = image.mode in ("1", "L", "La")
    if image.has_transparency_data:
        return image.convert("LA" if grey else "RGBA")
    return image if image.mode in ("L", "RGB") else image.convert("L" if grey else "RGB")


def _deep_grey_as_bytes(image: Image.Image) -> Image.Image:
    tags = getattr(image, "tag_v2", {})
    samples = np.asarray(image)
    grey = eight_bit(samples)
    # Pillow honours TIFF's "white is zero" only up to 8 bits.
    if tags.get(Base.PhotometricInterpretation) == 0:
        grey = grey.point(range(255, -1, -1))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(samples != image.info["transparency"]))
    return grey


def as_srgb(image: Image.Image, profile: object) -> Image.Image:
    """Convert a `resizable` picture to RGB by its ICC profile or `Gamut`, on a backdrop where it is transparent."""
    alpha = None
    if image.mode in ("LA", "RGBA"):
        image, alpha = image.convert(image.mode[:-1]), image.getchannel("A")
    transform = _transform_to_srgb(profile, image.mode) if isinstance(profile, bytes) and profile else None
    if isinstance(transform, Gamut):
        profile = transform
    elif transform is not None:
        image = transform.apply(image)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    if isinstance(profile, Gamut):
        image = _from_gamut(image, profile)
    if alpha is None:
        return image
    return Image.composite(image, Image.new("RGB", image.size, (_backdrop(image, alpha),) * 3), alpha)


def _backdrop(image: Image.Image, alpha: Image.Image) -> int:
    """White, unless the picture's outline would be lost against it; then the first grey that shows it."""
    outline, grey = _edges(alpha), image.convert("L")
    if not outline.any():
        return _BACKDROPS[0]
    hidden = []
    for level in _BACKDROPS:
        shown = _edges(Image.composite(grey, Image.new("L", image.size, level), alpha))
        hidden.append(max(outline[shown < outline // 4].sum() / outline.sum(), _MAX_HIDDEN_OUTLINE))
        if hidden[-1] == _MAX_HIDDEN_OUTLINE:
            break
    return _BACKDROPS[np.argmin(hidden)]


def _edges(plane: Image.Image) -> np.ndarray:
    return cv2.morphologyEx(np.asarray(plane), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))


@lru_cache(maxsize=16)
def _transform_to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | Gamut | None:
    """None for sRGB itself, and for a profile that is damaged or meant for another mode, which viewers ignore."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if (source.profile.profile_description or "").strip() in ("sRGB IEC61966-2.1", "sRGB", "sRGB built-in", "c2"):
            return None
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None
    return _same_gamut(transform) or transform if mode == "RGB" and source.profile.is_matrix_shaper else transform


def _same_gamut(transform: ImageCms.ImageCmsTransform) -> Gamut | None:
    """The gamut of cameras that a profile stands for, if any. Converting from that is three times as fast."""
    levels = np.arange(0, 256, 17).astype(np.uint8)
    lattice = Image.fromarray(np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(1, -1, 3))
    expected = np.asarray(transform.apply(lattice), int)
    gamuts = Gamut(_H273_PRIMARIES[12]), _ADOBE_RGB
    return next((gamut for gamut in gamuts if np.abs(expected - _from_gamut(lattice, gamut)).max() <= 2), None)
