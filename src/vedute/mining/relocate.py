"""Pointing a source at its new place."""

from pathlib import Path

from vedute.mining.updating import finish, updating
from vedute.pipeline import survey as sources
from vedute.pipeline.progress import Progress


def relocate(folder: Path, old: str, new: str, *, progress: Progress) -> None:
    with updating(folder, progress) as run:
        sources.relocate(run.store, old, new, progress)
        finish(run)
