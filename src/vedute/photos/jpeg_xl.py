"""JPEG XL. Its decoder reads nothing short of the whole picture, so the size and the metadata are read here."""

import io
from importlib import import_module
from typing import Any

from PIL import Image, ImageFile

from vedute.errors import MissingExtra, UnreadablePhoto
from vedute.photos.formats import boxes

_MAX_BOX_BYTES = 32 * 2**20
_ASPECT_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))


class JpegXl(ImageFile.ImageFile):
    """Until it is loaded, its size is that before any turn, and it has no colour profile."""

    format = "JXL"

    def __init__(self, stream: io.BytesIO) -> None:
        self._data = stream.getvalue()
        super().__init__(stream)

    def _open(self) -> None:
        found: dict[bytes, Any] = {}
        is_bare = self._data.startswith(b"\xff\x0a")  # a codestream in no container
        for name, content in [(b"jxlc", memoryview(self._data))] if is_bare else boxes(self._data):
            if name == b"brob":  # another box, compressed
                name = bytes(content[:4])
                content = _inflated(content[4:]) if name in (b"Exif", b"xml ") else content[:0]
            found.setdefault(name, content)
        self._size, self.may_be_animated = _headers(found.get(b"jxlc") or found[b"jxlp"][4:])
        self._mode = "RGB"
        self.holds_jpeg = b"jbrd" in found
        if exif := found.get(b"Exif"):  # it starts with an offset, which Pillow's encoder leaves out
            self.info["exif"] = bytes(exif if exif[:2] in (b"II", b"MM") else exif[4 + int.from_bytes(exif[:4]) :])
        self.info["xmp"] = bytes(found.get(b"xml ", b""))

    def jpeg(self) -> bytes:
        """The file that it was made from, if it `holds_jpeg`."""
        return _library("pillow_jxl").Decoder(num_threads=0)(self._data)[2]

    def load(self) -> "Image.core.PixelAccess | None":
        if self._im is None:
            is_jpeg, facts, data, self.info["icc_profile"], _ = _library("pillow_jxl").Decoder(num_threads=0)(
                self._data
            )
            mode, size = facts.mode.replace("F;16", "F"), (facts.width, facts.height)
            pixels = Image.open(io.BytesIO(data)).copy() if is_jpeg else Image.frombytes(mode, size, data)
            self.im, self._mode, self._size = pixels.im, pixels.mode, pixels.size
        return Image.Image.load(self)


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise UnreadablePhoto(str(MissingExtra("JPEG XL", "jxl"))) from None


def _inflated(content: memoryview) -> memoryview:
    brotli = _library("brotli")
    try:
        return memoryview(brotli.Decompressor().process(bytes(content), output_buffer_limit=_MAX_BOX_BYTES))
    except brotli.error:  # damaged metadata does not cost a photo its pixels
        return content[:0]


def _headers(codestream: memoryview) -> tuple[tuple[int, int], bool]:
    """The size, and whether it may be animated, from the headers of ISO/IEC 18181-1. They come lowest bit first."""
    bits = int.from_bytes(codestream[2:14], "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 2**count)
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if is_small else take((9, 13, 18, 30)[take(2)]) + 1

    is_small = take(1)
    height, ratio = side(), take(3)
    across, down = _ASPECT_RATIOS[ratio - 1]
    width = height * across // down if ratio else side()
    has_extra_fields = not take(1) and take(1)
    # After the orientation come three flags. An intrinsic size or a preview would hide the one for an animation.
    return (width, height), bool(has_extra_fields and take(6) >> 3)
