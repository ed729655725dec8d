"""What a search of any kind answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vedute.queries.pictured import MAX_DRAWN, Pictured, Sheet, Thumbnails
from vedute.queries.snapshot import Snapshot

Box = tuple[float, float, float, float]  # left, top, right, bottom, in pixels of the upright original

DEFAULT_RESULTS = 20
ROW_FIELDS = ("query", "rank", "photo", "path", "score", "inliers", "verified", "via", "error")
_OUTLINE = (255, 196, 0)


@dataclass(frozen=True)
class Result(Pictured):
    """A photo that a search found.

    Attributes:
        photo: The photo's name.
        path: Its absolute path.
        score: 1 + the similarity of Yang 2011, eq. 4.1, if it is verified, and otherwise at most 1. Where a query
            has only weak matches, the similarity counts less for a photo that shows them larger or smaller.
        inliers: The points that agree with the query; 0 unless it is verified.
        verified: Whether the query itself passed the geometric check against this photo.
        via: The verified photo from which the match graph leads here.
        region: What matched, in pixels of this photo's upright original.
        query_region: The same in the query's.

    Examples:
        >>> [found] = collection.search("new.jpg")
        >>> best = found.results[0]
        >>> best.verified, best.score > 1
        (True, True)
    """

    photo: str
    path: str
    score: float
    inliers: int
    verified: bool
    via: str | None
    region: Box | None
    query_region: Box | None

    def draw(self) -> Image.Image:
        """Draw the photo's thumbnail, with a box around what matched.

        Returns:
            The picture.

        Examples:
            >>> [found] = collection.search("new.jpg")
            >>> found.results[0].draw().save("best.jpg")
        """
        from PIL import ImageDraw

        image = self.thumbnail().convert("RGB")
        if self.region:
            corners = [corner * image.width / self._pictures.width for corner in self.region]
            ImageDraw.Draw(image).rectangle(corners, outline=_OUTLINE, width=3)
        return image

    def _repr_jpeg_(self) -> bytes | None:
        return self.draw()._repr_jpeg_()


@dataclass(frozen=True)
class Search:
    """What a search found for one query.

    Attributes:
        query: The query, as given.
        results: The photos found, the verified ones first.
        error: Why the query could not be used.

    Examples:
        >>> [found] = collection.search("new.jpg")
        >>> found.query, found.error
        ('new.jpg', None)
    """

    query: str
    results: tuple[Result, ...]
    error: str | None

    def draw(self) -> Image.Image:
        """Draw the first hundred results as a contact sheet.

        Returns:
            The picture.

        Examples:
            >>> [found] = collection.search("new.jpg")
            >>> found.draw().save("found.jpg")
        """
        from vedute.drawing.sheet import contact_sheet

        shown = self.results[:MAX_DRAWN]
        return contact_sheet(
            [r.draw() for r in shown], [f"{n}. {r.photo} ({_remark(r)})" for n, r in enumerate(shown, 1)]
        )

    def _repr_jpeg_(self) -> bytes | None:
        return self.draw()._repr_jpeg_() if self.results else None


class Searches(Sheet[Search]):
    """A list with an answer for each query. A notebook shows it, and any slice of it, as contact sheets.

    Examples:
        >>> first, second = collection.search("new.jpg", "tower-1.jpg")
    """

    def rows(self) -> list[dict[str, Any]]:
        """All the answers as one flat table, which `pandas.DataFrame` takes.

        Returns:
            A row for each result, with its `query` and its `rank` from 1. A query with no result has one row.

        Examples:
            >>> [row["rank"] for row in collection.search("new.jpg", "tower-1.jpg", k=2).rows()]
            [1, 2, 1, 2]
        """
        return [
            {name: getattr(result, name, None) for name in ROW_FIELDS}
            | {"query": s.query, "rank": rank, "error": s.error}
            for s in self
            for rank, result in list[Any](enumerate(s.results, 1)) or [(None, None)]
        ]

    def draw(self) -> Image.Image:
        """Draw one contact sheet under another.

        Returns:
            The picture.

        Examples:
            >>> collection.search("new.jpg", "tower-1.jpg").draw().save("found.jpg")
        """
        return Image.fromarray(np.vstack([np.asarray(each.draw()) for each in self or [Search("", (), None)]]))

    def _repr_jpeg_(self) -> bytes | None:
        counts = np.cumsum([len(search.results) for search in self])
        first = self[: min(MAX_DRAWN, 1 + int(np.searchsorted(counts, MAX_DRAWN)))]
        return first.draw()._repr_jpeg_() if any(search.results for search in first) else None


def _remark(result: Result) -> str:
    return f"{result.inliers} inliers" if result.verified else "indirect" if result.via else "unverified"


def scored_by_cosine(snapshot: Snapshot, nodes: NDArray[np.intp], cosines: NDArray[np.float32]) -> Iterator[Result]:
    numbers = snapshot.columns.photo_of_node[nodes]
    for number, photo, cosine in zip(numbers, snapshot.photos(numbers), cosines.clip(-1, 1).tolist(), strict=True):
        named = photo.photo, photo.path, round(cosine, 6)
        yield Result(*named, 0, False, None, None, None, _thumbnails=Thumbnails.of(snapshot, [number]))
