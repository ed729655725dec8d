"""The first stage: bring the list of files up to date with what the sources hold."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vedute.errors import VeduteError
from vedute.photos.finding import Listing, find_photos
from vedute.pipeline.progress import Progress
from vedute.store import files as catalogue
from vedute.store.files import File, Source
from vedute.store.folder import Store, is_collection

_UNPLUGGED = Listing([], [])


@dataclass(frozen=True)
class Survey:
    source: Source
    listing: Listing


def survey(
    store: Store | None, paths: Sequence[Path], exclude: Sequence[str] | None, progress: Progress
) -> list[Survey]:
    """List the given sources, or with none given, all that the collection knows. Nothing is written.

    A known source that is missing or empty is left out, so an unplugged disk loses nothing.
    """
    known = catalogue.sources(store) if store else []
    surveys: dict[int, Survey] = {}
    for path in paths or [Path(source.location) for source in known]:
        if is_collection(path):
            raise VeduteError(f"{path} is a collection, not a source of photos; name it after -o to update it")
        location = catalogue.location_of(path)
        source = next((source for source in known if Path(source.location) == Path(location)), None)
        if source and source.source in surveys:
            continue
        patterns = tuple(exclude) if exclude is not None else source.exclude if source else ()
        is_unplugged = source is not None and not path.exists()
        listing = _UNPLUGGED if is_unplugged else find_photos(Path(location), exclude=patterns, pass_over=is_collection)
        if source and not listing.files and not (patterns and _holds_photos(source)):
            progress.note(f"{path} is missing or holds no photos. What was mined from it is kept.")
            continue
        if source is None:
            if not listing.files:
                problem = f"no photos were found in {path}" + "".join(f" ({why})" for _, why in listing.unreadable[:1])
                if len(paths) == 1:
                    raise VeduteError(problem)
                progress.note(problem)
                continue
            source = _moved_here(store, known, location, listing, progress) if store else None
            source = source or Source(max((s.source for s in known), default=0) + 1, location, patterns)
        source = replace(source, location=location, exclude=patterns)
        known = [*(other for other in known if other.source != source.source), source]
        surveys[source.source] = Survey(source, listing)
    if not known:
        raise VeduteError("no photos were found" if paths else "name at least one folder of photos")
    return list(surveys.values())


def _holds_photos(source: Source) -> bool:
    path = Path(source.location)
    return path.exists() and bool(find_photos(path, pass_over=is_collection).files)


def _moved_here(
    store: Store, known: list[Source], location: str, listing: Listing, progress: Progress
) -> Source | None:
    """A source that is gone from its place, and most of whose files are in this listing."""
    listed = {(found.relative, found.size) for found in listing.files}
    seen = defaultdict(list)
    for file in catalogue.files(store):
        seen[file.source].append((file.relative, file.size) in listed)
    for source in known:
        if 2 * sum(seen[source]) > len(seen[source]) and not _holds_photos(source):
            progress.note(f"{source.location} has moved to {location}.")
            return source
    return None


def record(store: Store, surveys: Sequence[Survey]) -> None:
    before: dict[int, dict[str, File]] = defaultdict(dict)
    for file in catalogue.files(store):
        before[file.source.source][file.relative] = file
    unreadable = store.catalogue.get("unreadable", {})
    with store.catalogue.writing():
        for source, listing in ((survey.source, survey.listing) for survey in surveys):
            old = before[source.source]
            catalogue.put_source(store, source)
            changed = [
                found
                for found in listing.files
                if not (file := old.pop(found.relative, None))
                or (file.size, file.modified_ns, file.sidecar_stamp)
                != (found.size, found.modified_ns, found.sidecar_stamp)
            ]
            catalogue.put_files(store, source, changed)
            # What lies behind a closed folder or a dangling link may well come back.
            hidden = tuple(f"{relative}/" for relative, _ in listing.unreadable)
            catalogue.drop_files(store, (file for file in old.values() if not f"{file.relative}/".startswith(hidden)))
            unreadable[str(source.source)] = listing.unreadable
        store.catalogue.put("unreadable", unreadable)


def relocate(store: Store, old: Path, new: Path) -> None:
    """Point a source at its new place."""
    known = {Path(source.location): source for source in catalogue.sources(store)}
    source = known.get(Path(catalogue.location_of(old)))
    if source is None:
        raise VeduteError(f"{old} is not a source of this collection; its sources are {', '.join(map(str, known))}")
    moved = replace(source, location=catalogue.location_of(new))
    if known.get(Path(moved.location), source) != source:
        raise VeduteError(f"{new} is already a source of this collection")
    if not any(
        Path(moved.path_of(file.relative)).is_file() for file in catalogue.files(store) if file.source == source
    ):
        raise VeduteError(f"none of the photos from {old} are in {new}")
    with store.catalogue.writing():
        catalogue.put_source(store, moved)
