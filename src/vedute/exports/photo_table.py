"""A row for each photo, with its metadata and its place among the views, and that table as CSV."""

from dataclasses import fields
from typing import Any

from vedute.exports.csv_files import write_csv
from vedute.exports.formats import Export, Exported
from vedute.store.summary import Photo

COLUMNS = [*(field.name for field in fields(Photo)), "rank", "covers"]


def photo_rows(export: Export) -> list[dict[str, Any]]:
    """Values by `COLUMNS`. What is unknown is None."""
    views = (export.chosen.ranked.get(photo.photo) for photo in export.chosen.photos)
    return [
        vars(photo) | {"rank": view and view.rank, "covers": view and view.covers}
        for photo, view in zip(export.chosen.photos, views, strict=True)
    ]


def flat_rows(export: Export) -> list[dict[str, Any]]:
    """The same for formats that have no lists."""
    return [row | {"tags": _joined(row["tags"]) or None} for row in photo_rows(export)]


def _joined(tags: tuple[str, ...]) -> str:
    # Without a semicolon, `mine --metadata` would take the comma in a lone tag for the separator.
    return "; ".join(tags) + ";" * (len(tags) == 1 and "," in tags[0])


def write(export: Export) -> Exported:
    rows = flat_rows(export)
    write_csv(export.path, COLUMNS, ([row[column] for column in COLUMNS] for row in rows))
    return export.done(len(rows))
