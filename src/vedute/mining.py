"""Everything that changes a collection. Each takes the lock, notes what is to be done, and runs an update."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vedute.errors import UsageError
from vedute.pipeline import survey as sources
from vedute.pipeline.annotating import Document, record_documents
from vedute.pipeline.changes import adopt, with_method_names
from vedute.pipeline.progress import Progress
from vedute.pipeline.repairing import write_off_damage
from vedute.pipeline.run import Run, threads
from vedute.queries.snapshot import Snapshots
from vedute.settings import Settings, within
from vedute.store import erasing
from vedute.store import files as catalogue
from vedute.store.folder import Store, check_usable, is_collection, open_for_writing

if TYPE_CHECKING:
    from vedute.photos.times import DateOrder


@dataclass(frozen=True)
class Request:
    """What one call of `mine` asks for; `vedute.mine` describes each part."""

    sources: Sequence[Path]
    exclude: Sequence[str] | None
    metadata: Sequence[Path]
    date_order: "DateOrder | None"
    utc_offset: timedelta | None
    pairs: Sequence[tuple[str, str]]
    readmit: bool
    simulated: bool
    preset: str | None
    options: Mapping[str, Any]

    def settings(self, current: Settings) -> Settings:
        return current.changed(self.preset, **with_method_names(self.options))

    def documents(self) -> list[Document]:
        offset = None if self.utc_offset is None else self.utc_offset.total_seconds()
        return [Document(str(path.resolve()), self.date_order, offset) for path in self.metadata]


@dataclass(frozen=True)
class Checked:
    shards: int
    damaged: tuple[str, ...]  # these have been rebuilt


def mine(folder: Path, request: Request, *, workers: int | None, progress: Progress) -> None:
    # Whatever can be refused is refused first, so that a mistake leaves nothing behind and wastes no hours.
    check_usable(folder)
    if workers is not None:
        within("workers", workers, 1, 1024)
    for document in request.documents():
        document.read()
    surveys = None
    if not is_collection(folder):
        request.settings(Settings())
        surveys = sources.survey(None, request.sources, request.exclude, progress)

    with open_for_writing(folder) as store:
        settings = request.settings(store.settings)
        if surveys is None or catalogue.sources(store):
            surveys = sources.survey(store, request.sources, request.exclude, progress)
        sources.record(store, surveys)
        adopt(store, settings)
        record_documents(store, request.documents())
        with store.catalogue.writing():
            if request.readmit:
                erasing.readmit(store)
            if request.simulated:
                store.catalogue.put("is_simulated", True)
        with _running(store, workers, progress) as run:
            _finish(run, {survey.source.source for survey in surveys}, request.pairs)
        if kept_out := sum(map(catalogue.forgotten(store).__contains__, (f.content for f in catalogue.files(store)))):
            progress.note(f"{kept_out:,} forgotten photos were left out; --readmit brings them back.")


def check(folder: Path, *, progress: Progress) -> Checked:
    with open_for_writing(folder) as store, _running(store, None, progress) as run:
        count, damaged = write_off_damage(run)
        _finish(run, {source.source for source in catalogue.sources(store)})
    return Checked(count, tuple(damaged))


def forget(folder: Path, names: Sequence[Any], *, deleted: bool, progress: Progress) -> int:
    """Returns the number of photos erased."""
    if not names and not deleted:
        raise UsageError("name the photos, folders or sources to forget, or ask for the deleted ones")
    with open_for_writing(folder) as store, _running(store, None, progress) as run:
        known = {Path(source.location): source for source in catalogue.sources(store)}
        dropped = [known[place] for name in names if (place := _place(name)) in known]
        contents = _contents_named(store, [name for name in names if _place(name) not in known])
        files = catalogue.files(store)
        # A source that is forgotten may be mined again, and leaves alone what other sources hold too.
        loose = (
            set(catalogue.contents(store)) if deleted else {file.content for file in files if file.source in dropped}
        )
        loose = {c for c in loose - {file.content for file in files if file.source not in dropped} if c is not None}
        with store.catalogue.writing():
            for source in dropped:
                catalogue.drop_source(store, source)
            erasing.erase(store, contents | loose, kept_out=contents)
        _finish(run)
        store.catalogue.rows("VACUUM")
    return len(contents | loose)


def _place(name: Any) -> Path | None:
    return Path(catalogue.location_of(Path(name))) if isinstance(name, str | os.PathLike) and name else None


def _contents_named(store: Store, names: Sequence[Any]) -> set[int]:
    """The contents of photos, or of all the photos below folders, together with those of their copies."""
    with Snapshots(store).latest() as snapshot:
        photos, columns = snapshot.photos(), snapshot.columns
        nodes = set()
        for name in names:
            starts = f"{str(name).rstrip('/')}/", f"{_place(name)}{os.sep}"
            below = [
                n
                for n, photo in enumerate(photos)
                if photo.photo.startswith(starts[0]) or photo.path.startswith(starts[1])
            ]
            nodes.update(columns.node[below or [snapshot.number_of(name)]].tolist())
        return {
            content
            for content, node in zip(columns.content.tolist(), columns.node.tolist(), strict=True)
            if node in nodes
        }


def relocate(folder: Path, old: Path, new: Path, *, progress: Progress) -> None:
    with open_for_writing(folder) as store, _running(store, None, progress) as run:
        sources.relocate(store, old, new)
        _finish(run)


@contextlib.contextmanager
def _running(store: Store, workers: int | None, progress: Progress) -> Iterator[Run]:
    with threads(workers) as (executor, count):
        yield Run(store, store.settings, executor, count, progress)


def _finish(run: Run, surveyed: Set[int] = frozenset(), pairs: Sequence[tuple[str, str]] = ()) -> None:
    store = run.store
    if pairs or not store.catalogue.get("is_published") or catalogue.has_files_to_retry(store):
        # Numba and SciPy take longer to import than an unchanged collection takes to check.
        from vedute.pipeline.update import update

        update(run, surveyed, pairs)
    if not store.catalogue.get("is_published") or not store.report.is_file():
        from vedute.exports.formats import export
        from vedute.queries.views import Selection

        with Snapshots(store).latest() as snapshot:
            export(snapshot, "report", store.report, Selection())
        with store.catalogue.writing(outdates=False):
            store.catalogue.put("is_published", True)
    store.sweep()
