"""What a search or a hunt for leaks found, as one flat CSV table."""

from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

from vedute.errors import UsageError
from vedute.exports.tables import write_csv
from vedute.progress import Progress
from vedute.queries.search.dispatch import search
from vedute.queries.search.results import ROW_FIELDS, Searches
from vedute.queries.snapshot import Snapshot
from vedute.writing import prepare_output, starts_with


def prepare_table(path: Path, header: Sequence[str], kind: str) -> None:
    if path.suffix.lower() not in (".csv", ""):
        raise UsageError(f"{kind} is written as CSV, so its name must end in .csv, not {path.name}")
    prepare_output(path, kind, starts_with(",".join(header).encode() + rb"\r?\n"))


def write_table(path: Path, header: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    write_csv(path, header, map(itemgetter(*header), rows))


def saved_search(
    snapshot: Snapshot, photos: Sequence[Any], output: Path | None, progress: Progress, **options: Any
) -> Searches:
    """Search, and write the results to `output` if there is one."""
    if output:
        prepare_table(output, ROW_FIELDS, "a table of search results")
    found = search(snapshot, photos, progress, **options)
    if output:
        write_table(output, ROW_FIELDS, found.rows())
    return found
