"""Pictures that hold a shape, or the labels of its parts."""

from PIL import Image

from vedute.errors import UnreadablePhoto
from vedute.photos.formats import sniff
from vedute.photos.opening import open_header

_MAX_PIXELS = 50_000_000


def decode_mask(data: bytes) -> Image.Image:
    """The picture as stored: decoding it as a photo would flatten its transparency and its 16-bit values."""
    kind = sniff(data)
    if kind is None or kind == "RAW":
        raise UnreadablePhoto("not a mask in a supported format, or a polygon named .json, .geojson, .csv or .txt")
    try:
        picture = open_header(data, kind)
        if picture.width * picture.height <= _MAX_PIXELS:
            picture.load()
    except Exception as error:  # codecs raise nearly every built-in exception on damaged input
        raise UnreadablePhoto(f"damaged or of an unsupported kind ({error})") from error
    if picture.width * picture.height > _MAX_PIXELS:
        raise UnreadablePhoto(f"a mask can have at most {_MAX_PIXELS // 10**6} megapixels; reduce it first")
    if getattr(picture, "damaged", False):
        raise UnreadablePhoto("the JPEG is cut short or damaged")
    return picture
