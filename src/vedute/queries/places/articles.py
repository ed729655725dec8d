"""Articles near a position, from Wikipedia or from a user's table of named places."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from vedute.errors import VeduteError
from vedute.metadata.record import (
    clean_text,
)
from vedute.metadata.table_rows import Row, read_table
from vedute.metadata.tables import (
    METADATA_COLUMNS,
    position_in,
)
from vedute.paths import as_path
from vedute.places.gazetteer import Article, Gazetteer, Place, article_url, rank_articles
from vedute.places.tags import Labelled, Tag

_PLACE_COLUMNS = {
    "title": ["title", "name", "article", "pagetitle", "page", "placename", "place", "label", "itemlabel"],
    "url": ["url", "link", "wikipediaurl", "articleurl"],
    **{
        name: headings
        for name, headings in METADATA_COLUMNS.items()
        if name.startswith(("latitude", "longitude", "position"))
    },
}

GazetteerInput = str | os.PathLike | None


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


class Articles:
    """For the length of one call. A service that fails is not asked again, and `warning` tells of it."""

    def __init__(self, gazetteer: GazetteerInput = None, wikipedia: bool = False) -> None:
        self.gazetteer = None if gazetteer is None else _load(as_path(gazetteer))
        self.wikipedia = None
        self.are_wanted = gazetteer is not None or wikipedia
        if wikipedia:
            from vedute.services.wikipedia import Wikipedia

            self.wikipedia = Wikipedia()

    def near(
        self, lat: float, lon: float, tags: Sequence[Tag], photos: Sequence[Labelled]
    ) -> tuple[list[Article], str | None]:
        """The articles for a place whose photos have these tags, the likeliest first, and a warning or None."""
        near = self.gazetteer.near(lat, lon) if self.gazetteer else []
        warning = None
        if self.wikipedia:
            if live := self.wikipedia.around(lat, lon):
                near += live.near(lat, lon)
            else:
                warning = f"Wikipedia's articles are missing: {self.wikipedia.failure}"
        titles = [photo.title for photo in photos if photo.title] if near else []
        return rank_articles(near, tags, titles), warning


def _load(path: Path) -> Gazetteer:
    status = path.stat() if path.is_file() else None
    return _read(path.absolute(), status and (status.st_size, status.st_mtime_ns))


@lru_cache(2)
def _read(path: Path, stamp: object) -> Gazetteer:
    return Gazetteer(read_gazetteer(path))
