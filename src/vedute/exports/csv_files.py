"""Writing CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from vedute.writing import write_whole


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(header)
    table.writerows([f"'{cell}" if _is_formula(cell) else cell for cell in row] for row in rows)
    write_whole(path, text.getvalue().encode(errors="backslashreplace"))


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and cell.lstrip(" \n").startswith(("=", "+", "-", "@", "\t", "\r"))
