"""Camera RAW files, seen through the preview that the camera put in them."""

import io
from dataclasses import dataclass

from PIL import Image
from PIL.ExifTags import Base

from vedute.errors import MissingExtra, UnreadablePhoto
from vedute.photos.opening import open_header, tiff_directory

_SENSOR_DATA = (32803, 34892)  # TIFF's photometric interpretations "colour filter array" and "linear raw"
_VENDOR_COMPRESSIONS = (32767, 34713, 65535)  # Sony, Nikon, Pentax
_EXIF_ORIENTATION_OF_FLIP = {0: 1, 1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7}
# Below this a preview is a mere thumbnail, and developing the sensor data is worth its second or so.
_SMALLEST_USEFUL_PREVIEW = 640


@dataclass(frozen=True)
class RawPreview:
    image: Image.Image  # not yet turned upright
    full_size: tuple[int, int]  # of the photo that it previews, likewise
    orientation: int  # as in EXIF


def holds_sensor_data(tiff: bytes) -> bool:
    """Whether a TIFF file is really a camera RAW, of which Pillow would show only the thumbnail."""
    tags = tiff_directory(tiff)
    thumbnail_comes_first = Base.SubIFDs in tags and tags.get(Base.NewSubfileType) == 1
    return (
        Base.DNGVersion in tags
        or tags.get(Base.PhotometricInterpretation) in _SENSOR_DATA
        or tags.get(Base.Compression) in _VENDOR_COMPRESSIONS
        or (Base.Make in tags and (thumbnail_comes_first or Base.DNGPrivateData in tags))
    )


def raw_preview(data: bytes, max_side: int) -> RawPreview:
    """The largest embedded preview or, where there is none of a useful size, a quick development."""
    try:
        import rawpy
    except ImportError:
        raise UnreadablePhoto(str(MissingExtra("camera RAW", "raw"))) from None

    with rawpy.imread(io.BytesIO(data)) as raw:
        width, height, flip = raw.sizes.width, raw.sizes.height, raw.sizes.flip
        image: Image.Image | None
        try:
            thumb = raw.extract_thumb()
            image = open_header(thumb.data, "JPEG") if isinstance(thumb.data, bytes) else Image.fromarray(thumb.data)
        except (rawpy.LibRawError, SyntaxError):
            image = None
        if image is None or max(image.size) < min(max_side, _SMALLEST_USEFUL_PREVIEW):
            half_size = max(width, height) >= 2 * max_side
            image = Image.fromarray(raw.postprocess(half_size=half_size, use_camera_wb=True, user_flip=0))
    return RawPreview(image, _full_size(image.size, (width, height)), _EXIF_ORIENTATION_OF_FLIP.get(flip, 1))


def _full_size(preview: tuple[int, int], sensor: tuple[int, int]) -> tuple[int, int]:
    """The sensor's size, or the part of it that a preview cropped to another shape, say 16:9, shows."""
    least, most = sorted((sensor[0] / preview[0], sensor[1] / preview[1]))
    if least <= 1:
        return preview
    return sensor if most < 1.005 * least else (round(preview[0] * least), round(preview[1] * least))
