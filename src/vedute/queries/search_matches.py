"""The photos of a collection that a query matches: those of its shortlist, and those that lie next to them."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vedute.errors import UnreadablePhoto
from vedute.matching.matcher import Matcher, similarity
from vedute.queries.search_index import SearchIndex
from vedute.queries.search_input import Query, as_member, each_photo, name_of, outside_query, read_box, stored_query
from vedute.queries.snapshot import Snapshot
from vedute.simd.threads import usable_cores


@dataclass(frozen=True, eq=False)
class Verified:
    """A photo that passed the geometric check against the query."""

    node: int
    inliers: int
    similarity: float  # Yang 2011, eq. 4.1
    points: NDArray[np.float32] = field(repr=False)  # (inliers, 4): x, y in the query, then in the photo, as described
    size: tuple[int, int]  # of the photo as described


@dataclass(frozen=True, eq=False)
class Matches:
    query: str
    error: str | None = None
    verified: tuple[Verified, ...] = ()  # most inliers first
    described: Query | None = field(default=None, repr=False)  # its `node` is set for a photo of the collection
    scores: NDArray[np.float32] | None = field(default=None, repr=False)  # (nodes,), under the kernel


def verified_matches(
    snapshot: Snapshot,
    photos: Iterable[Any],
    *,
    box: str | Sequence[float] | None = None,
    kernel: str = "asmk*",
    verifier: str | None = None,
    shortlist: int = 20,
    most_checks: int = 100,
) -> Iterator[Matches]:
    """Each query's verified matches, in the order given. A photo of the collection also matches its own node."""
    photos = each_photo(photos)
    box = None if box is None else read_box(box)
    index = SearchIndex.of(snapshot)
    settings = index.settings.changed(verifier=verifier)
    members = [as_member(snapshot, photo) for photo in photos]

    def answer(place: int) -> Matches:
        photo, member = photos[place], members[place]
        name = name_of(photo, place + 1)
        try:
            query = stored_query(member, index.features, box) if member else outside_query(photo, settings, box)
        except UnreadablePhoto as error:
            return Matches(name, str(error))
        scores, matcher = index.scores(query.features), Matcher(query.features, settings)
        tried, found = set(), []
        waiting = np.argsort(-scores)[:shortlist].tolist()
        while waiting and len(tried) < most_checks:
            node = waiting.pop(0)
            if node not in tried:
                tried.add(node)
                content = int(index.contents[node])
                other = index.features[content]
                if len(pairs := matcher.inliers(other)):
                    points = np.hstack([query.features.positions[pairs[:, 0]], other.positions[pairs[:, 1]]])
                    share = similarity(len(pairs), query.features, other)
                    found.append(Verified(node, len(pairs), share, points, index.features.size(content)))
                    waiting += index.graph.matches(node).tolist()
        return Matches(name, None, tuple(sorted(found, key=lambda match: -match.inliers)), query, scores)

    with ThreadPoolExecutor(usable_cores()) as pool:
        yield from pool.map(answer, range(len(photos)))
