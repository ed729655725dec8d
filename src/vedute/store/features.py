"""Channels of local features: how they are packed into shards, and read back with their masks and thumbnails.

One of SIFT's is stored in 64 bytes, and takes 88 in use.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from vedute.features.local import LocalFeatures, concatenate_features
from vedute.features.masks import Mask, cells, decode_mask
from vedute.ids import ContentId
from vedute.matching.plainness import Grey
from vedute.matching.verification import DescribedPhoto
from vedute.simd.compiler import kernel
from vedute.store import pair_table
from vedute.store.channels import THUMBNAILS, ChannelReader
from vedute.store.folder import Store
from vedute.store.thumbnails import thumbnail_pixels

FIELDS = "positions", "shapes", "descriptors", "geometry"


def pack_features(features: LocalFeatures, size: tuple[int, int]) -> dict[str, NDArray]:
    """Frames become 16-bit multiples of a unit, which is a fiftieth of a pixel in a 640 px photo.

    A round frame needs only its first column, and bytes in 0..127 only their seven bits.
    """
    unit = float(np.float32(np.abs(features.frames).max(initial=1) / (2**15 - 1)))
    positions, shapes = _in_units(np.ascontiguousarray(features.frames), unit)
    values = features.descriptors.ravel()
    if len(values) % 8 == 0 and values.max(initial=0) < 128:
        values = _seven_from_eight(values.reshape(8, -1)).ravel()
    return {
        "positions": positions,
        "shapes": shapes,
        "descriptors": values,
        "geometry": np.array([*size, unit, features.descriptors.shape[1], features.dark], np.float32),
    }


def unpack_features(positions: NDArray, shapes: NDArray, descriptors: NDArray, geometry: NDArray) -> LocalFeatures:
    """Raises `ValueError` if the arrays do not fit together."""
    _, _, unit, dimensions, dark = geometry.tolist()
    count = len(positions)
    fits = positions.shape[1:] == (2,) and shapes.shape in ((2 * count,), (4 * count,)) and descriptors.ndim == 1
    if not (fits and 0 <= dark <= count and 0 < dimensions < 2**16):
        raise ValueError("not the features of one picture")
    if len(descriptors) != count * dimensions:
        descriptors = _eight_from_seven(descriptors.reshape(7, -1))
    return LocalFeatures(_frames(positions, shapes, unit), descriptors.reshape(count, int(dimensions)), None, int(dark))


@kernel
def _in_units(frames: NDArray[np.float32], unit: float) -> tuple[NDArray[np.int16], NDArray[np.int16]]:
    count, is_round = len(frames), True
    positions, shapes = np.empty((count, 2), np.int16), np.empty(4 * count, np.int16)
    for feature in range(count):
        for row in range(2):
            shapes[row * count + feature] = np.rint(frames[feature, row, 0] / unit)
            shapes[(2 + row) * count + feature] = np.rint(frames[feature, row, 1] / unit)
            positions[feature, row] = np.rint(frames[feature, row, 2] / unit)
        xx, yx, xy, yy = shapes[feature::count]
        is_round &= (xx == yy) & (xy == -yx)
    return positions, shapes[: 2 * count if is_round else 4 * count]


@kernel
def _frames(positions: NDArray[np.int16], shapes: NDArray[np.int16], unit: float) -> NDArray[np.float32]:
    count, step = len(positions), np.float32(unit)
    frames = np.empty((count, 2, 3), np.float32)
    for feature in range(count):
        xx, yx = shapes[feature] * step, shapes[count + feature] * step
        xy, yy = -yx, xx
        if len(shapes) > 2 * count:
            xy, yy = shapes[2 * count + feature] * step, shapes[3 * count + feature] * step
        frames[feature, 0, 0], frames[feature, 0, 1], frames[feature, 0, 2] = xx, xy, positions[feature, 0] * step
        frames[feature, 1, 0], frames[feature, 1, 1], frames[feature, 1, 2] = yx, yy, positions[feature, 1] * step
    return frames


@kernel
def _seven_from_eight(values: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The top bits of the seven rows spell the eighth."""
    packed, last = np.empty((7, values.shape[1]), np.uint8), values[7]
    for row in range(7):
        source, target = values[row], packed[row]
        for at in range(len(last)):
            target[at] = source[at] | (128 if last[at] & np.uint8(1 << row) else 0)
    return packed


@kernel
def _eight_from_seven(packed: NDArray[np.uint8]) -> NDArray[np.uint8]:
    values = np.empty((8, packed.shape[1]), np.uint8)
    last = values[7]
    last[:] = 0
    for row in range(7):
        source, target = packed[row], values[row]
        for at in range(len(last)):
            target[at] = source[at] & 127
            last[at] = (last[at] >> 1) | ((source[at] >> 1) & 64)
    return values


def with_masks(features: LocalFeatures, size: tuple[int, int], *masks: str) -> LocalFeatures:
    if not any(masks):
        return features
    at = cells(features.positions, size)
    masked = np.logical_or.reduce([decode_mask(mask)[at] for mask in masks])
    return replace(features, masked=masked if features.masked is None else masked | features.masked)


@dataclass(frozen=True)
class FeatureReader:
    """Reads a photo's local features of every kind as one set. A task can take it anywhere."""

    channels: Sequence[ChannelReader]
    masks: Mapping[ContentId, str]  # overlays found in single photos
    shared_mask: str
    thumbnails: ChannelReader

    @classmethod
    def of(cls, store: Store, contents: Collection[ContentId] | None = None) -> "FeatureReader":
        """A reader for some contents, or for all."""
        settings = store.settings
        channels = [ChannelReader.of(store, name, contents) for name in settings.features]
        return cls(channels, pair_table.masks(store), settings.mask, ChannelReader.of(store, THUMBNAILS, contents))

    def only(self, contents: Iterable[ContentId]) -> "FeatureReader":
        wanted = set(contents)
        masks = {content: self.masks[content] for content in wanted if content in self.masks}
        channels = [channel.only(wanted) for channel in self.channels]
        return FeatureReader(channels, masks, self.shared_mask, self.thumbnails.only(wanted))

    def in_stored_order(self, contents: Iterable[ContentId]) -> list[ContentId]:
        """The order that maps each shard once."""
        return sorted(contents, key=self.channels[0].places.__getitem__)

    def size(self, content: ContentId) -> tuple[int, int]:
        """The width and height of the picture that was described."""
        width, height, *_ = self.channels[0].field(content, "geometry").tolist()
        return int(width), int(height)

    def count(self, content: ContentId) -> int:
        return sum(len(channel.field(content, "positions")) for channel in self.channels)

    def __getitem__(self, content: ContentId) -> LocalFeatures:
        features = concatenate_features([_unpack(channel, content) for channel in self.channels])
        own_mask = self.masks.get(content, "")
        return (
            with_masks(features, self.size(content), own_mask, self.shared_mask)
            if own_mask or self.shared_mask
            else features
        )

    def photo(self, content: ContentId) -> DescribedPhoto:
        picture = cache(partial(self.picture, content))
        return DescribedPhoto(content, self[content], self.size(content), picture, ignored_by(self.shared_mask))

    def picture(self, content: ContentId) -> Grey:
        return thumbnail_pixels(self.thumbnails, content, as_grey=True)


def ignored_by(mask: str) -> Mask | None:
    return decode_mask(mask) if mask else None


def _unpack(channel: ChannelReader, content: ContentId) -> LocalFeatures:
    try:
        return unpack_features(*[channel.field(content, name) for name in FIELDS])
    except ValueError:
        raise channel.shards.damage(channel.places[content][0]) from None
