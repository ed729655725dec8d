"""What every command shares: opening its collection and query photos, and giving its answer.

That is JSON alone on standard output, or a table for people. Messages go to standard error.
Commands raise `VeduteError` or `UsageError`, which `main` prints.
"""

import contextlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import vedute
from vedute.errors import VeduteError
from vedute.progress import TerminalProgress, printable
from vedute.queries.records import json_text

if TYPE_CHECKING:
    from vedute.queries.browse import Skipped


_SKIPPED_SHOWN = 20

Json = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]


def print_json(value: Any) -> None:
    print(json_text(value))


def say(message: str) -> None:
    """A result for people."""
    print(printable(message))


def note(message: str) -> None:
    """A message that is not the result."""
    print(printable(message), file=sys.stderr)


def warn(warnings: Iterable[str | None]) -> None:
    """Each different one, once."""
    for warning in dict.fromkeys(filter(None, warnings)):
        note(warning)


def note_skipped(skipped: Sequence["Skipped"]) -> None:
    for file in skipped[:_SKIPPED_SHOWN]:
        note(f"Skipped {file.path}: {file.reason}")
    if len(skipped) > _SKIPPED_SHOWN:
        note(f"Skipped {len(skipped) - _SKIPPED_SHOWN:,} more; --json lists them all.")


@contextlib.contextmanager
def running_kernels() -> Iterator[None]:
    """Explain the pause of a first run. This loads Numba."""
    from vedute.mining.run import announcing_compilation

    with announcing_compilation(TerminalProgress()):
        yield


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, with numbers to the right. Rich's tables take a minute for 100,000 rows, and cut names short."""
    columns = map(_aligned, zip(header, *rows, strict=True))
    heading, *lines = ("  ".join(line).rstrip() for line in zip(*columns, strict=True))
    typer.secho(heading, bold=True)
    sys.stdout.write("".join(f"{line}\n" for line in lines))


def _aligned(column: Sequence[object]) -> list[str]:
    from rich.cells import cell_len

    texts = list(map(_text, column))
    widths = [len(text) if text.isascii() else cell_len(text) for text in texts]
    most, is_number = max(widths), any(issubclass(kind, int | float) for kind in set(map(type, column)))
    pad = str.rjust if is_number else str.ljust
    return [pad(text, most + len(text) - width) for text, width in zip(texts, widths, strict=True)]


def _text(cell: object) -> str:
    if isinstance(cell, (list, tuple)):
        return ", ".join(map(_text, cell))
    return "-" if cell is None else printable(str(cell)).replace("\n", " ")


def position(lat: float | None, lon: float | None) -> str | None:
    return None if lat is None else f"{lat:.5f}, {lon:.5f}"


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
