"""Photos from outside a collection, described as its own were."""

import os
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vedute.errors import UnreadablePhoto
from vedute.features.extractors import extract_all
from vedute.features.local import LocalFeatures
from vedute.photos.decoding import Picture, decode
from vedute.pipeline.local_features import with_masks
from vedute.settings import Settings

PhotoInput: TypeAlias = str | os.PathLike | bytes | Image.Image | np.ndarray


@dataclass(frozen=True)
class Outsider:
    picture: Picture
    features: LocalFeatures

    @classmethod
    def describe(cls, photo: PhotoInput, settings: Settings) -> "Outsider":
        try:
            picture = decode(photo, max_side=settings.max_side)
        except UnreadablePhoto as error:
            name = photo if isinstance(photo, str | os.PathLike) else "the photo"
            raise UnreadablePhoto(f"cannot read {name}: {error}") from None
        features = extract_all(np.asarray(picture.image.convert("L")), settings)
        return cls(picture, with_masks(features, picture.image.size, settings.mask))

    def in_original(self, points: NDArray[np.floating]) -> NDArray[np.float64]:
        return rescaled(points, self.picture.image.size, (self.picture.width, self.picture.height))


def rescaled(points: NDArray[np.floating], size: tuple[int, int], new_size: tuple[int, int]) -> NDArray[np.float64]:
    """Points, shape (n, 2), in the same picture at another size. Pixel centres are whole numbers in both."""
    return (points + 0.5) * np.divide(new_size, size) - 0.5
