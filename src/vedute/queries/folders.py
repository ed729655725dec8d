"""The folders that photos lie in."""

import os
import posixpath
from dataclasses import dataclass

import numpy as np

from vedute.errors import UsageError
from vedute.paths import as_path
from vedute.queries.filters import Name
from vedute.queries.snapshot import Snapshot, cached_per_snapshot
from vedute.sources.exclusions import folded
from vedute.sources.folders import display_name
from vedute.store.file_table import sources
from vedute.store.summary import names_and_paths
from vedute.views.graph import BoolArray, IntArray


@dataclass(frozen=True)
class Folder:
    """Each of these has forward slashes and one at its end, unless it is empty."""

    path: str
    source: str  # the last part of its source's path
    below: str  # its path below that source
    in_names: str  # as its photos' names begin; that is `below`, unless two sources hold the same name


@cached_per_snapshot
def folders(snapshot: Snapshot) -> tuple[list[Folder], IntArray]:
    """The folders that hold photos, and each photo's place among those, with shape (photos,)."""
    places: dict[tuple[str, str], int] = {}
    of_photo = [
        places.setdefault((_folder_of(name), _folder_of(path.replace(os.sep, "/"))), len(places))
        for name, path in names_and_paths(snapshot.store)
    ]
    roots = [source.location.replace(os.sep, "/") for source in sources(snapshot.store)]
    roots = [root for root in roots if root.endswith("/")]
    found = []
    for in_names, path in places:
        root = next((root for root in roots if path.startswith(root)), None)
        source = posixpath.basename(root.rstrip("!/")) + "/" if root else ""
        below = path.removeprefix(root) if root else in_names
        found.append(Folder(*map(display_name, (path, source, below, in_names))))
    return found, np.array(of_photo, np.int64)


def _folder_of(path: str) -> str:
    return path[: path.rfind("/") + 1]


def photos_under(snapshot: Snapshot, written: str | os.PathLike[str]) -> BoolArray:
    """The photos in a folder or below it, given its path, or its path below its source with or without the source."""
    known, of_photo = folders(snapshot)
    text = os.fspath(written).strip()
    if not isinstance(written, Name):
        path = _as_folder(os.path.realpath(as_path(text)))
        if any(within := [folder.path.startswith(path) for folder in known]):
            return np.array(within)[of_photo]
    name = _as_folder(posixpath.normpath(text.replace("\\", "/")) if "://" not in text else text)
    for spelled in (str, folded):
        within = [
            any(spelled(own).startswith(spelled(name)) for own in (f.below, f.source + f.below, f.in_names, f.path))
            for f in known
        ]
        if any(within):
            return np.array(within)[of_photo]
    example = next((f"; there is {folder.below[:-1]}" for folder in known if folder.below), "")
    raise UsageError(f'no photo of the collection is under a folder called "{text}"{example}')


def _as_folder(path: str) -> str:
    return display_name(path.replace(os.sep, "/")).rstrip("/") + "/"
