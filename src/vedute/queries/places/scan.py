"""Locating a photo by matching it with one view after another, as far as the first match (Yang 2011, ch. 6).

The dissertation tries all views in one order. Here each query tries its likeliest, and then looks again at near misses.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.errors import UnreadablePhoto, VeduteError
from vedute.ids import Node
from vedute.matching.second_look import QUICK, CloserPhoto, look_again, support, upright
from vedute.matching.verification import Verdict, verify
from vedute.queries.query_image import PhotoInput, QueryImage, each_photo, name_of
from vedute.queries.search.index import Options, SearchIndex
from vedute.queries.search.look_alikes import LookAlikes
from vedute.queries.snapshot import Snapshot
from vedute.queries.subsets import Subset, nodes_of
from vedute.simd.threads import usable_cores
from vedute.views.graph import BoolArray

MAX_VIEWS = 60  # that get a first look

_BY_INDEX_ALONE = 3  # most queries match one of these, and so need not wait for the model
_MIN_SUPPORT = 6  # that makes a near miss
_NEAR_MISSES, _CLIMBS = 4, 2  # whose pixels are compared; and those that go on to upright features
_CACHED_VIEWS = 128

Embed = Callable[[], NDArray[np.float32] | None]


@dataclass(frozen=True)
class Scanned:
    """What `Collection.scan` found for one photo.

    Attributes:
        query: The query, as given.
        tried: How many matches were tried. A second look at a view counts again.
        photo: The first view that matched.
        inliers: The points that agree with that view.
        lat: That view's position, in WGS 84 degrees.
        lon: Likewise.
        error: Why the query could not be read.

    Examples:
        >>> [found] = collection.scan("new.jpg")
        >>> found.photo.startswith("bridge")
        True
    """

    query: str
    tried: int
    photo: str | None = None
    inliers: int | None = None
    lat: float | None = None
    lon: float | None = None
    error: str | None = None


class FirstMatch(NamedTuple):
    tried: int
    view: Node | None = None
    inliers: int | None = None


class Scanner:
    """Scans the nodes `among`. Like `SearchIndex`, it never opens the catalogue once it is built."""

    def __init__(self, snapshot: Snapshot, among: BoolArray) -> None:
        self._index = index = SearchIndex.of(snapshot)
        self.alike = LookAlikes.of(snapshot)
        self._views = np.flatnonzero(among & index.is_held)
        self._view = lru_cache(_CACHED_VIEWS)(lambda node: CloserPhoto(index.photo(node)))

    def first_match(self, query: CloserPhoto, embed: Embed) -> FirstMatch:
        settings, tried = self._index.settings, 0
        verdicts: dict[Node, Verdict] = {}
        for tried, view in enumerate(itertools.islice(self._likeliest(query, embed), MAX_VIEWS), 1):
            verdicts[view] = verify(query.photo, self._view(view).photo, settings)
            if inliers := len(verdicts[view].inliers):
                return FirstMatch(tried, view, inliers)
        misses = self._near_misses(query, verdicts) if settings.looks_again else []
        climbs = 0 if settings.second_look == "quick" else _CLIMBS
        for rungs, views in (QUICK, misses[:_NEAR_MISSES]), ((upright,), misses[:climbs]):
            for view in views:
                tried += 1
                if found := look_again(query, self._view(view), verdicts[view], settings, rungs):
                    return FirstMatch(tried, view, len(found.points))
        return FirstMatch(tried)

    def _likeliest(self, query: CloserPhoto, embed: Embed) -> Iterator[Node]:
        """The index and the embeddings take turns, since each finds views that the other ranks low."""
        orders = [self._best(self._index.scores(query.photo.features, Options())[self._views])]
        yield from (first := orders[0][:_BY_INDEX_ALONE])
        if self.alike and len(first) < len(self._views) and (vector := embed()) is not None:
            rows = self.alike.row_of_node[self._views]
            cosines = np.einsum("ij,j->i", self.alike.index.vectors, vector)  # BLAS would wake its threads
            orders.insert(0, self._best(np.where(rows >= 0, cosines[rows], -1)))
        yield from (view for view in dict.fromkeys(itertools.chain(*zip(*orders, strict=True))) if view not in first)

    def _best(self, scores: NDArray[np.floating]) -> list[Node]:
        return self._views[np.argsort(-scores, kind="stable")[:MAX_VIEWS]].tolist()

    def _near_misses(self, query: CloserPhoto, verdicts: dict[Node, Verdict]) -> list[Node]:
        """The nearest first. Chance gives some support to a few of many, so a view that was tried late needs more."""
        promise = {
            view: pairs - math.log2(turn)
            for turn, (view, verdict) in enumerate(verdicts.items(), 1)
            if (pairs := support(query.photo, self._view(view).photo, verdict)) >= _MIN_SUPPORT
        }
        return sorted(promise, key=lambda view: -promise[view])


def scan(snapshot: Snapshot, photos: Sequence[PhotoInput]) -> list[Scanned]:
    """Try the views that have a position."""
    settings, scanner = snapshot.store.settings, Scanner(snapshot, nodes_with_position(snapshot))
    alike = scanner.alike

    def first_match(photo: PhotoInput) -> FirstMatch | str:
        try:
            query = QueryImage.describe(photo, settings)
        except UnreadablePhoto as error:
            return str(error)
        return scanner.first_match(query.closer(), lambda: alike.embed(query.picture.image) if alike else None)

    def answer(query: str, found: FirstMatch | str) -> Scanned:
        if isinstance(found, str):
            return Scanned(query, 0, error=found)
        if found.view is None:
            return Scanned(query, found.tried)
        [view] = snapshot.photos([snapshot.photo_of(found.view)])
        return Scanned(query, found.tried, view.photo, found.inliers, view.lat, view.lon)

    queries = each_photo(photos)
    with ThreadPoolExecutor(usable_cores(), "vedute-scan") as pool:
        answers = zip(queries, pool.map(first_match, queries), strict=True)
        return [answer(name_of(photo, place), found) for place, (photo, found) in enumerate(answers, 1)]


def nodes_with_position(snapshot: Snapshot) -> BoolArray:
    """The nodes that have a position and are not excluded. There must be some."""
    among = nodes_of(snapshot, Subset()).among & np.isfinite(snapshot.columns.lat[snapshot.columns.photo_of_node])
    if not among.any():
        raise VeduteError("no photo of the collection has a position; give positions with `vedute mine --metadata`")
    return among
