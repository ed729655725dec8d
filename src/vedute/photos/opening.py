"""Reading a picture's header with the one Pillow plugin that its content calls for.

`Image.open` is avoided: its pixel limit can only be raised for the whole process, and HEIF would have to be
registered for the whole process too.
"""

import io
from importlib import import_module

from PIL import Image, ImageFile, JpegImagePlugin, TiffImagePlugin

from vedute.photos.formats import Format

_PLUGINS = {
    "PNG": ("PIL.PngImagePlugin", "PngImageFile"),
    "WebP": ("PIL.WebPImagePlugin", "WebPImageFile"),
    "HEIF": ("pillow_heif", "HeifImageFile"),
    "AVIF": ("PIL.AvifImagePlugin", "AvifImageFile"),
    "JPEG 2000": ("PIL.Jpeg2KImagePlugin", "Jpeg2KImageFile"),
    "GIF": ("PIL.GifImagePlugin", "GifImageFile"),
    "BMP": ("PIL.BmpImagePlugin", "BmpImageFile"),
}


class ForgivingJpeg(JpegImagePlugin.JpegImageFile):
    """A JPEG that yields what a viewer would show of it when its tail is missing or its data has a glitch."""

    damaged = False

    def load_read(self, read_bytes: int) -> bytes:
        chunk = super().load_read(read_bytes)
        if chunk or self.damaged:
            return chunk
        self.damaged = True
        return b"\xff\xd9"  # an end marker makes libjpeg fill the rest with grey

    def load(self) -> "Image.core.PixelAccess | None":
        try:
            return super().load()
        except OSError:
            self.damaged = True
            self.tile = []
            return super().load()


class _LargeTiff(TiffImagePlugin.TiffImageFile):
    def load_prepare(self) -> None:
        # Pillow applies its process-wide pixel limit here unless the memory is already there.
        if self._im is None:
            self.im = Image.new(self.mode, self._tile_size).im
        super().load_prepare()


def open_header(data: bytes, kind: Format) -> ImageFile.ImageFile:
    """Open a file of any format but RAW, without decoding its pixels. Of several frames, the main one is chosen."""
    stream = io.BytesIO(data)
    if kind == "JPEG":
        return ForgivingJpeg(stream)
    if kind == "TIFF":
        return _LargeTiff(stream)
    module, name = _PLUGINS[kind]
    return getattr(import_module(module), name)(stream)


def tiff_directory(data: bytes) -> Image.Exif:
    """The first directory of a TIFF structure, whether or not Pillow can decode the pixels that it describes."""
    directory = Image.Exif()
    if data[2:4] == b"+\0":
        directory.bigtiff = True
        directory.endian = "<"
        directory.load_from_fp(io.BytesIO(data), int.from_bytes(data[8:16], "little"))
    else:
        directory.load(data)
    return directory
