"""What is measured on each photo while it is decoded."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from vedute.features.extractors import EXTRACTORS, Extractor, extract
from vedute.features.packing import pack_features
from vedute.pipeline.thumbnails import measure_thumbnail
from vedute.settings import Settings
from vedute.store.channels import THUMBNAILS
from vedute.store.shards import Arrays


class Channel(NamedTuple):
    name: str
    measure: Callable[[Image.Image], Arrays]  # from the upright, reduced picture; it must pickle, to reach a cluster


def usual_channels(settings: Settings) -> list[Channel]:
    local = (Channel(kind, partial(_local, EXTRACTORS[kind], settings.max_features)) for kind in settings.features)
    return [Channel(THUMBNAILS, measure_thumbnail), *local]


def _local(extractor: Extractor, max_features: int, image: Image.Image) -> Arrays:
    return pack_features(extract(extractor, np.asarray(image.convert("L")), max_features), image.size)
