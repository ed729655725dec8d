"""Tables of photos and of edges, as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from vedute.exports.formats import Chosen, Export, Exported
from vedute.exports.targets import further_headings
from vedute.queries.browse import edge_rows
from vedute.queries.components import components_of_nodes
from vedute.queries.labels import Column, columns_of
from vedute.queries.snapshot import Snapshot
from vedute.queries.themes import themes_of_nodes
from vedute.queries.views import ranks_and_covers
from vedute.store.summary import Photo
from vedute.writing import write_whole

_FIELDS = [field.name for field in fields(Photo) if field.name not in ("quality", "columns")]
COLUMNS = [*_FIELDS, "rank", "covers", "quality"]

_FORMULA = re.compile(r"(?!-\d+(\.\d+)?([eE][-+]?\d+)?\Z)[ \n]*[-=+@\t\r]")


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], *, is_harmless: bool = False
) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front, unless the caller knows of none."""
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(_defused(header))
    table.writerows(rows if is_harmless else map(_defused, rows))
    write_whole(path, text.getvalue().encode(errors="backslashreplace"))


def _defused(row: Sequence[object]) -> list[object]:
    return [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]


def write_edges(export: Export) -> Exported:
    rows, is_harmless = (
        edge_rows(export.snapshot, export.chosen.numbers),
        not any(map(_FORMULA.match, export.snapshot.names())),
    )
    write_csv(export.path, ["a", "b", "inliers", "similarity"], rows, is_harmless=is_harmless)
    return export.done(len(export.chosen.numbers))


def photo_columns(chosen: Chosen) -> dict[str, list[Any]]:
    """Values by `COLUMNS`. What is unknown is None."""
    ranks, covers = (values[chosen.numbers] for values in ranks_and_covers(chosen.snapshot, chosen.all_views))
    found = {"rank": _or_none(ranks), "covers": np.where(ranks > 0, covers, None).tolist()}  # type: ignore[call-overload]
    return {name: found[name] if name in found else list(map(attrgetter(name), chosen.photos)) for name in COLUMNS}


def group_columns(chosen: Chosen) -> dict[str, list[Any]]:
    snapshot = chosen.snapshot
    nodes = snapshot.columns.node[chosen.numbers]
    return {
        "theme": _or_none(themes_of_nodes(snapshot)[0][nodes]),
        "component": _or_none(components_of_nodes(snapshot)[nodes]),
    }


def further_columns(snapshot: Snapshot) -> dict[str, Column]:
    return dict(zip(further_headings(snapshot), columns_of(snapshot.table), strict=True))


def _or_none(numbers: np.ndarray) -> list[int | None]:
    return [number or None for number in numbers.tolist()]


def photo_rows(export: Export) -> list[dict[str, Any]]:
    return [dict(zip(COLUMNS, row, strict=True)) for row in zip(*photo_columns(export.chosen).values(), strict=True)]


def flat_rows(export: Export) -> list[dict[str, Any]]:
    """The same for formats that have no lists."""
    return [row | {"tags": joined_tags(row["tags"]) or None} for row in photo_rows(export)]


def joined_tags(tags: Sequence[str]) -> str:
    # Without a semicolon, `mine --metadata` would take the comma in a lone tag for the separator.
    return "; ".join(tags) + ";" * (len(tags) == 1 and "," in tags[0])


def write_photos(export: Export) -> Exported:
    chosen = export.chosen
    columns = photo_columns(chosen) | group_columns(chosen)
    columns["tags"] = list(map(joined_tags, columns["tags"]))
    for name, column in further_columns(export.snapshot).items():
        columns[name] = [column.texts[code] for code in column.codes[chosen.numbers].tolist()]
    write_csv(export.path, list(columns), zip(*columns.values(), strict=True))
    return export.done(len(chosen.numbers))
