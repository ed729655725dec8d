"""Erasing photos, sources, tables and tracks from a collection."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vedute.errors import UsageError, VeduteError
from vedute.mining.updating import finish, updating
from vedute.photos.finding import display_name
from vedute.pipeline.annotating import documents, drop_documents
from vedute.pipeline.known_sources import KnownSources
from vedute.pipeline.progress import Progress
from vedute.queries.snapshot import Snapshot, Snapshots
from vedute.sources.locations import as_given, location_of
from vedute.store import erasing
from vedute.store import files as catalogue
from vedute.store.folder import Store


def forget(folder: Path, names: Sequence[Any], *, deleted: bool, progress: Progress) -> int:
    """Returns the number of photos erased."""
    if not names and not deleted:
        raise UsageError("name the photos, folders or sources to forget, or ask for the deleted ones")
    with updating(folder, progress) as run:
        store = run.store
        known = KnownSources(store)
        places = [(name, os.path.realpath(_written(name))) for name in names]
        tables = {document.path for document in documents(store)} & {place for _, place in places}
        named = [(name, known.named(_written(name))) for name, place in places if place not in tables]
        dropped = {source for _, source in named if source}
        files = catalogue.files(store)
        # What lies within another source would come straight back, so it is erased as a folder of that one.
        elsewhere = {file.path for file in files if file.source not in dropped}
        nested = {file.source for file in files if file.source in dropped and file.path in elsewhere}
        outer = tuple(
            source.location for source in known.numbered.values() if source.is_folder and source not in dropped
        )
        by_name = [name for name, source in named if not source]
        contents = _contents_named(store, by_name + [s.given for s in nested if s.location.startswith(outer)])
        # A source that is forgotten may be mined again, and leaves alone what other sources hold too.
        loose = (
            set(catalogue.contents(store)) if deleted else {file.content for file in files if file.source in dropped}
        )
        loose = {c for c in loose - {file.content for file in files if file.source not in dropped} if c is not None}
        earlier = catalogue.replaced(store) - {file.content for file in files}
        with store.catalogue.writing():
            for source in dropped:
                catalogue.drop_source(store, source)
            drop_documents(store, tables)
            if erased := contents | loose | earlier:
                erasing.erase(store, erased, kept_out=contents)
            catalogue.put_replaced(store, [])
        finish(run)
        store.catalogue.rows("VACUUM")
    return len(contents | loose)


def _written(name: Any) -> str:
    written = str(getattr(name, "path", name))
    if not written:
        raise UsageError("an empty name was given among the photos to forget")
    return written


def _contents_named(store: Store, names: Sequence[Any]) -> set[int]:
    """The contents of photos, or of all the photos below folders, together with those of their copies."""
    with Snapshots(store).latest() as snapshot:
        photos, columns = snapshot.photos(), snapshot.columns
        nodes = set()
        for name in names:
            starts = f"{str(name).rstrip('/')}/", as_given(location_of(_written(name))) + os.sep
            below = [
                n
                for n, photo in enumerate(photos)
                if photo.photo.startswith(starts[0]) or photo.path.startswith(starts[1])
            ]
            nodes.update(columns.node[below or [_surely_named(snapshot, name)]].tolist())
        return {
            content
            for content, node in zip(columns.content.tolist(), columns.node.tolist(), strict=True)
            if node in nodes
        }


def _surely_named(snapshot: Snapshot, name: Any) -> int:
    """Elsewhere a photo may be named by any path that ends like its own. That is too loose for erasing."""
    number = snapshot.number_of(name)
    [photo], written = snapshot.photos([number]), _written(name)
    if display_name(written) != photo.photo and photo.path not in (written, location_of(written)):
        raise VeduteError(f'no photo in the collection is called "{written}"; did you mean "{photo.photo}"?')
    return number
