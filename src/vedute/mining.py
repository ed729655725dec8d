"""Everything that changes a collection. Each takes the lock, notes what is to be done, and runs an update."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vedute.errors import UsageError, VeduteError
from vedute.photos.finding import display_name
from vedute.pipeline import survey as sources
from vedute.pipeline.annotating import Document, documents, drop_documents, record_documents
from vedute.pipeline.changes import adopt, with_method_names
from vedute.pipeline.given_embeddings import Given, require_known_names
from vedute.pipeline.progress import Progress
from vedute.pipeline.repairing import find_damage, write_off
from vedute.pipeline.run import Run, threads
from vedute.queries.snapshot import Snapshot, Snapshots
from vedute.settings import OWN_EMBEDDINGS, Settings, within
from vedute.sources.locations import as_given, location_of
from vedute.store import erasing
from vedute.store import files as catalogue
from vedute.store.channels import lost_contents
from vedute.store.folder import Store, check_usable, is_collection, open_for_writing

if TYPE_CHECKING:
    from vedute.photos.times import DateOrder


@dataclass(frozen=True)
class Request:
    """What one call of `mine` asks for; `vedute.mine` describes each part."""

    sources: Sequence[str]
    exclude: Sequence[str] | None
    metadata: Sequence[Path]
    date_order: "DateOrder | None"
    utc_offset: timedelta | str | None
    pairs: Sequence[tuple[str, str]]
    embeddings: Given | None
    readmit: bool
    simulated: bool
    preset: str | None
    options: Mapping[str, Any]

    def settings(self, current: Settings) -> Settings:
        options = with_method_names(self.options)
        if self.options.get("deep") is True and current.model:
            options["deep"] = current.model
        if self.embeddings:
            if options.get("deep"):
                raise UsageError("embeddings come either from a deep model or from you; give one of the two")
            options["deep"] = OWN_EMBEDDINGS
        return current.changed(self.preset, **options)

    def documents(self) -> list[Document]:
        offset = None if self.utc_offset is None else _seconds_ahead(self.utc_offset)
        return [Document(str(path.resolve()), self.date_order, offset) for path in self.metadata]


def _seconds_ahead(offset: timedelta | str) -> float:
    if isinstance(offset, timedelta):
        return offset.total_seconds()
    parts = re.fullmatch(r"(?:UTC|GMT)?([+-]?)(0?\d|1[0-4])(?::?([0-5]\d))?", str(offset).strip().upper())
    if not parts:
        raise UsageError(f"utc-offset must be a time zone such as +02:00 or -5, not {offset}")
    return (3600.0 * int(parts[2]) + 60 * int(parts[3] or 0)) * (-1 if parts[1] == "-" else 1)


@dataclass(frozen=True)
class Checked:
    shards: int
    damaged: tuple[str, ...]  # these have been rebuilt


def mine(folder: Path, request: Request, *, workers: int | None, scheduler: str | None, progress: Progress) -> None:
    # Whatever can be refused is refused first, so that a mistake leaves nothing behind and wastes no hours.
    check_usable(folder)
    if workers is not None:
        within("workers", workers, 1, 1024)
    for document in request.documents():
        document.read()
    surveys = None
    if not is_collection(folder):
        _load_model(request.settings(Settings()))
        surveys = sources.survey(None, request.sources, request.exclude, progress)

    with _executor(workers, scheduler) as pool, open_for_writing(folder) as store:
        settings = request.settings(store.settings)
        if settings.deep != store.settings.deep:
            _load_model(settings)
        if surveys is None or catalogue.sources(store):
            surveys = sources.survey(store, request.sources, request.exclude, progress)
        sources.record(store, surveys, progress)
        if settings.model and any(file.content is None and not file.problem for file in catalogue.files(store)):
            _load_model(settings)
        if request.embeddings:
            require_known_names(store, request.embeddings)
        adopt(store, settings)
        record_documents(store, request.documents())
        with store.catalogue.writing():
            if request.readmit:
                erasing.readmit(store)
            if request.simulated:
                store.catalogue.put("is_simulated", True)
        addresses = {path: address for survey in surveys for path, address in survey.listing.addresses.items()}
        run = Run(store, settings, *pool, progress, addresses)
        _finish(run, {survey.source.source for survey in surveys}, request.pairs, request.embeddings)
        if kept_out := sum(map(catalogue.forgotten(store).__contains__, (f.content for f in catalogue.files(store)))):
            progress.note(f"{kept_out:,} forgotten photos were left out; --readmit brings them back.")


def _load_model(settings: Settings) -> None:
    if settings.model:
        from vedute.features.deep import load_model

        load_model(settings.model)


def check(folder: Path, *, progress: Progress) -> Checked:
    if not os.access(folder, os.W_OK):
        return _check_read_only(folder, progress)
    with _updating(folder, progress) as run:
        store = run.store
        count, damaged = find_damage(run)
        write_off(run, damaged)
        _finish(run, {source.source for source in catalogue.sources(store)})
        unrepaired = lost_contents(store)
        if lost := [file for file in catalogue.files(store) if file.content in unrepaired]:
            raise VeduteError(
                f"damaged shards cannot be rebuilt while originals are out of reach, such as {lost[0].path}. Those "
                "photos are left out for now; plug their disk in and check again, or mine again if they are gone"
            )
    return Checked(count, tuple(damaged))


def _check_read_only(folder: Path, progress: Progress) -> Checked:
    with threads(None) as pool, contextlib.closing(Store(folder)) as store, store.catalogue.reading():
        count, damaged = find_damage(Run(store, store.settings, *pool, progress))
    if damaged:
        raise VeduteError(f"{folder} is read-only, so its damaged shards cannot be rebuilt: {', '.join(damaged)}")
    return Checked(count, ())


def forget(folder: Path, names: Sequence[Any], *, deleted: bool, progress: Progress) -> int:
    """Returns the number of photos erased."""
    if not names and not deleted:
        raise UsageError("name the photos, folders or sources to forget, or ask for the deleted ones")
    with _updating(folder, progress) as run:
        store = run.store
        known = catalogue.sources(store)
        places = [(name, os.path.realpath(_written(name))) for name in names]
        tables = {document.path for document in documents(store)} & {place for _, place in places}
        named = [(name, sources.source_named(known, _written(name))) for name, place in places if place not in tables]
        dropped = [source for _, source in named if source]
        files = catalogue.files(store)
        # What lies within another source would come straight back, so it is erased as a folder of that one.
        elsewhere = {file.path for file in files if file.source not in dropped}
        nested = {file.source for file in files if file.source in dropped and file.path in elsewhere}
        outer = tuple(source.location for source in known if source.is_folder and source not in dropped)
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
        _finish(run)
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


def relocate(folder: Path, old: str, new: str, *, progress: Progress) -> None:
    with _updating(folder, progress) as run:
        sources.relocate(run.store, old, new, progress)
        _finish(run)


def _executor(workers: int | None, scheduler: str | None) -> AbstractContextManager[tuple[Executor, int]]:
    if scheduler is None:
        return threads(workers)
    if workers is not None:
        raise UsageError("a cluster's workers are set where it is started; leave out either workers or scheduler")
    from vedute.pipeline.cluster import cluster

    return cluster(scheduler)


@contextlib.contextmanager
def _updating(folder: Path, progress: Progress) -> Iterator[Run]:
    with threads(None) as pool, open_for_writing(folder) as store:
        yield Run(store, store.settings, *pool, progress)


def _finish(
    run: Run, surveyed: Set[int] = frozenset(), pairs: Sequence[tuple[str, str]] = (), embeddings: Given | None = None
) -> None:
    store = run.store
    if pairs or embeddings or not store.catalogue.get("is_published") or catalogue.has_files_to_retry(store):
        # Numba and SciPy take longer to import than an unchanged collection takes to check.
        from vedute.pipeline.update import update

        update(run, surveyed, pairs, embeddings)
    if not store.catalogue.get("is_published") or not store.report.is_file():
        from vedute.exports.formats import export
        from vedute.queries.views import Selection

        with Snapshots(store).latest() as snapshot:
            export(snapshot, "report", store.report, Selection())
        with store.catalogue.writing(outdates=False):
            store.catalogue.put("is_published", True)
    store.sweep()
