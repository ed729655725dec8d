"""Pairs to verify that the user brings."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from vedute.errors import UsageError
from vedute.ids import ContentId
from vedute.metadata.tables import read_pairs_table
from vedute.mining.run import Run
from vedute.sources.photo_names import PhotoNames
from vedute.store import pair_table
from vedute.store.file_table import File

PairsInput = str | os.PathLike | Iterable[tuple[str | os.PathLike, str | os.PathLike]]


def read_pairs(pairs: PairsInput) -> list[tuple[str, str]]:
    """Pairs of names, from a file or as they are."""
    if isinstance(pairs, str | os.PathLike):
        return read_pairs_table(Path(pairs))
    try:
        return [(os.fspath(a), os.fspath(b)) for a, b in pairs]
    except (TypeError, ValueError):
        raise UsageError("pairs must be a file, or a list in which each item is two photos' names") from None


def propose_given(
    run: Run, pairs: Sequence[tuple[str, str]], photos: Mapping[str, File], original_of: Mapping[ContentId, ContentId]
) -> None:
    if not pairs:
        return
    names, files = PhotoNames([(name, file.path) for name, file in photos.items()]), list(photos.values())
    found = {written: names.find(written) for pair in pairs for written in pair}
    content = {written: original_of[files[i].content_id] for written, i in found.items() if i is not None}
    known = [(content[a], content[b]) for a, b in pairs if a in content and b in content]
    if len(known) < len(pairs):
        example = next(written for written in found if written not in content)
        run.progress.note(f'{len(pairs) - len(known):,} of {len(pairs):,} pairs name no photo, such as "{example}".')
    with run.store.catalogue.writing():
        pair_table.propose_again(run.store, np.array(known, np.int64).reshape(-1, 2))
        run.store.state.is_screening = False
