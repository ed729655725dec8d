"""Where an export may go.

It may replace an earlier export, but never a file of the user's own in the same format.
"""

import contextlib
import csv
import json
import os
import sqlite3
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from vedute.errors import VeduteError
from vedute.queries.snapshot import Snapshot
from vedute.writing import prepare_output, starts_with

_COLUMNS = "photo,path,width,height,lat,lon,taken,taken_utc,owner,title,camera,tags,scene,duplicate_of,rank,covers"
_LATER_COLUMNS = ("quality", "theme", "component", "stack")
EMBEDDINGS_COMMENT = b"vedute embeddings"  # of the archive; a file of the user's own has the same arrays
_MAX_LINE_BYTES = 2**14
_FOLDERS = ("xmp", "folder", "colmap-model")

# A table must have just our columns: any other holds the user's work.
_OPENINGS = {
    "csv": _COLUMNS.encode() + rb"[,\r\n]",
    "edges": rb"a,b,inliers,similarity\r?\n",
    "split": rb"photo,path,split,group(,stratum)?\r?\n",
    "gpx": rb'<\?xml [^>]*>\s*<gpx version="1\.1" creator="vedute"',
    "graphml": rb'<\?xml [^>]*>\n<graphml [^>]*>\n<key id="photo" for="node".*\n<key id="duplicate_of" for="node"',
    "report": "<!doctype html>.*default-src 'none'.* · canonical views</title>".encode(),
    "gallery": rb'\s*<!doctype html>.*<meta name="generator" content="vedute gallery">',
    "geojson": rb'\{"type": "FeatureCollection", "features": \[',
    "colmap": rb"SQLite format 3\0",
    "parquet": rb"PAR1",
    "embeddings": rb"PK\x03\x04",
}


def is_earlier_export(snapshot: Snapshot, format: str, path: Path) -> bool:
    if format == "pairs":
        return _is_pairs(snapshot, path)
    if format == "rest":
        return _is_rest(snapshot, path)
    if not starts_with(_OPENINGS[format])(path):
        return False
    closer_looks: dict[str, Callable[[Path], bool]] = {
        "geojson": _is_our_geojson,
        "colmap": _is_our_database,
        "csv": partial(_is_our_csv, snapshot),
        "parquet": partial(_is_our_parquet, snapshot),
        "embeddings": _is_our_archive,
    }
    closer_look = closer_looks.get(format)
    try:
        return closer_look is None or closer_look(path)
    except (ValueError, TypeError, KeyError, RecursionError, sqlite3.Error, csv.Error, zipfile.BadZipFile):
        return False


def _is_pairs(snapshot: Snapshot, path: Path) -> bool:
    """The format has no place for a signature, so every line must be the names of two photos."""
    from vedute.photos.formats import PHOTO_SUFFIXES

    def is_photo(name: str) -> bool:
        return name.rpartition(".")[2].lower() in PHOTO_SUFFIXES or snapshot.photo_names.find(name) is not None

    with path.open("rb") as file:
        for line in iter(lambda: file.readline(_MAX_LINE_BYTES), b""):
            text = line.decode(errors="replace")
            names = text.split()
            if len(names) != 2 or text != " ".join(names) + "\n" or not all(map(is_photo, names)):
                return False
    return True


def _is_rest(snapshot: Snapshot, path: Path) -> bool:
    """It has no signature either. Each path must be that of a photo that is stacked, was set apart, or has gone."""
    from vedute.photos.formats import PHOTO_SUFFIXES
    from vedute.queries.stacks import corrections, stack_of_photos

    if not starts_with(rb"(/|\\\\|[A-Za-z]:\\)")(path):
        return False
    data, apart = path.read_bytes(), set(corrections(snapshot).apart)
    *paths, end = data.split(b"\0" if b"\0" in data else b"\n")
    photos = zip(snapshot.photos(), stack_of_photos(snapshot).tolist(), strict=True)
    stacked = {photo.path for photo, stack in photos if stack or photo.photo in apart}

    def has_gone(other: str) -> bool:
        return (
            Path(other).is_absolute()
            and other.rpartition(".")[2].lower() in PHOTO_SUFFIXES
            and not os.path.lexists(other)
        )

    return not end and all(other in stacked or has_gone(other) for other in map(os.fsdecode, paths))


def _is_our_geojson(path: Path) -> bool:
    """Photos, or a route's stops and lines."""
    ours = {"photo", "duplicate_of", "estimated"}, {"leg", "stop", "photos"}, {"leg", "owner", "length_m"}
    features = json.loads(path.read_bytes())["features"]
    return all(any(keys.issubset(feature["properties"]) for keys in ours) for feature in features)


def _is_our_database(path: Path) -> bool:
    """COLMAP's own has descriptors, and one that is yet to be matched lacks keypoints."""
    query = (
        "SELECT NOT EXISTS (SELECT 1 FROM descriptors) "
        "AND (SELECT count(*) FROM images) = (SELECT count(*) FROM keypoints)"
    )
    with contextlib.closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as database:
        return bool(database.execute(query).fetchone()[0])


def further_headings(snapshot: Snapshot) -> list[str]:
    """Those of the user's own columns in a table of photos. One that is spelled as one of ours gives way."""
    taken, headings = {*_COLUMNS.split(","), *_LATER_COLUMNS, "embedding"}, []
    for heading in snapshot.table.values:
        while heading.lower() in taken:
            heading = f"table_{heading}"
        taken.add(heading.lower())
        headings.append(heading)
    return headings


def _has_our_columns(snapshot: Snapshot, header: list[str]) -> bool:
    """Earlier versions wrote fewer. Any column that would not be written again holds the user's work."""
    first, further = _COLUMNS.split(","), set(further_headings(snapshot))
    further |= {f"'{name}" for name in further}
    later = tuple(name for name in header[len(first) :] if name not in further)
    return header[: len(first)] == first and later in (_LATER_COLUMNS[:count] for count in (0, 1, 3, 4))


def _is_our_csv(snapshot: Snapshot, path: Path) -> bool:
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        return _has_our_columns(snapshot, next(csv.reader(file)))


def _is_our_archive(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return archive.comment == EMBEDDINGS_COMMENT


def _is_our_parquet(snapshot: Snapshot, path: Path) -> bool:
    from pyarrow.parquet import read_schema

    with path.open("rb") as file:
        schema = read_schema(file)
    # Pandas leaves metadata in what it saves, so a column of embeddings that the user added is told from ours.
    return _has_our_columns(snapshot, [name for name in schema.names if name != "embedding" or schema.metadata])


def is_folder_export(format: str, path: Path) -> bool:
    return path.suffix.lower() not in (".html", ".htm") if format == "gallery" else format in _FOLDERS


def check_folder(path: Path) -> None:
    if os.path.lexists(path) and not path.is_dir():
        raise VeduteError(f"{path} is not a folder; name a new or empty folder")


def prepare_file(snapshot: Snapshot, format: str, path: Path) -> None:
    """An export replaces only an empty file or an earlier export, and neither if the collection needs it."""
    if format == "report" and path == snapshot.store.report:  # the collection's own, even if it is damaged
        return
    if os.path.isfile(path):  # noqa: PTH113 (raises for no name)
        _refuse_own_file(snapshot, path)
    prepare_output(path, f"an export as {format}", partial(is_earlier_export, snapshot, format))


def _refuse_own_file(snapshot: Snapshot, path: Path) -> None:
    from vedute.store.file_table import documents, sources

    def is_target(other: str | Path) -> bool:
        return os.path.isfile(other) and path.samefile(other)  # noqa: PTH113 (raises for no name)

    store = snapshot.store
    if any(map(is_target, store.folder.glob("vedute.*"))):
        raise VeduteError(f"{path} is part of the collection; name another file")
    inputs = [source.given for source in sources(store)] + [document.path for document in documents(store)]
    if any(map(is_target, inputs)):
        raise VeduteError(f"the collection is mined from {path}, so it is never overwritten; name another file")
