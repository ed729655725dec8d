"""The channel that every collection has: a thumbnail, and what is measured on it."""

import hashlib
import io
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vedute.features.picture_statistics import colour_layout
from vedute.ids import ContentId
from vedute.matching.fingerprints import fingerprint
from vedute.photos.decoding import fitted, shrunk_pixels
from vedute.store.channels import ChannelReader
from vedute.store.shards import Arrays

_SIDE = 320


def measure_thumbnail(image: Image.Image) -> Arrays:
    pixels = shrunk_pixels(image, fitted(image.size, _SIDE))
    return {
        "jpeg": _encoded(pixels),
        "appearance": colour_layout(pixels),
        "fingerprint": fingerprint(pixels),
        "digest": np.frombuffer(hashlib.sha256(np.ascontiguousarray(pixels).data).digest()[:8], np.uint8),
    }


def thumbnail_jpeg(image: Image.Image) -> NDArray[np.uint8]:
    """The thumbnail alone, for a query. The fingerprint would wake BLAS's threads, which then spin beside ours."""
    return _encoded(shrunk_pixels(image, fitted(image.size, _SIDE)))


def _encoded(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Pillow's encoder would hold the GIL."""
    return cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 78])[1]


def grey_thumbnail(image: Image.Image) -> NDArray[np.uint8]:
    """What `thumbnail_pixels` would give in grey, had the picture been stored."""
    return cv2.imdecode(thumbnail_jpeg(image), cv2.IMREAD_GRAYSCALE)  # type: ignore[return-value]


def thumbnail_pixels(reader: ChannelReader, content: ContentId, *, as_grey: bool = False) -> NDArray[np.uint8]:
    """As an array, which OpenCV gives sooner than Pillow does."""
    pixels: Any = cv2.imdecode(reader.field(content, "jpeg"), cv2.IMREAD_GRAYSCALE if as_grey else cv2.IMREAD_COLOR)
    if pixels is None:
        raise reader.shards.damage(reader.places[content][0])
    return pixels if as_grey else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def thumbnail(reader: ChannelReader, content: ContentId) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(reader.field(content, "jpeg").tobytes()), formats=["JPEG"])
        image.load()
    except OSError as error:
        raise reader.shards.damage(reader.places[content][0]) from error
    return image
