"""Set against set: folders, archives, lists and other collections as a search's queries."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

from vedute.errors import VeduteError
from vedute.progress import Progress
from vedute.queries.query_image import Borrowed, Member, Query, stored_query
from vedute.queries.search.results import Box, Searches
from vedute.queries.snapshot import Snapshot, reading
from vedute.settings import SETTINGS, Stage
from vedute.sources.kinds import Archive, Folder, ListingRules, PathList, source_named
from vedute.store.embeddings import load_embeddings
from vedute.store.features import FeatureReader
from vedute.store.folder import is_collection
from vedute.store.thumbnails import thumbnail

_BATCH = 64


def photos_in(source: str) -> dict[str, str]:
    """The names of a source's photos, by their paths."""
    kind = source_named(source)
    files = kind.listing(ListingRules((), is_collection)).files
    if not files:
        raise VeduteError(f"found no photo in {source}")
    return {kind.path_of(found.relative): kind.name_of(found.relative) for found in files}


def search_sets(
    snapshot: Snapshot,
    search: Callable[..., Searches],
    queries: Sequence[Any],
    progress: Progress,
    **for_sets: Any,
) -> Searches:
    """Search with each photo of each set in its place, and with the other queries as they are.

    `for_sets` are options of `search` that hold if there is any set.
    """
    each, found = _opened(snapshot, queries), Searches()
    if not any(isinstance(query, Borrowed) for query in each):
        return search(snapshot, queries)
    with progress.stage("Searching", len(each)) as advance:
        for start in range(0, len(each), _BATCH):
            found += search(snapshot, batch := each[start : start + _BATCH], **for_sets)
            advance(len(batch))
    return found


def _opened(snapshot: Snapshot, query: Any) -> list[Any]:
    if isinstance(query, list | tuple) and not all(isinstance(item, Real) for item in query):
        return [photo for item in query for photo in _opened(snapshot, item)]
    if hasattr(query, "snapshot"):
        with query.snapshot() as other:
            return _borrowed(other, snapshot)
    # Words and the names of photos must not be taken for sources.
    if not isinstance(query, str | os.PathLike) or not os.path.exists(query):  # noqa: PTH110 (raises for no name)
        return [query]
    if is_collection(Path(query)):
        with reading(query) as other:
            return _borrowed(other, snapshot)
    kind = source_named(written := os.fspath(query))
    if not isinstance(kind, Folder | Archive | PathList):
        return [query]
    return [
        Borrowed(os.fspath(Path(written, name)) if isinstance(kind, Folder) else path, path)
        for path, name in photos_in(written).items()
    ]


def _borrowed(other: Snapshot, snapshot: Snapshot) -> list[Borrowed]:
    """What the other collection has stored is used wherever this one would have worked out the same."""
    ours, theirs, photos = snapshot.store.settings, other.store.settings, other.photos()
    if not photos:
        raise VeduteError(f"{other.store.folder} has no photos to search with")
    described = (name for name, setting in SETTINGS.items() if setting.redoes == Stage.DESCRIBE)
    is_alike = all(getattr(ours, name) == getattr(theirs, name) for name in described)
    features = FeatureReader.of(other.store) if is_alike else None
    same_model = (ours.deep, snapshot.store.state.model) == (theirs.deep, other.store.state.model)
    table = load_embeddings(other.store) if same_model else None
    rows = table.rows_of(other.node_contents)[other.columns.node].tolist() if table else [-1] * len(photos)
    members = zip(other.columns.node.tolist(), other.columns.content.tolist(), strict=True)
    return [
        Borrowed(
            photo.photo,
            photo.path,
            partial(_stored, features, Member(*member, (photo.width, photo.height))) if features else None,
            table.vectors[row] if table and row >= 0 else None,
        )
        for photo, member, row in zip(photos, members, rows, strict=True)
    ]


def _stored(features: FeatureReader, member: Member, box: Box | None) -> Query:
    query = stored_query(member, features, box)
    return Query(query.photo, query.original, subject=None if box else thumbnail(features.thumbnails, member.content))
