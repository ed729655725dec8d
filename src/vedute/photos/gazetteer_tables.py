"""A user's table of named places."""

import os
import re

from vedute.errors import VeduteError
from vedute.photos.metadata import clean_text
from vedute.photos.tables import METADATA_COLUMNS, position_in
from vedute.photos.user_tables import Row, read_table
from vedute.places.gazetteer import Place, article_url

_PLACE_COLUMNS = {
    "title": ["title", "name", "article", "pagetitle", "page", "placename", "place", "label", "itemlabel"],
    "url": ["url", "link", "wikipediaurl", "articleurl"],
    **{
        name: headings
        for name, headings in METADATA_COLUMNS.items()
        if name.startswith(("latitude", "longitude", "position"))
    },
}


def read_gazetteer(path: str | os.PathLike) -> list[Place]:
    """The rows of a CSV, TSV or JSON table that have a title and a position. Raises `VeduteError`."""
    places = [place for row in read_table(path, _PLACE_COLUMNS, required=["title"]) if (place := _place(row))]
    if not places:
        raise VeduteError(f"{path}: found no place with a position; head the columns title, lat and lon")
    return places


def _place(row: Row) -> Place | None:
    title, position = clean_text(row.cells.get("title", "").replace("_", " ")), position_in(row)
    axes = [axis for axis in ("latitude", "longitude") if axis in row.cells]
    if len(axes) == 1:
        raise row.error(axes[0], "is only half of a position; fill both columns lat and lon")
    if position.lat is None and any(re.search("[1-9]", row.cells[axis]) for axis in axes):
        raise VeduteError(f"{row.where}: the position is not on Earth; check that lat and lon are not swapped")
    if title is None or position.lat is None or position.lon is None:
        return None
    # It ends up as a link in a page.
    if "url" in row.cells and not re.match("https?://", row.cells["url"], re.IGNORECASE):
        raise row.error("url", "is not a web address; start it with https://")
    url = row.cells.get("url") or article_url(title.replace("\u2019", "'"))  # spreadsheets curl apostrophes
    return Place(title, position.lat, position.lon, url)
