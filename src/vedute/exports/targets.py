"""Where an export may go, and how several files get there whole or not at all."""

import contextlib
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from vedute.errors import VeduteError
from vedute.queries.snapshot import Snapshot
from vedute.store.folder import SYSTEM_FILES

_NOT_PORTABLE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|[. ]$|^$')
_STEM_BYTES = 180  # leaves room for a prefix and suffixes, within the 255 that file systems allow


def check_target(snapshot: Snapshot, path: Path, *, is_folder: bool = False) -> None:
    if is_folder:
        if os.path.lexists(path) and not path.is_dir():
            raise VeduteError(f"{path} is not a folder; name a new or empty folder")
    elif path.is_dir():
        raise VeduteError(f"{path} is a folder; name a file")
    elif path.is_file():
        refuse_picture(path)
        _refuse_own_file(snapshot, path)
    elif path.exists():
        raise VeduteError(f"{path} is a pipe or a device; name a file")
    elif not path.absolute().parent.is_dir():
        raise VeduteError(f"cannot write {path}: there is no folder {path.parent}")


def refuse_picture(path: Path) -> None:
    """A slip of the shell must not cost the user a photo."""
    from vedute.photos.formats import SIGNATURE_BYTES, sniff

    if path.is_file():
        with path.open("rb") as file:
            if sniff(file.read(SIGNATURE_BYTES)):
                raise VeduteError(f"{path} is a picture, and is never overwritten; name another file")


def _refuse_own_file(snapshot: Snapshot, path: Path) -> None:
    store, target = snapshot.store, path.resolve()
    if target.parent.is_relative_to(store.folder) and target.suffix in (".sqlite", ".npy", ".index", ".lock"):
        raise VeduteError(f"{path} is part of the collection; name another file")
    if target != store.report:
        from vedute.pipeline.annotating import documents
        from vedute.store.files import sources

        inputs = [source.given for source in sources(store)] + [document.path for document in documents(store)]
        if str(target) in map(os.path.realpath, inputs):
            raise VeduteError(f"the collection is mined from {path}, so it is never overwritten; name another file")


def portable(name: str) -> str:
    """A name for one file or folder that every system accepts."""
    path = PurePosixPath(_NOT_PORTABLE.sub("_", name))
    return path.stem.encode()[:_STEM_BYTES].decode(errors="ignore") + path.suffix[:12]


def files_below(folder: Path) -> Iterator[Path]:
    """The files and links in a folder and below it, less those that systems and interrupted exports leave."""
    for entry in folder.iterdir() if folder.is_dir() else ():
        if entry.name not in SYSTEM_FILES and entry.suffix != ".partial":
            yield from files_below(entry) if entry.is_dir() and not entry.is_symlink() else [entry]


@contextlib.contextmanager
def all_or_nothing(export: Path) -> Iterator[Callable[[Path], Path]]:
    """Yields a function that says where to write each target for now. All are moved into place as the block ends.

    A new folder is filled under a hidden name, so that it appears in one step.
    """
    staged: dict[Path, Path] = {}

    def stage(target: Path) -> Path:
        target = target.resolve()
        first_new = next(path for path in (target, *target.parents) if path.parent.exists())
        partial = staged.setdefault(first_new, first_new.with_name(f".{uuid.uuid4().hex}.partial"))
        place = partial / target.relative_to(first_new)
        place.parent.mkdir(parents=True, exist_ok=True)
        return place

    try:
        yield stage
        for target, partial in staged.items():
            if target.is_file():  # a power cut must not take the old file and the new one
                with partial.open("ab") as file:
                    os.fsync(file.fileno())
                shutil.copymode(target, partial)
        for target, partial in staged.items():
            partial.replace(target)
    except OSError as error:
        raise VeduteError(f"cannot write {export}: {error.strerror}") from error
    finally:
        for partial in staged.values():
            with contextlib.suppress(OSError):
                shutil.rmtree(partial) if partial.is_dir() else partial.unlink()
