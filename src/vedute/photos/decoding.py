"""From a file, a PIL image or an array to upright sRGB pixels of bounded size.

OpenCV does the shrinking, about two to four times as fast as Pillow, conversions included.
"""

import math
import os
import stat
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import Base

from vedute.errors import UnreadablePhoto
from vedute.photos import png
from vedute.photos.colour import LEVELS, MIN_SPAN, Levels, as_srgb, eight_bit, named_gamut, resizable
from vedute.photos.formats import baseline_jpeg_size, sniff, turns_its_picture
from vedute.photos.heic import decode_tiles, read_heic
from vedute.photos.jpeg_xl import JpegXl
from vedute.photos.memory_budget import DECODING
from vedute.photos.opening import holds_sensor_data, open_header, raw_preview
from vedute.photos.planes import Coding, Plane, Skimmed, as_rgb

_BLUR = 0.44  # of the result, in its own pixels: this leaves it as sharp as Pillow's bicubic filter does
_LEFT_TO_FILTER = 1.5  # averaging whole blocks of pixels all the way would leave jagged edges

MAX_FILE_BYTES = 2 * 2**30
MAX_PIXELS = 500_000_000  # held in memory at once; a baseline JPEG is decoded at down to 1/64 of its pixels

_BYTES_PER_PIXEL = 12  # Pillow's four, the codec's own buffer and one converted copy
_DEEP_BYTES_PER_PIXEL = 36  # two copies as floats, too
_RAW_EXPANSION = 8  # of a RAW file's bytes, when its sensor data has to be developed
_MIN_SURVIVING_SHARE = 0.1
_MIN_PIXELS_FOR_BANDS = 16_000_000
_PIXELS_TO_SKIM = range(4_000_000, 260_000_000)  # fewer gain too little, and more need the memory budget

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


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


@dataclass(frozen=True)
class Picture:
    """A photo as a viewer shows it."""

    image: Image.Image  # sRGB, upright, reduced, with no metadata
    width: int  # of the upright original
    height: int
    lossless: bool
    raw: bool
    alpha: Image.Image | None = None  # its opacity, if it has any transparency; `image` is on a backdrop
    levels: Levels | None = None  # of a file with more than 8 bits a sample


def decode(photo: bytes | Skimmed | str | os.PathLike | Image.Image | np.ndarray, *, max_side: int) -> Picture:
    """Decode a photo, reduced so that its longer side is at most `max_side`. Threads may call this at once.

    An array has shape (height, width) or (height, width, channels), with grey, RGB or RGBA samples.
    Raises `UnreadablePhoto` for every failure.
    """
    try:
        if isinstance(photo, np.ndarray):
            photo = _image_of_array(photo)
        if isinstance(photo, Image.Image):
            return _decode_image(photo, max_side)
        if isinstance(photo, Skimmed):
            return _decode_skimmed(photo, max_side)
        return _decode_file(photo if isinstance(photo, bytes) else read_file(photo), max_side)
    except UnreadablePhoto:
        raise
    except MemoryError:
        raise UnreadablePhoto("there is not enough memory to decode it") from None
    except Image.DecompressionBombError:
        raise UnreadablePhoto("it has more pixels than Pillow allows in this format") from None
    except Exception as error:  # codecs raise nearly every built-in exception on damaged input
        detail = " ".join(str(error).split()) or type(error).__name__
        raise UnreadablePhoto(f"damaged or of an unsupported kind ({detail})") from error


def read_file(path: str | os.PathLike, *, max_bytes: int = MAX_FILE_BYTES) -> bytes:
    """A photo's bytes. Raises `UnreadablePhoto` for a file that is missing, too large, or a pipe or device."""
    try:
        path = Path(path)
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UnreadablePhoto("it is a folder" if stat.S_ISDIR(status.st_mode) else "not a regular file")
        if status.st_size > max_bytes:
            raise UnreadablePhoto(f"the file is larger than the limit of {max_bytes // 2**20:,} MiB")
        return path.read_bytes()
    except OSError as error:
        raise UnreadablePhoto(error.strerror or str(error)) from error


def _image_of_array(array: np.ndarray) -> Image.Image:
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels > 4 or array.size == 0 or array.dtype.kind not in "buif":
        raise UnreadablePhoto(
            f"expected numbers of shape (height, width) or (height, width, 1 to 4), not {array.dtype} {array.shape}"
        )
    return eight_bit(array.reshape(array.shape[:2]) if channels == 1 else array)


def _decode_image(image: Image.Image, max_side: int) -> Picture:
    image.load()
    reduced = _reduced(image, fitted(image.size, max_side))
    return _upright(reduced, image.size, _orientation(image), lossless=image.format in (None, "PNG", "BMP", "TIFF"))


def _decode_file(data: bytes, max_side: int) -> Picture:
    kind = sniff(data)
    if kind is None:
        raise UnreadablePhoto("not a picture in a supported format" if data else "the file is empty")
    if kind == "RAW" or (kind == "TIFF" and holds_sensor_data(data)):
        with DECODING.borrow(_RAW_EXPANSION * len(data)):
            preview = raw_preview(data, max_side)
        reduced, _ = _load_reduced(preview.image, max_side)
        return _upright(reduced, preview.full_size, preview.orientation, lossless=False, raw=True)
    if skimmed := skim_jpeg(data, max_side):
        return _decode_skimmed(skimmed, max_side)
    image = open_header(data, kind)
    if isinstance(image, JpegXl) and image.holds_jpeg:  # which can be decoded at a fraction of its size
        with _room_for(image.size, _BYTES_PER_PIXEL):
            data = image.jpeg()
        return _decode_file(data, max_side)
    block = int(max(image.size) / max_side / _LEFT_TO_FILTER)
    if block > 1 and image.width * image.height >= _MIN_PIXELS_FOR_BANDS and png.has_plain_rows(image, data):
        with _room_for(image.size, _BYTES_PER_PIXEL / block**2):
            small = png.reduced_in_bands(image, data, block)
        reduced = _reduced(small, fitted(image.size, max_side), (image.width / block, image.height / block))
        return _upright(reduced, image.size, _orientation(small), lossless=True)
    if kind == "HEIF" and (picture := _decode_heic(image, data, max_side)):
        return picture
    reduced, size = _load_reduced(image, max_side, data)
    if kind == "HEIF":
        orientation = 1 if turns_its_picture(data) else image.info.get("original_orientation") or 1
    else:
        orientation = 1 if kind in ("TIFF", "JPEG XL") else _orientation(image)  # these are turned as they load
    return _upright(reduced, size, orientation, lossless=_is_lossless(image, data))


def skim_jpeg(data: bytes, max_side: int) -> Skimmed | None:
    """The costly part of decoding a camera's JPEG, which runs no codec that could crash. None for any other file."""
    width, height = baseline_jpeg_size(data)
    if (scale := max(width, height) // max_side) < 4 or width * height not in _PIXELS_TO_SKIM:
        return None
    from vedute.photos.jpeg_skimming import skim  # small photos need not wait for Numba

    return skim(data, 4 if scale < 8 else 8)


def _decode_skimmed(jpeg: Skimmed, max_side: int) -> Picture:
    header = open_header(jpeg.header, "JPEG")
    reduced = _reduced_planes(jpeg.planes, Coding(), header.size, max_side, header, jpeg.header)
    return _upright(reduced, header.size, _orientation(header), lossless=False)


def _decode_heic(header: Image.Image, data: bytes, max_side: int) -> Picture | None:
    """None for a file that is left to libheif, which has read the `header`."""
    heic = read_heic(data) if header.mode == "RGB" else None
    if heic is None or header.size != (heic.size[::-1] if (heic.orientation or 1) >= 5 else heic.size):
        return None
    with _room_for(heic.size, _BYTES_PER_PIXEL):
        if (decoded := decode_tiles(heic, int(max(heic.size) / max_side / _LEFT_TO_FILTER))) is None:
            return None
        reduced = _reduced_planes(*decoded, heic.size, max_side, header, data)
    return _upright(reduced, heic.size, heic.orientation or header.info["original_orientation"] or 1, lossless=False)


def _reduced_planes(
    planes: list[Plane], coding: Coding, original: tuple[int, int], max_side: int, header: Image.Image, data: bytes
) -> Picture:
    size, resized = fitted(original, max_side), []
    for samples, across, down in planes:
        width, height = original[0] / across, original[1] / down
        plane = Image.fromarray(samples[: math.ceil(height), : math.ceil(width)])
        resized.append(shrunk_pixels(plane, size, (width, height)))
    image = Image.fromarray(as_rgb(resized, coding) if len(planes) > 1 else resized[0])
    return _reduced(image, size, profile=named_gamut(header, data) or header.info.get("icc_profile"))


def _room_for(size: tuple[int, int], bytes_per_pixel: float) -> AbstractContextManager[None]:
    width, height = size
    if width * height > MAX_PIXELS:
        raise UnreadablePhoto(f"{width} x {height} pixels is above the limit of {MAX_PIXELS // 10**6} megapixels")
    return DECODING.borrow(int(bytes_per_pixel * width * height))


def _load_reduced(image: Image.Image, max_side: int, data: bytes = b"") -> tuple[Picture, tuple[int, int]]:
    """Decode an opened file within the memory budget; returns the reduced pixels and the size before reduction.

    `data` is the file itself, unless the picture is a preview within it.
    """
    size, is_deep = image.size, bool(data) and _has_deep_colour(image, data)
    # A HEIF file's draft is its embedded preview, which an edit may have left stale.
    draft = image.draft(None, fitted(size, max_side)) if max(size) > max_side and image.format == "JPEG" else None
    # libjpeg holds every coefficient of a progressive file, whatever size it is asked for.
    held = size if image.info.get("progressive") else image.size
    is_costly = is_deep or image.mode[0] in "IF" or isinstance(image, JpegXl)
    with _room_for(held, _DEEP_BYTES_PER_PIXEL if is_costly else _BYTES_PER_PIXEL):
        image.load()
        if draft is None:
            size = image.size  # formats that turn themselves may have swapped their sides
        whole = _with_low_bits(image, data) if is_deep else image
        gamut = named_gamut(image, data) if data else None
        reduced = _reduced(whole, fitted(size, max_side), draft[1][2:] if draft else None, gamut)
        image.im = Image.new(image.mode, (0, 0)).im  # free the pixels before their share is returned
    if getattr(image, "damaged", False) and _surviving_share(reduced.image) < _MIN_SURVIVING_SHARE:
        raise UnreadablePhoto("the JPEG is cut short or damaged, and almost none of the picture is left")
    return reduced, size


def _has_deep_colour(image: Image.Image, data: bytes) -> bool:
    if image.mode not in ("RGB", "RGBA"):
        return False
    return data[24] == 16 if image.format == "PNG" else 16 in getattr(image, "tag_v2", {}).get(Base.BitsPerSample, ())


def _with_low_bits(image: Image.Image, data: bytes) -> Image.Image:
    """Pillow keeps the high byte of 16-bit colour, which holds next to nothing of a 10-bit or 12-bit picture."""
    ranges = np.array(image.getextrema())[:3]
    if np.ptp(ranges) > 256 * MIN_SPAN:
        return image
    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None or samples.shape[1::-1] != image.size:
        return image
    whole = eight_bit(samples[..., [2, 1, 0, 3][: len(image.mode)]])
    whole.info["icc_profile"] = image.info.get("icc_profile")
    return whole


def _reduced(
    image: Image.Image, size: tuple[int, int], extent: tuple[float, float] | None = None, profile: object = None
) -> Picture:
    """Resize first and convert colours after, when there are few pixels left."""
    whole = resizable(image)
    small = shrunk(whole, size, extent)
    shown = as_srgb(small, profile or image.info.get("icc_profile"))
    if shown is image:
        shown = image.copy()  # a plain image, which holds on to neither the file nor its tags
    alpha = small.getchannel("A") if small.mode in ("LA", "RGBA") else None
    if alpha and alpha.getextrema() == (255, 255):
        alpha = None
    return Picture(shown, *size, lossless=False, raw=False, alpha=alpha, levels=whole.info.get(LEVELS))


def _surviving_share(image: Image.Image) -> float:
    """The share of rows that are not the flat filling which stands in for lost data."""
    grey = np.asarray(image.convert("L"))
    return float(np.mean(np.ptp(grey, axis=1) > 0))


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(Base.Orientation, 1))
    except Exception:  # damaged EXIF costs a photo its orientation, not its pixels
        return 1


def _is_lossless(image: Image.Image, data: bytes) -> bool:
    if image.format == "WEBP":
        # The pixels' chunk follows the header and, at most, a colour profile.
        return b"VP8L" in data[: 64 + len(image.info.get("icc_profile") or b"")]
    if image.format == "TIFF":
        return image.info.get("compression") not in ("jpeg", "tiff_jpeg", "webp")
    return image.format in ("PNG", "BMP")


def _upright(
    reduced: Picture, size: tuple[int, int], orientation: int, *, lossless: bool, raw: bool = False
) -> Picture:
    image, alpha = reduced.image, reduced.alpha
    if orientation in _TURNS:
        image, alpha = image.transpose(_TURNS[orientation]), alpha and alpha.transpose(_TURNS[orientation])
    image.info = {}
    width, height = size[::-1] if 5 <= orientation <= 8 else size
    return Picture(image, width, height, lossless, raw, alpha, reduced.levels)
