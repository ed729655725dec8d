"""What a query starts from: a photo from outside or one of the collection's own, whole or a box within it.

A photo from outside is described as the collection's own were.
"""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vedute.errors import UnreadablePhoto, UsageError, VeduteError
from vedute.features.deep import patch_tokens
from vedute.features.local import LocalFeatures
from vedute.features.masks import GRID, cells
from vedute.features.tiles import Tiling, as_grey, features_of, tiling_of
from vedute.ids import ContentId, Node
from vedute.matching.plainness import Grey
from vedute.matching.second_look import AREA, TILED_AREA, CloserPhoto
from vedute.matching.verification import DescribedPhoto
from vedute.photos.decoding import Picture, decode, read_file
from vedute.queries.search.results import Box
from vedute.queries.snapshot import Snapshot
from vedute.settings import Settings
from vedute.sources.originals import content_of, read_original
from vedute.store.features import FIELDS, FeatureReader, ignored_by, pack_features, unpack_features, with_masks
from vedute.store.thumbnails import grey_thumbnail

PhotoInput: TypeAlias = str | os.PathLike | bytes | Image.Image | np.ndarray

_MIN_TILED_ZOOM = 2  # of the original over the picture that was described

_MAX_ZOOM = 2  # into a box; the collection's photos were described too coarsely to share finer detail


@dataclass(frozen=True)
class QueryImage:
    picture: Picture
    described: DescribedPhoto
    source: bytes | Image.Image | np.ndarray

    @classmethod
    def describe(cls, photo: PhotoInput, settings: Settings) -> "QueryImage":
        try:
            return cls.of(read(photo), settings)
        except UnreadablePhoto as error:
            name = photo if isinstance(photo, str | os.PathLike) else "the photo"
            raise UnreadablePhoto(f"cannot read {name}: {error}") from None

    @classmethod
    def of(cls, data: bytes | Image.Image | np.ndarray, settings: Settings) -> "QueryImage":
        picture = decode(data, max_side=settings.max_side)
        tiling = tiling_of(
            picture.image, (picture.width, picture.height), lambda side: decode(data, max_side=side).image
        )
        return cls(picture, described(data, tiling, features_of(tiling, settings), settings), data)

    @property
    def features(self) -> LocalFeatures:
        return self.described.features

    def closer(self) -> CloserPhoto:
        """For a second look, which may go back to the original for more pixels."""
        image, width, height = self.picture.image, self.picture.width, self.picture.height

        def grey(area: int) -> Grey:
            side = min(max(width, height), int(max(width, height) * math.sqrt(area / (width * height))))
            larger = decode(self.source, max_side=side).image if side > max(image.size) else image
            return as_grey(larger)

        is_large = width > _MIN_TILED_ZOOM * self.described.size[0]
        enlarged = (lambda: grey(TILED_AREA)) if is_large else (lambda: None)
        return CloserPhoto(self.described, lambda: grey(AREA), lambda: patch_tokens(image), enlarged)

    def in_original(self, points: NDArray[np.floating]) -> NDArray[np.float64]:
        return rescaled(points, self.described.size, (self.picture.width, self.picture.height))


def read(photo: PhotoInput) -> bytes | Image.Image | np.ndarray:
    return read_file(photo) if isinstance(photo, str | os.PathLike) else photo


def described(source: object, tiling: Tiling, features: LocalFeatures, settings: Settings) -> DescribedPhoto:
    """With the key, the rounding and the thumbnail that a collection would give it, so that verdicts are the same."""
    image, size = tiling.image, tiling.size
    key = content_of(source if isinstance(source, bytes) else image.tobytes())
    packed = pack_features(features, size)
    stored = with_masks(unpack_features(*(packed[name] for name in FIELDS)), size, settings.mask)
    picture = cache(lambda: grey_thumbnail(image))
    return DescribedPhoto(key, stored, size, picture, ignored_by(settings.mask))


def rescaled(points: NDArray[np.floating], size: tuple[int, int], new_size: tuple[int, int]) -> NDArray[np.float64]:
    """Points, shape (n, 2), in the same picture at another size. Pixel centres are whole numbers in both."""
    return (points + 0.5) * np.divide(new_size, size) - 0.5


@dataclass(frozen=True)
class Query:
    photo: DescribedPhoto
    original: tuple[int, int]
    node: Node | None = None  # for a photo of the collection
    image: Image.Image | None = None  # as it was described, for any other
    subject: Image.Image | None = None  # the part of that within the box

    @property
    def features(self) -> LocalFeatures:
        return self.photo.features

    @property
    def grey(self) -> Callable[[], Grey] | None:
        return None if self.image is None else partial(as_grey, self.image)

    @property
    def size(self) -> tuple[int, int]:
        return self.photo.size


class Member(NamedTuple):
    """A query that names one of the collection's photos."""

    node: Node
    content: ContentId
    original: tuple[int, int]


@dataclass(frozen=True, eq=False)
class Borrowed:
    """A query that is a photo of another set, with what that set's collection has already worked out."""

    name: str
    path: str
    stored: Callable[[Box | None], Query] | None = None
    vector: NDArray[np.float32] | None = None


def each_photo(photos: Any, is_single: Callable[[Any], bool] = lambda query: False) -> list[Any]:
    """The photos one by one, whether given singly or in lists. `is_single` tells a list that is itself one query."""
    if is_single(photos) or isinstance(photos, PhotoInput) or not isinstance(photos, Iterable):
        return [photos]
    return [photo for item in photos for photo in each_photo(item, is_single)]


def name_of(photo: Any, place: int) -> str:
    """A query as it was given. One that has no name is called after its place in the call, from 1."""
    named = photo.name if isinstance(photo, Borrowed) else getattr(photo, "photo", photo)
    return os.fspath(named) if isinstance(named, str | os.PathLike) else f"<photo {place}>"


def read_box(box: str | Sequence[float]) -> Box:
    wrong = UsageError(f"a box is left,top,right,bottom in pixels, such as 120,80,560,400, not {box}")
    try:
        left, top, right, bottom = map(float, box.split(",") if isinstance(box, str) else box)
    except (TypeError, ValueError):
        raise wrong from None
    if not (-math.inf < left < right < math.inf and -math.inf < top < bottom < math.inf):
        raise wrong
    return left, top, right, bottom


def as_member(snapshot: Snapshot, photo: Any) -> Member | None:
    """The collection's photo that is meant by a record, or by a name or path that no file answers to."""
    is_record = hasattr(photo, "photo")
    if not is_record and (not isinstance(photo, str | os.PathLike) or os.path.lexists(photo)):
        return None
    try:
        number = snapshot.number_of(photo)
    except VeduteError:
        return None
    [known] = snapshot.photos([number])
    if not is_record and Path(photo).is_absolute() and Path(photo) != Path(known.path):
        return None  # a mistyped folder must not turn IMG_0001.jpg into another IMG_0001.jpg
    original = known.width, known.height
    return Member(snapshot.node_of(number), snapshot.content_of(number), original)


def stored_query(member: Member, features: FeatureReader, box: Box | None) -> Query:
    photo = features.photo(member.content)
    found, size = photo.features, photo.size
    if box:
        corners = _scaled(_clipped(box, member.original), member.original, size)
        x, y = found.positions.T
        outside = (x < corners[0]) | (y < corners[1]) | (x > corners[2]) | (y > corners[3])
        found = replace(found, masked=outside if found.masked is None else outside | found.masked)
        photo = _within(replace(photo, features=found), corners)
    return Query(photo, member.original, member.node)


def outside_query(photo: Any, settings: Settings, box: Box | None) -> Query:
    if isinstance(photo, Borrowed):
        return photo.stored(box) if photo.stored else outside_query(read_original(photo.path), settings, box)
    if not isinstance(photo, PhotoInput):
        what = f'"{photo.photo}" is not in the collection' if hasattr(photo, "photo") else "it is not a photo"
        raise UnreadablePhoto(what)
    photo = read(photo)
    if box is None:
        whole = QueryImage.of(photo, settings)
        image = whole.picture.image
        return Query(whole.described, (whole.picture.width, whole.picture.height), None, image, image)

    picture = decode(photo, max_side=settings.max_side)
    original = picture.width, picture.height
    left, top, right, bottom = box = _clipped(box, original)
    zoom = min(_MAX_ZOOM, max(original) / max(right - left, bottom - top))
    image = (
        picture.image if picture.image.size == original else decode(photo, max_side=int(zoom * settings.max_side)).image
    )
    start, end = _scaled(box, original, image.size).astype(int).reshape(2, 2)
    part = image.crop((*start.tolist(), *np.clip(end, start + 1, start + settings.max_side).tolist()))
    features = features_of(tiling_of(part), settings)
    features = replace(features, frames=features.frames + np.float32(np.outer(start, [0, 0, 1])))
    return Query(
        _within(described(photo, tiling_of(image), features, settings), np.concatenate([start, end])),
        original,
        None,
        image,
        part,
    )


def _within(photo: DescribedPhoto, corners: NDArray) -> DescribedPhoto:
    """What lies outside the box must not count against a match."""
    (top, bottom), (left, right) = cells(corners.reshape(2, 2), photo.size)
    outside = np.ones((GRID, GRID), bool)
    outside[top : bottom + 1, left : right + 1] = False
    return replace(photo, ignored=outside if photo.ignored is None else outside | photo.ignored)


def region_of(points: NDArray[np.floating], size: tuple[int, int], original: tuple[int, int]) -> Box:
    """The box around points, shape (n, 2), of a picture of this size."""
    corners = _scaled(np.concatenate([points.min(axis=0), points.max(axis=0)]) + 0.5, size, original)
    return tuple(corners.clip(0, original * 2).round(1).tolist())


def _clipped(box: Box, size: tuple[int, int]) -> Box:
    left, top, right, bottom = np.clip(box, 0, size * 2).tolist()
    if right - left < 1 or bottom - top < 1:
        raise UnreadablePhoto(f"the box holds none of its {size[0]} x {size[1]} pixels")
    return left, top, right, bottom


def _scaled(box: Box | NDArray, size: tuple[int, int], new_size: tuple[int, int]) -> NDArray[np.float64]:
    return np.multiply(box, np.divide(new_size * 2, size * 2))
