"""Verifying a collection's shards, and rebuilding the damaged ones."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from vedute.errors import VeduteError
from vedute.mining.updating import finish, updating
from vedute.pipeline.progress import Progress
from vedute.pipeline.repairing import find_damage, write_off
from vedute.pipeline.run import Run, threads
from vedute.store import files as catalogue
from vedute.store.channels import lost_contents
from vedute.store.folder import Store


@dataclass(frozen=True)
class Checked:
    shards: int
    damaged: tuple[str, ...]  # these have been rebuilt


def check(folder: Path, *, progress: Progress) -> Checked:
    if not os.access(folder, os.W_OK):
        return _check_read_only(folder, progress)
    with updating(folder, progress) as run:
        store = run.store
        count, damaged = find_damage(run)
        write_off(run, damaged)
        finish(run, {source.source for source in catalogue.sources(store)})
        if lost := catalogue.files_with(store, lost_contents(store)):
            raise VeduteError(
                f"damaged shards cannot be rebuilt while originals are out of reach, such as {lost[0].path}. Those "
                "photos are left out for now; plug their disk in and check again, or mine again if they are gone"
            )
    return Checked(count, tuple(damaged))


def _check_read_only(folder: Path, progress: Progress) -> Checked:
    with threads(None) as pool, contextlib.closing(Store(folder)) as store, store.catalogue.reading():
        count, damaged = find_damage(Run(store, store.settings, *pool, progress))
    if damaged:
        raise VeduteError(f"{folder} is read-only, so its damaged shards cannot be rebuilt: {', '.join(damaged)}")
    return Checked(count, ())
