"""Pictures for a browser. They are encoded here from bare pixels, so no byte or metadata of an original gets out."""

import contextlib
import io

from PIL import Image

from vedute.errors import UnreadablePhoto
from vedute.photos.decoding import decode
from vedute.sources.locations import is_url
from vedute.sources.originals import read_original
from vedute.store.summary import Photo

LARGEST_SIDE = 2048


def jpeg_of(image: Image.Image) -> bytes:
    saved = io.BytesIO()
    image.save(saved, "JPEG", quality=86)
    return saved.getvalue()


def preview(photo: Photo, side: int) -> bytes | None:
    """None where the original is remote, offline, or no longer of the size that was mined."""
    if not is_url(photo.path):
        with contextlib.suppress(UnreadablePhoto):
            picture = decode(read_original(photo.path), max_side=side)
            if (picture.width, picture.height) == (photo.width, photo.height):
                return jpeg_of(picture.image)
    return None
