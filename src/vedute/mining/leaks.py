"""Finding the leaks between two sets of photos, by mining them together."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path

from vedute.errors import UsageError, VeduteError
from vedute.exports.findings import prepare_table, write_table
from vedute.methods import choose
from vedute.paths import as_path
from vedute.progress import Progress
from vedute.queries.leaks import LEAK_KINDS, Leak, LeakKind, leaks_between
from vedute.queries.search.query_sets import photos_in
from vedute.queries.snapshot import reading
from vedute.sources.folders import display_name
from vedute.store.file_table import sources
from vedute.store.folder import is_collection
from vedute.store.summary import names_and_paths
from vedute.wording import counted

_HEADER = [field.name for field in fields(Leak)]


def find_leaks(
    mine: Callable[..., object],
    train: str,
    test: str,
    *,
    up_to: LeakKind,
    output: Path | None,
    collection: Path | None,
    progress: Progress,
) -> list[Leak]:
    """Each set is a source or a collection. Without a `collection` to keep the work in, it is thrown away."""
    choose("kind of leak", up_to, dict.fromkeys(LEAK_KINDS))
    if output:
        prepare_table(output, _HEADER, "a table of leaks")
    (trained, train_sources), (tested, test_sources) = _photos_of(train), _photos_of(test)
    if tested.keys() == trained.keys():
        raise UsageError("the training set and the test set are the same files")
    with contextlib.ExitStack() as stack:
        folder = collection or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="vedute-")), "leaks")
        wanted, settings = [*train_sources, *test_sources], {}
        mined = [
            (len(photos), given, own)
            for photos, given, own in ((trained, train, train_sources), (tested, test, test_sources))
            if is_collection(as_path(given))
        ]
        if mined and not os.path.lexists(folder):
            _, larger, known = max(mined)
            with reading(larger) as snapshot:  # so that nobody writes to it meanwhile
                shutil.copytree(snapshot.store.folder, folder, copy_function=_copy_or_link)
            wanted = [source for source in wanted if source not in known] or wanted
            settings["text_search"] = False  # it would take far longer than all the rest
        mine(wanted, folder, **settings)
        with reading(folder) as snapshot:
            read = {path for _, path in names_and_paths(snapshot.store)}
            for name, photos in (train, trained), (test, tested):
                if len(missing := [path for path in photos if path not in read]) == len(photos):
                    raise VeduteError(f"no photo of {name} could be read, so nothing was checked")
                if missing:
                    progress.warn(
                        f"{counted(len(missing), 'file')} of {name} could not be checked, such as {missing[0]}"
                    )
            found = leaks_between(snapshot, trained, tested, up_to, progress)
    if output:
        write_table(output, _HEADER, map(vars, found))
    return found


def _photos_of(written: str) -> tuple[dict[str, str], list[str]]:
    """Their names by their paths, and the sources that hold them."""
    if not is_collection(as_path(written)):
        return {path: display_name(name) for path, name in photos_in(written).items()}, [written]
    with reading(written) as snapshot:
        photos = {path: name for name, path in names_and_paths(snapshot.store)}
        return photos, [source.given for source in sources(snapshot.store)]


def _copy_or_link(source: str, target: str) -> None:
    """Shards never change, and are most of a collection."""
    with contextlib.suppress(OSError):
        if source.endswith(".npy"):
            return os.link(source, target)
    shutil.copy(source, target)
    return None
