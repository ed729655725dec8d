"""Which photos each query ought to find."""

import json
import math
from collections.abc import Set
from pathlib import Path
from typing import Any, NamedTuple

from vedute.errors import VeduteError
from vedute.queries.snapshot import Snapshot
from vedute.settings import within

_SHAPE = '{"query.jpg": {"relevant": ["a.jpg"], "ignore": ["b.jpg"]}}'


class Judged(NamedTuple):
    query: str
    photo: Any  # a path, or a record of one of the collection's photos
    relevant: Set[int]  # nodes, so that a copy counts as its original
    ignored: Set[int] = frozenset()


def read_truth(snapshot: Snapshot, path: Path, queries: Path | None = None) -> list[Judged]:
    """A JSON file of each query's `relevant` photos, and those to `ignore`.

    Queries are files in the folder `queries`, which by default is the one of that name beside the file, or the file's
    own. Others are photos of the collection.
    """
    try:
        entries = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise VeduteError(f"{path} is not JSON: {error}") from None
    if not (isinstance(entries, dict) and entries and all(map(_is_entry, entries.values()))):
        raise VeduteError(f"{path} must give each query at least one relevant photo, as in {_SHAPE}")
    if queries and not queries.is_dir():
        raise VeduteError(f"there is no folder {queries}")
    folders = [queries] if queries else [path.parent / "queries", path.parent]
    truth = []
    for query, entry in entries.items():
        relevant, ignored = (
            {int(snapshot.columns.node[snapshot.number_of(name)]) for name in entry.get(kind, [])}
            for kind in ("relevant", "ignore")
        )
        photo = next((folder / query for folder in folders if (folder / query).is_file()), query)
        truth.append(Judged(query, photo, relevant, ignored - relevant))
    return truth


def _is_entry(entry: Any) -> bool:
    lists = [entry.get("relevant"), entry.get("ignore", [])] if isinstance(entry, dict) else [None]
    return all(isinstance(names, list) and all(isinstance(n, str) for n in names) for names in lists) and bool(lists[0])


def groups_of(snapshot: Snapshot, size: int) -> list[Judged]:
    """Every photo as a query, where each run of `size` photos in order of name shows one thing, as in UKBench."""
    size = within("groups_of", size, 2, math.inf)
    photos = sorted(zip(snapshot.photos(), snapshot.columns.node.tolist(), strict=True), key=lambda row: row[0].photo)
    if not photos or len(photos) % size:
        raise VeduteError(f"the collection's {len(photos):,} photos do not divide into groups of {size}")
    groups = [photos[start : start + size] for start in range(0, len(photos), size)]
    return [Judged(photo.photo, photo, {node for _, node in group}) for group in groups for photo, _ in group]
