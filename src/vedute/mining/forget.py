"""Erasing photos, folders, sources, tables and tracks from a collection."""

import contextlib
import os
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from vedute.errors import UnreadablePhoto, UsageError, VeduteError
from vedute.ids import ContentId
from vedute.mining.executors.decoders import Decoders
from vedute.mining.outdated import is_outdated
from vedute.mining.stages.scan import KnownSources
from vedute.mining.update import update, updating
from vedute.paths import as_path
from vedute.progress import Progress
from vedute.queries.snapshot import Snapshots
from vedute.sources.folders import display_name
from vedute.sources.kinds import source_at, source_named
from vedute.store import file_table, forgotten
from vedute.store.channels import THUMBNAILS, ChannelReader
from vedute.store.file_table import File, FormerFile, SourceRecord, documents, drop_documents
from vedute.store.folder import Store
from vedute.store.forgotten import folders_above, with_deleted_copies
from vedute.store.shards import Arrays


def forget(folder: Path, names: Sequence[Any], *, deleted: bool, progress: Progress) -> int:
    """Returns the number of photos erased."""
    if not names and not deleted:
        raise UsageError("name the photos, folders or sources to forget, or ask for the deleted ones")
    with updating(folder, progress) as run:
        store = run.store
        if is_outdated(store):  # or a false copy would be erased along with its supposed original
            update(run)
        named = _Finder(store).find(names)
        # A source that is forgotten may be mined again, and leaves alone what other sources hold too.
        files = file_table.files(store)
        present = {file.content for file in files}
        ever: list[File | FormerFile] = [*files, *file_table.former_files(store)]
        loose = {file.content for file in ever if file.source in named.sources and file.content is not None}
        loose |= set(file_table.contents(store)) if deleted else set()
        loose -= {file.content for file in files if file.source not in named.sources}
        earlier = file_table.replaced(store) - present  # versions of edited photos
        erased = with_deleted_copies(store, named.contents | loose) | earlier
        pixel_hashes = _pixel_hashes(store, named.contents)
        with forgotten.erasing(store, erased):
            forgotten.keep_out_pixels(store, pixel_hashes)
            forgotten.keep_out_contents(store, named.contents)
            forgotten.keep_out_files(store, (f for f in files if f in named.files or f.content in named.contents))
            for source, below in named.folders:
                forgotten.keep_out_folder(store, source, below)
            for source in named.sources:
                file_table.drop_source(store, source)
            _drop_unreadable(store)
            drop_documents(store, named.documents)
            file_table.put_replaced(store, [])
        update(run)
    return len((named.contents | loose) - earlier)


@dataclass
class _Named:
    documents: set[str] = field(default_factory=set)
    sources: set[SourceRecord] = field(default_factory=set)
    folders: set[tuple[SourceRecord, str]] = field(default_factory=set)
    files: set[File | FormerFile] = field(default_factory=set)
    contents: set[ContentId] = field(default_factory=set)  # of those files, and of their copies


class _Finder:
    """Elsewhere a photo may be named by any path that ends like its own. That is too loose for erasing."""

    def __init__(self, store: Store) -> None:
        self._store, self._sources, self._named = store, KnownSources(store), _Named()
        self._files: list[File | FormerFile] = [*file_table.files(store), *file_table.former_files(store)]
        with Snapshots(store).latest() as snapshot:
            self._photos, self._columns = snapshot.photos(), snapshot.columns

    def find(self, names: Sequence[Any]) -> _Named:
        named, tables = self._named, {document.path for document in documents(self._store)}
        for written in map(_written, names):
            if (place := os.path.realpath(as_path(written))) in tables:
                named.documents.add(place)
            elif source := self._sources.named(written):
                named.sources.add(source)
            elif not self._add(written) and not self._store.state.is_erasing:  # else this is a second try
                raise self._unknown(written)
        # What lies within another source would come straight back, so it is erased as a folder of that one.
        sources = self._sources.numbered.values()
        outer = tuple(s.location for s in sources if s.kind.is_local_tree and s not in named.sources)
        for source in [source for source in named.sources if source.location.startswith(outer)]:
            self._add(source.given)

        contents = {file.content for file in named.files if file.content is not None}
        rows = list(zip(self._columns.content.tolist(), self._columns.node.tolist(), strict=True))
        nodes = {node for content, node in rows if content in contents}
        named.contents = contents | {content for content, node in rows if node in nodes}
        # A source's own path would give away what is forgotten.
        paths = {file.path for file in self._files if file in named.files or file.content in named.contents}
        folders = tuple(source.path_of(below) for source, below in named.folders)
        named.sources |= {s for s in sources if s.location in paths or s.location.startswith(folders)}
        return named

    def _add(self, written: str) -> bool:
        """Take the file with this name or path, or all below such a folder. Says whether there were any."""
        name, path = display_name(written).replace(os.sep, "/"), source_named(written).given
        for spelling in (written, path, name, display_name(path)):
            if files := self._by_path.get(spelling) or self._by_name.get(spelling):
                self._named.files.update(files)
                return True
        for spelling in (path.replace(os.sep, "/"), name.rstrip("/")):
            if folders := self._by_folder.get(f"{spelling}/"):
                self._named.folders.update((source, below) for source, below in folders if below)
                self._named.files.update(file for files in folders.values() for file in files)
                return True
        return False

    @cached_property
    def _by_path(self) -> dict[str, list[File | FormerFile]]:
        files: dict[str, list[File | FormerFile]] = {}
        for file in self._files:
            files.setdefault(file.path, []).append(file)
        return files

    @cached_property
    def _names(self) -> list[str]:
        """Of each file. One that is not among the photos has its path below its source."""
        published = {photo.path: photo.photo for photo in self._photos}
        return [published.get(f.path) or display_name(f.source.kind.name_of(f.relative)) for f in self._files]

    @cached_property
    def _by_name(self) -> dict[str, list[File | FormerFile]]:
        names = {name: self._by_path[file.path] for name, file in zip(self._names, self._files, strict=True)}
        return names | {photo.photo: self._by_path.get(photo.path, []) for photo in self._photos}

    @cached_property
    def _by_folder(self) -> dict[str, dict[tuple[SourceRecord, str | None], list[File | FormerFile]]]:
        """For each folder's path and name, the files below it, by their source and its path below that, if any."""
        folders: dict[str, dict[tuple[SourceRecord, str | None], list[File | FormerFile]]] = {}
        for file, name in zip(self._files, self._names, strict=True):
            below = folders_above(file.relative)[::-1]
            for spellings in (folders_above(file.path)[::-1], folders_above(name)[::-1]):
                for depth, spelling in enumerate(spellings):
                    place = file.source, below[depth] if depth < len(below) else None
                    folders.setdefault(spelling, {}).setdefault(place, []).append(file)
        return folders

    def _unknown(self, written: str) -> VeduteError:
        from vedute.sources.photo_names import PhotoNames

        alike = PhotoNames([(photo.photo, photo.path) for photo in self._photos]).find(written)
        hint = "--deleted erases all deleted ones" if alike is None else f'did you mean "{self._photos[alike].photo}"?'
        return VeduteError(f'no photo in the collection is called "{written}"; {hint}')


def _written(name: Any) -> str:
    written = str(getattr(name, "path", name))
    if not written:
        raise UsageError("an empty name was given among the photos to forget")
    return written


def _pixel_hashes(store: Store, contents: Set[ContentId]) -> list[int]:
    thumbnails, described = ChannelReader.of(store, THUMBNAILS, contents), file_table.contents(store)
    rows = [(content, thumbnails.row(content)) for content in thumbnails.places]
    rows += _seen_afresh(store, {content for content, row in rows if "digest" not in row})
    return [forgotten.pixel_hashes(described[c].width, described[c].height, row)[0] for c, row in rows]


def _seen_afresh(store: Store, contents: Set[ContentId]) -> Iterator[tuple[ContentId, Arrays]]:
    """Today's decoders give a camera's file other pixels than the thumbnail that format 1 stored of it."""
    from vedute.sources.originals import read_unchanged
    from vedute.store.thumbnails import measure_thumbnail

    paths = {f.content_id: f.path for f in file_table.files_with(store, contents) if not source_at(f.path).is_remote}
    with contextlib.closing(Decoders()) as decoders:
        for content, path in paths.items():
            with contextlib.suppress(UnreadablePhoto):
                picture = decoders.decode(read_unchanged(path, content), store.settings.max_side)
                yield content, measure_thumbnail(picture.image)


def _drop_unreadable(store: Store) -> None:
    """The names of dangling links and closed folders within a forgotten folder."""
    kept_out, unreadable = forgotten.Forgotten.of(store), store.state.unreadable
    for source in file_table.sources(store):
        if entries := unreadable.get(str(source.source)):
            entries[:] = [entry for entry in entries if not kept_out.holds_folder_of(source, f"{entry[0]}/")]
    store.state.unreadable = unreadable
