"""A collection's folder: making it, opening it, and letting one writer in at a time."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from vedute.errors import VeduteError
from vedute.settings import Settings
from vedute.store.catalogue import Catalogue, empty_catalogue
from vedute.store.shards import Shards
from vedute.writing import write_whole

_CATALOGUE = "vedute.sqlite"
_LOCK = "vedute.lock"
SYSTEM_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}


def is_collection(folder: Path) -> bool:
    return os.path.isfile(folder / _CATALOGUE)  # noqa: PTH113 (Path.is_file raises in a closed folder)


def check_usable(folder: Path) -> None:
    """Refuse to make a collection among somebody's files."""
    if is_collection(folder) or not os.path.lexists(folder):
        return
    if not folder.is_dir():
        raise VeduteError(f"{folder} is not a folder; name a new or empty folder for the collection")
    names = {path.name for path in folder.iterdir()} - SYSTEM_FILES
    if _LOCK in names:  # an earlier run died while making the collection
        names = {name for name in names - {_LOCK} if not name.endswith(".partial")}
    if names:
        raise VeduteError(f"{folder} holds other files; name a new or empty folder for the collection")


class Store:
    """An open collection."""

    def __init__(self, folder: Path) -> None:
        if not is_collection(folder):
            if os.path.lexists(folder) and folder.is_dir() and not os.access(folder, os.X_OK):
                raise VeduteError(f"cannot read {folder}: Permission denied")
            problem = "is not a collection" if folder.exists() else "does not exist"
            raise VeduteError(f"{folder} {problem}; make one with `vedute mine PHOTOS -o COLLECTION`")
        self.folder = folder.resolve()
        self.catalogue = Catalogue(self.folder / _CATALOGUE)
        self.shards = Shards(self.folder)
        self.report = self.folder / "report.html"
        self.notes = self.folder / "decoding"  # which file each worker has open; see pipeline.suspects

    @property
    def settings(self) -> Settings:
        return Settings(**self.catalogue.get("settings", {}))

    def remember(self, settings: Settings) -> None:
        self.catalogue.put("settings", asdict(settings))

    def index_shards(self) -> set[str]:
        index = self.catalogue.get("index")
        return {index["vocabulary"], index["weights"], *index["segments"]} - {None} if index else set()

    def meaning_shards(self) -> list[str]:
        """None, or the shard of `store.meaning`, which in a large collection is followed by an index."""
        return self.catalogue.get("meaning", [])

    def shards_in_use(self) -> set[str]:
        held = self.catalogue.column("SELECT DISTINCT shard FROM holdings")
        return {*held, *self.index_shards(), *self.meaning_shards(), self.catalogue.get("summary")} - {None}

    def sweep(self) -> None:
        self.shards.keep_only(self.shards_in_use())
        for partial in self.folder.glob("*.partial"):
            partial.unlink()
        for index in self.folder.glob("shards/*.index"):
            if index.name not in self.meaning_shards():
                with contextlib.suppress(PermissionError):  # on Windows, while a reader has it mapped
                    index.unlink()

    def close(self) -> None:
        self.catalogue.close()
        self.shards.read.cache_clear()


@contextlib.contextmanager
def open_for_writing(folder: Path) -> Iterator[Store]:
    """Make the collection if need be, and hold its lock, which dies with the process.

    A collection that this call made, and that still holds no photo, is removed again if an error refuses the work.
    """
    from filelock import FileLock, Timeout  # slow to import, and readers never need it

    check_usable(folder)
    missing = [path for path in (folder.absolute(), *folder.absolute().parents) if not path.exists()]
    lock = FileLock(folder / _LOCK, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise VeduteError(f"another vedute is writing to {folder}; wait until it has finished") from None
    except OSError as error:
        raise VeduteError(f"cannot write to {folder}: {error.strerror}") from error
    is_new = not is_collection(folder)
    is_abandoned = False
    try:
        if is_new:
            write_whole(folder / _CATALOGUE, empty_catalogue())
        with contextlib.closing(Store(folder)) as store:
            for inner in ("shards", store.notes.name):
                (folder / inner).mkdir(exist_ok=True)
            try:
                yield store
            except VeduteError:
                is_abandoned = is_new and not store.catalogue.rows("SELECT 1 FROM contents LIMIT 1")
                raise
    finally:
        lock.release()
        if is_abandoned:
            _remove(folder, missing)


def _remove(folder: Path, made: list[Path]) -> None:
    for path in folder.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name not in SYSTEM_FILES:
            path.unlink()
    for path in made:
        with contextlib.suppress(OSError):
            path.rmdir()
