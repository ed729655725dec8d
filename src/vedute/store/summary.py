"""What readers see: the photos table and one shard of arrays, replaced together at the end of each update.

Photos are numbered in input order. The graph and the rankings are over *nodes*: the photos that are not copies.
"""

import hashlib
import json
import os
import unicodedata
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vedute.ids import PhotoNumber
from vedute.store.catalogue import listed
from vedute.store.file_table import drop_former_names, replaced
from vedute.store.folder import Store
from vedute.store.marks import follow_photos
from vedute.store.state import Outcome
from vedute.store.table_columns import TableColumns
from vedute.views.graph import FloatArray, IntArray, MatchGraph
from vedute.views.ranking_inputs import RankingInputs

_NAMES_IN_FORMAT_1 = {"columns.shown": "columns.photo_of_node", "crowd.shown": "crowd.link_coverage"}


@lru_cache(2**16)
def label_key(label: str | None) -> int:
    """The same for spellings that differ only in letter case, Unicode form or outer spaces; 0 for no label."""
    if not label:
        return 0
    folded = unicodedata.normalize("NFKC", label).casefold().strip()
    return int.from_bytes(hashlib.sha256(folded.encode(errors="surrogatepass")).digest()[:7])


def label_codes(keys: Iterable[int]) -> NDArray[np.intp]:
    """Small whole numbers, equal for equal keys, and -1 for no label."""
    return np.unique([0, *keys], return_inverse=True)[1][1:] - 1


@dataclass(frozen=True)
class Photo:
    """One file of a collection. What is unknown is None.

    Attributes:
        photo: Its name: the path below its source, with forward slashes.
        path: Its absolute path.
        width: In pixels of the upright original.
        height: Likewise.
        lat: Its geotag, in WGS 84 degrees.
        lon: Likewise.
        taken: Local time, ISO 8601 without a zone.
        taken_utc: The same moment in UTC.
        owner: Who took it.
        title: Its title.
        camera: The camera's make and model.
        tags: Its keywords.
        scene: The number of its scene, if it has one.
        duplicate_of: The name of the photo that it is a copy of.
        quality: From 0 to 1, as people would rank it.
        columns: Its cells in the further columns of your tables, by heading. Several values are lines.

    Examples:
        >>> photo = collection.photos()[0]
        >>> photo.photo, photo.tags, photo.taken
        ('bridge-1.jpg', ('bridge',), '2024-06-01T10:01:00')
    """

    photo: str
    path: str
    width: int
    height: int
    lat: float | None
    lon: float | None
    taken: str | None
    taken_utc: str | None
    owner: str | None
    title: str | None
    camera: str | None
    tags: tuple[str, ...]
    scene: int | None
    duplicate_of: str | None
    quality: float | None = field(default=None, kw_only=True)
    columns: dict[str, str] = field(default_factory=dict, kw_only=True, hash=False)


@dataclass(frozen=True, eq=False)
class Columns:
    """Arrays with a row for each photo, unless noted."""

    node: IntArray  # its own, or its original's
    content: IntArray
    lat: FloatArray  # NaN where unknown
    lon: FloatArray
    seconds: FloatArray  # local time where known, else UTC, since 1970
    owner: IntArray  # a `label_key`; 0 where unknown
    tag_keys: IntArray  # a row for each use of a tag, sorted by `label_key`
    tag_photos: IntArray
    photo_of_node: IntArray  # a row for each node: its photo
    scene: IntArray  # a row for each node: its scene, from 1; 0 where it has none
    scene_views: IntArray  # a row for each scene: its view's node


@dataclass(frozen=True, eq=False)
class Summary:
    columns: Columns
    ranking_inputs: RankingInputs
    orders: Mapping[str, IntArray]  # each ranking's order of all nodes
    table: TableColumns = field(default_factory=TableColumns)  # `publish` takes it from the photos


_PHOTO_FIELDS = [field.name for field in fields(Photo) if field.name != "columns"]
_PHOTO_COLUMNS = ", ".join(_PHOTO_FIELDS)


def seconds_of(reading: datetime) -> float:
    """A clock reading as `Columns.seconds` has it."""
    return (reading - datetime(1970, 1, 1)).total_seconds()


def publish(store: Store, summary: Summary, photos: Sequence[Photo], outcome: Outcome) -> None:
    inputs = {name: array for name, array in vars(summary.ranking_inputs).items() if name not in ("graph", "excluded")}
    groups = {
        "columns": vars(summary.columns),
        "graph": vars(summary.ranking_inputs.graph),
        "crowd": inputs,
        "order": summary.orders,
        "table": vars(TableColumns.of([photo.columns for photo in photos])),
    }
    shard = store.shards.write(
        "summary", {f"{group}.{name}": array for group, arrays in groups.items() for name, array in arrays.items()}
    )
    stored = (vars(photo) | {"path": os.fsencode(photo.path), "tags": json.dumps(photo.tags)} for photo in photos)
    rows = (
        (number, content, *map(values.get, _PHOTO_FIELDS))
        for number, (values, content) in enumerate(zip(stored, summary.columns.content.tolist(), strict=True))
    )
    marks = ", ".join("?" * (len(_PHOTO_FIELDS) + 2))
    with store.catalogue.writing():
        earlier = set(store.catalogue.column("SELECT content FROM photos"))
        store.catalogue.rows("DELETE FROM photos")
        store.catalogue.each(f"INSERT INTO photos (number, content, {_PHOTO_COLUMNS}) VALUES ({marks})", rows)
        store.state.summary = shard
        store.state.outcome = outcome
        store.state.edition = uuid.uuid4().hex[:12]  # the shard alone would not show a rename
        drop_former_names(store)
    follow_photos(store, replaced(store), earlier)


def load_summary(store: Store, shard: str) -> Summary:
    groups: dict[str, dict[str, Any]] = {}
    for key, array in store.shards.read(shard).items():
        group, _, name = _NAMES_IN_FORMAT_1.get(key, key).partition(".")
        groups.setdefault(group, {})[name] = array
    if not store.shards.is_intact(shard):
        raise store.shards.damage(shard)
    graph = MatchGraph(**groups["graph"])
    not_in_format_1: dict[str, Any] = {
        "codes": np.zeros((graph.size, 0), np.int8),
        "scales": np.ones(graph.size, np.float32),
        "is_graphic": np.zeros(graph.size, bool),
    }
    inputs = RankingInputs(graph=graph, **not_in_format_1 | groups["crowd"])
    return Summary(Columns(**groups["columns"]), inputs, groups["order"], TableColumns(**groups.get("table", {})))


def photos(store: Store, table: TableColumns, numbers: Iterable[PhotoNumber] | None = None) -> list[Photo]:
    """All photos, or some by number and in the order given."""
    columns = _PHOTO_COLUMNS if store.catalogue.version > 1 else _PHOTO_COLUMNS.replace("quality", "NULL")
    found, rows = [], _select(store, f"number, {columns}", numbers)
    further = table.cells([row[0] for row in rows])
    tagged = json.loads(f"[{','.join(row[-4] for row in rows)}]")  # a call for each would take a third of the time
    for (_, photo, path, *middle, _, scene, original, quality), tags, cells in zip(rows, tagged, further, strict=True):
        values: list[Any] = [photo, os.fsdecode(path), *middle, tuple(tags), scene, original]
        found.append(Photo(*values, quality=quality, columns=cells))
    return found


def names(store: Store, numbers: Iterable[PhotoNumber] | None = None) -> list[str]:
    return [name for (name,) in _select(store, "photo", numbers)]


def names_and_paths(store: Store, numbers: Iterable[PhotoNumber] | None = None) -> list[tuple[str, str]]:
    return [(name, os.fsdecode(path)) for name, path in _select(store, "photo, path", numbers)]


def longer_sides(store: Store) -> IntArray:
    """Shape (photos,), in pixels."""
    return np.array(_select(store, "max(width, height)", None), np.int64).reshape(-1)


def _select(store: Store, columns: str, numbers: Iterable[PhotoNumber] | None) -> list[Any]:
    if numbers is None:
        return store.catalogue.rows(f"SELECT {columns} FROM photos ORDER BY number")
    wanted = "(SELECT key AS turn, value AS number FROM json_each(?))"
    return store.catalogue.rows(
        f"SELECT {columns} FROM {wanted} JOIN photos USING (number) ORDER BY turn", listed(numbers)
    )


def number_of(store: Store, name: str) -> PhotoNumber | None:
    return next(iter(store.catalogue.column("SELECT number FROM photos WHERE photo = ?", name)), None)
