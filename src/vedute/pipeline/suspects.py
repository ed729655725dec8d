"""Files that may have brought an earlier run down.

A decoder that crashes or hangs takes the whole process with it. So each worker leaves a note of the file it has
open, and the next run tries those files in a process of their own. Most are innocent: the run was just killed.
"""

import contextlib
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from vedute.errors import UnreadablePhoto
from vedute.photos.probing import probe
from vedute.pipeline.run import Run
from vedute.sources.originals import read_original
from vedute.store import files as catalogue


@contextlib.contextmanager
def leaving_notes(folder: Path) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each file's number before decoding it."""
    note = folder / uuid.uuid4().hex
    try:
        with note.open("wb", buffering=0) as file:

            def opening(number: int) -> None:
                file.seek(0)
                file.write(number.to_bytes(8))

            yield opening
    finally:
        note.unlink(missing_ok=True)


def try_suspects(run: Run) -> None:
    notes = list(run.store.notes.iterdir())
    if not notes:
        return
    numbers = {int.from_bytes(note.read_bytes()) for note in notes}
    known = catalogue.files(run.store)
    for suspect in known:
        if suspect.file in numbers:
            run.progress.note(f"Checking {suspect.path}, which was open when the last run ended.")
            if problem := _probe(run, suspect.path):
                with run.store.catalogue.writing():
                    for file in known:
                        if file == suspect or (file.content is not None and file.content == suspect.content):
                            catalogue.put_outcome(run.store, file, file.content, problem, is_fatal=True)
    for note in notes:
        note.unlink(missing_ok=True)


def _probe(run: Run, path: str) -> str | None:
    try:
        data = read_original(run.addresses.get(path, path))
    except UnreadablePhoto:
        return None
    return probe(data, max_side=run.settings.max_side)
