"""From any pixel format to the 8-bit sRGB that a viewer shows."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms
from PIL.ExifTags import Base


def as_bytes(values: np.ndarray, white: float | None = None) -> np.ndarray:
    """Scale samples of any numeric type to uint8, with `white` at 255.

    By default white is 65,535 for uint16. Other types have no agreed range: white is the first of 1, 255 and
    65,535 that fits the samples, or else the largest sample.
    """
    if values.dtype == np.uint8:
        return values
    if white is None and values.dtype.kind == "u" and values.dtype.itemsize == 2:
        white = 65535
    with np.errstate(invalid="ignore", over="ignore"):
        scaled = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    if white is None:
        brightest = float(scaled.max())
        # Filters overshoot: samples that reach 1.02 are still on the scale of 1.
        white = next((full for full in (1, 255, 65535) if brightest <= 1.5 * full), brightest)
    np.clip(scaled, 0, white, out=scaled)
    scaled *= 255 / white
    return np.rint(scaled, out=scaled).astype(np.uint8)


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
    grey = as_bytes(samples, 4095 if tags.get(Base.BitsPerSample) == (12,) else None)
    if "transparency" in image.info:
        grey[samples == image.info["transparency"]] = 255
    # Pillow honours TIFF's "white is zero" only up to 8 bits.
    return Image.fromarray(255 - grey if tags.get(Base.PhotometricInterpretation) == 0 else grey)


def as_srgb(image: Image.Image, profile: object) -> Image.Image:
    """Convert a `resizable` picture to RGB through its ICC profile, on white where it is transparent."""
    alpha = None
    if image.mode in ("LA", "RGBA"):
        image, alpha = image.convert(image.mode[:-1]), image.getchannel("A")
    transform = _transform_to_srgb(profile, image.mode) if isinstance(profile, bytes) and profile else None
    if transform is not None:
        image = transform.apply(image)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    return image if alpha is None else Image.composite(image, Image.new("RGB", image.size, "white"), alpha)


@lru_cache(maxsize=16)
def _transform_to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB itself, and for a profile that is damaged or meant for another mode, which viewers ignore."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if (source.profile.profile_description or "").strip() in ("sRGB IEC61966-2.1", "sRGB", "sRGB built-in", "c2"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None
