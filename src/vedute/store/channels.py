"""Channels: one kind of measurement of every photo, such as its SIFT features, kept in shards of many photos."""

import sys
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vedute.errors import DamagedCollection
from vedute.ids import ContentId
from vedute.store.catalogue import AMONG, listed
from vedute.store.folder import Store
from vedute.store.shards import Arrays, Shards

THUMBNAILS = "thumbnails"  # the channel that every collection has
STATISTICS = "statistics"  # what `features.appraisal.measure` gives, in the field "measures"


@dataclass(frozen=True)
class Batch:
    """A shard that has been written but not yet recorded."""

    channel: str
    shard: str
    contents: Sequence[ContentId]
    checksums: Sequence[int]


def write_batch(shards: Shards, channel: str, photos: Mapping[ContentId, Arrays]) -> Batch:
    """Store each content's arrays end to end. Their first dimension may differ from photo to photo."""
    rows = list(photos.values())
    arrays = {}
    for field in [field for field in rows[0] if all(field in row for row in rows)]:  # older rows may have more
        arrays[f"{field}.ends"] = np.cumsum([0, *(len(row[field]) for row in rows)], dtype=np.int64)
        arrays[field] = np.concatenate([row[field] for row in rows])
    checksums = [zlib.crc32(b"".join(map(np.ascontiguousarray, row.values()))) for row in rows]  # type: ignore[arg-type]
    return Batch(channel, shards.write(channel, arrays), list(photos), checksums)


def record_batch(store: Store, batch: Batch) -> list[ContentId]:
    """Returns the contents that were held before with other values, as when rebuilt on another kind of CPU."""
    rows = list(enumerate(zip(batch.contents, batch.checksums, strict=True)))
    query = "SELECT 1 FROM holdings WHERE channel = ? AND content = ? AND checksum != ?"
    matter = [] if batch.channel == THUMBNAILS else rows  # no edge refers to a thumbnail
    changed = [
        content for _, (content, checksum) in matter if store.catalogue.rows(query, batch.channel, content, checksum)
    ]
    store.catalogue.each(
        "INSERT OR REPLACE INTO holdings VALUES (?, ?, ?, ?, ?)",
        ((batch.channel, content, batch.shard, slot, checksum) for slot, (content, checksum) in rows),
    )
    return changed


def held_contents(store: Store, channel: str) -> set[ContentId]:
    return set(store.catalogue.column("SELECT content FROM holdings WHERE channel = ? AND shard NOT NULL", channel))


def lost_contents(store: Store) -> set[ContentId]:
    """Those whose thumbnail or features were written off, and that have not been described again."""
    needed = {THUMBNAILS, *store.settings.features}
    lost = store.catalogue.rows("SELECT channel, content FROM holdings WHERE shard IS NULL")
    return {content for channel, content in lost if channel in needed}


def channel_names(store: Store) -> list[str]:
    return store.catalogue.column("SELECT DISTINCT channel FROM holdings")


def drop_channel(store: Store, channel: str) -> None:
    store.catalogue.rows("DELETE FROM holdings WHERE channel = ?", channel)


def lose_shard(store: Store, shard: str) -> None:
    store.catalogue.rows("UPDATE holdings SET shard = NULL WHERE shard = ?", shard)


@dataclass(frozen=True)
class ChannelReader:
    """Reads a channel without the catalogue, so a task can take it anywhere."""

    shards: Shards
    places: Mapping[ContentId, tuple[str, int]]  # each content's shard and slot

    @classmethod
    def of(cls, store: Store, channel: str, contents: Iterable[ContentId] | None = None) -> "ChannelReader":
        """A reader for some contents, or for all."""
        query = "SELECT content, shard, slot FROM holdings WHERE channel = ? AND shard NOT NULL"
        if contents is None:
            rows = store.catalogue.rows(query, channel)
        else:
            rows = store.catalogue.rows(f"{query} AND content {AMONG}", channel, listed(contents))
        return cls(store.shards, {content: (sys.intern(shard), slot) for content, shard, slot in rows})

    def only(self, contents: Iterable[ContentId]) -> "ChannelReader":
        return ChannelReader(self.shards, {content: self.places[content] for content in contents})

    def field(self, content: ContentId, name: str) -> NDArray:
        if content not in self.places:
            raise DamagedCollection(self.shards.collection, "some photos have not been described yet")
        shard, slot = self.places[content]
        arrays = self.shards.read(shard)
        try:
            values, (start, end) = arrays[name], arrays[f"{name}.ends"][slot : slot + 2].tolist()
        except (KeyError, ValueError):
            raise self.shards.damage(shard) from None
        if not 0 <= start <= end <= len(values):
            raise self.shards.damage(shard)
        return values[start:end]

    def row(self, content: ContentId) -> Arrays:
        fields = [name for name in self.shards.read(self.places[content][0]) if not name.endswith(".ends")]
        return {name: self.field(content, name) for name in fields}

    def stacked(self, contents: Sequence[ContentId], name: str) -> NDArray:
        """A field of fixed length for many contents, shape (contents, length). Each shard is mapped once."""
        if not contents:
            return np.empty(0)
        like = self.field(contents[0], name)
        values = np.empty((len(contents), *like.shape), like.dtype)
        for row in sorted(range(len(contents)), key=lambda row: self.places[contents[row]]):
            if (own := self.field(contents[row], name)).shape != like.shape:
                raise self.shards.damage(self.places[contents[row]][0])
            values[row] = own
        return values
