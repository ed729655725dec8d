"""The channel that every collection has: a thumbnail, and what is measured on it."""

import io

import numpy as np
from PIL import Image

from vedute.features.look import measure_look
from vedute.matching.copies import fingerprint
from vedute.photos.resizing import fitted, shrunk
from vedute.store.channels import ChannelReader
from vedute.store.shards import Arrays

_SIDE = 320


def measure_thumbnail(image: Image.Image) -> Arrays:
    image = shrunk(image, fitted(image.size, _SIDE))
    saved = io.BytesIO()
    image.save(saved, "JPEG", quality=78)
    look = measure_look(image)
    return {
        "jpeg": np.frombuffer(saved.getvalue(), np.uint8),
        "quality": np.array([look.quality], np.float32),
        "appearance": look.appearance,
        "fingerprint": fingerprint(image),
    }


def thumbnail(reader: ChannelReader, content: int) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(reader.field(content, "jpeg").tobytes()), formats=["JPEG"])
        image.load()
    except OSError as error:
        raise reader.shards.damage(reader.places[content][0]) from error
    return image
