"""The collection and the query photos that a command is given."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import vedute
from vedute.cli.output import note
from vedute.errors import VeduteError


def open_collection(path: Path) -> "vedute.Collection":
    collection = vedute.open(path)
    if not collection.overview().finished:
        note(f"Mining of {path} has not finished, so this is how it stood before. If it was stopped, run it again.")
    return collection


def require_an_answer(answers: Sequence[Any]) -> None:
    """A query that cannot be read is reported among the answers. The command fails only if all are such."""
    if answers and all(answer.error for answer in answers):
        [first, *others] = answers
        raise VeduteError("no query was usable" if others else f"cannot use {first.query}: {first.error}")
