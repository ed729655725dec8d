"""Articles near a position, from the sources that the user chose."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from vedute.photos.gazetteer_tables import read_gazetteer
from vedute.places.gazetteer import Article, Gazetteer, rank_articles
from vedute.places.tags import Labelled, Tag

GazetteerInput = str | os.PathLike | None


class Articles:
    """For the length of one call. A service that fails is not asked again, and `warning` tells of it."""

    def __init__(self, gazetteer: GazetteerInput = None, wikipedia: bool = False) -> None:
        self.gazetteer = None if gazetteer is None else _load(Path(gazetteer).expanduser())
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
