"""Writing several files so that all of them arrive, or none."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from vedute.errors import VeduteError
from vedute.store.folder import SYSTEM_FILES, is_collection
from vedute.writing import clear_partials, is_partial, partial_beside, remove_partial


def files_below(folder: Path) -> Iterator[Path]:
    """The files and links in a folder and below it, less those that systems and interrupted exports leave."""
    for entry in folder.iterdir() if folder.is_dir() else ():
        if entry.name not in SYSTEM_FILES and not is_partial(entry.name):
            yield from files_below(entry) if entry.is_dir() and not entry.is_symlink() else [entry]


@contextlib.contextmanager
def all_or_nothing(export: Path) -> Iterator[Callable[[Path], Path]]:
    """Yields a function that says where to write each target for now. All are moved into place as the block ends.

    A new folder is filled under a hidden name, so that it appears in one step.
    """
    staged: dict[Path, Path] = {}

    def stage(target: Path) -> Path:
        target = target.resolve()
        first_new = _first_new(target)
        place = staged.setdefault(first_new, partial_beside(first_new)) / target.relative_to(first_new)
        place.parent.mkdir(parents=True, exist_ok=True)
        return place

    try:
        _clear_partials_of(export)
        yield stage
        for target, draft in staged.items():
            if target.is_file():  # a power cut must not take the old file and the new one
                with draft.open("ab") as file:
                    os.fsync(file.fileno())
                shutil.copymode(target, draft)
        for target, draft in staged.items():
            draft.replace(target)
    except OSError as error:
        raise VeduteError(f"cannot write {export}: {error.strerror}") from error
    finally:
        for draft in staged.values():
            remove_partial(draft)


def _first_new(target: Path) -> Path:
    """The target, or the outermost folder that has to be made for it."""
    return next(path for path in (target, *target.parents) if path.parent.exists())


def _clear_partials_of(export: Path) -> None:
    clear_partials(_first_new(export.resolve()).parent)
    for folder, inner, _ in os.walk(export):
        clear_partials(Path(folder))
        inner[:] = [name for name in inner if not is_partial(name) and not is_collection(Path(folder, name))]
