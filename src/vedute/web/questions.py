"""The queries that both the pages and the API ask, within the limits that keep a server responsive."""

from dataclasses import replace
from functools import partial

import numpy as np

from vedute.errors import UnreadablePhoto, UsageError
from vedute.queries.doubts import doubts
from vedute.queries.facets import facets
from vedute.queries.locate import Location, locate
from vedute.queries.meaning import search_by_meaning
from vedute.queries.remembered import remembered
from vedute.queries.route import Route, route
from vedute.queries.search import Search, search
from vedute.queries.snapshot import Snapshot
from vedute.queries.subsets import Subset
from vedute.queries.views import Selection, Views, views
from vedute.store.summary import Photo
from vedute.web.parameters import MOST_VIEWS
from vedute.web.site import Site

MOST_ROUTE_PHOTOS = 3000

all_doubts = remembered(doubts)
all_facets = remembered(partial(facets, subset=Subset()))


def has_meaning(snapshot: Snapshot) -> bool:
    return bool(snapshot.store.meaning_shards())


def ranked_views(site: Site, snapshot: Snapshot, selection: Selection) -> Views:
    if selection.k is None and (selection.connected or selection.cover is not None):
        selection = replace(selection, k=MOST_VIEWS)
    return views(snapshot, selection, site.collection.thumbnail)


def page_of_photos(snapshot: Snapshot, subset: Subset, offset: int, limit: int) -> list[Photo]:
    return snapshot.photos(np.flatnonzero(subset.of(snapshot))[offset : offset + limit])


def own_route(site: Site, snapshot: Snapshot, subset: Subset) -> Route:
    if (count := subset.of(snapshot).sum()) > MOST_ROUTE_PHOTOS:
        raise UsageError(
            f"{count:,} photos are past the limit of {MOST_ROUTE_PHOTOS:,} for a route; choose an owner or dates"
        )
    return route(snapshot, subset=subset, **site.articles)


def similar(snapshot: Snapshot, photo: Photo | bytes, *, k: int, box: str | None, by: str) -> Search:
    """A query is a record or bytes. Text could be taken for a path on the server."""
    if by == "meaning" and box:
        raise UsageError("a search by meaning takes the whole photo, without a box")
    query = search_by_meaning if by == "meaning" else partial(search, box=box or None)
    [found] = query(snapshot, [photo], k=k)  # type: ignore[list-item]
    if found.error:
        raise UnreadablePhoto(found.error)
    return found


def located(site: Site, snapshot: Snapshot, photo: Photo | bytes) -> Location:
    [found] = locate(snapshot, [photo], **site.articles)  # type: ignore[list-item]
    if found.error:
        raise UnreadablePhoto(found.error)
    return found
