"""The queries that both the pages and the API ask, within the limits that keep a server responsive."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from vedute.errors import UnreadablePhoto, UsageError
from vedute.places.tags import frequent_tags
from vedute.queries.facets import facets
from vedute.queries.places.articles import Articles
from vedute.queries.places.doubts import doubts
from vedute.queries.places.evidence import verified_evidence
from vedute.queries.places.explore import SceneName, choose_name, name_scene
from vedute.queries.places.locate import Location, locate_from
from vedute.queries.places.route import Route, route
from vedute.queries.search.by_image import ranked_results
from vedute.queries.search.results import Search
from vedute.queries.search.shortlist import verified_matches
from vedute.queries.snapshot import Snapshot, cached_per_snapshot
from vedute.queries.subsets import Subset
from vedute.queries.views import Selection, Views, views
from vedute.store.summary import Photo
from vedute.web.parameters import MAX_VIEWS
from vedute.web.site import Site

Answer = TypeVar("Answer", Search, Location)

MAX_ROUTE_PHOTOS = 3000

all_doubts = cached_per_snapshot(doubts)
all_facets = cached_per_snapshot(partial(facets, subset=Subset()))


def has_meaning(snapshot: Snapshot) -> bool:
    return bool(snapshot.store.state.embedding_shards)


def ranked_views(site: Site, snapshot: Snapshot, selection: Selection) -> Views:
    if selection.k is None and selection.has_length:
        selection = replace(selection, k=MAX_VIEWS)
    return views(snapshot, selection)


def page_of_photos(snapshot: Snapshot, subset: Subset, offset: int, limit: int) -> list[Photo]:
    return snapshot.photos(np.flatnonzero(subset.of(snapshot))[offset : offset + limit])


def own_route(snapshot: Snapshot, subset: Subset, **options: Any) -> Route:
    if (count := subset.of(snapshot).sum()) > MAX_ROUTE_PHOTOS:
        raise UsageError(
            f"{count:,} photos are past the limit of {MAX_ROUTE_PHOTOS:,} for a route; choose an owner or dates"
        )
    return route(snapshot, subset=subset, **options)


def place_name(site: Site, snapshot: Snapshot, at: tuple[float, float], photos: Sequence[Photo]) -> SceneName:
    """After the scene of most of the photos that were taken there, or else after an article nearby."""
    articles = Articles(**site.articles)
    for scene, _ in Counter(photo.scene for photo in photos if photo.scene).most_common(1):
        if (named := name_scene(snapshot, scene, articles)).name:
            return named
    return choose_name(None, *articles.near(*at, frequent_tags(photos), photos))


def similar(site: Site, photo: Photo | bytes, **options: Any) -> Search:
    """A query is a record or bytes. Text could be taken for a path on the server."""
    return _only(site.collection.search(photo, **options))


def located(site: Site, photo: Photo | bytes) -> Location:
    return _only_place(site, site.collection.locate(photo, **site.articles))


def similar_and_located(
    site: Site, snapshot: Snapshot, photo: Photo | bytes, k: int, box: str | None
) -> tuple[Search, Location]:
    """Both from one search, so the place rests on the photos that are shown beside it."""
    [matches] = verified_matches(snapshot, [photo], box=box, further_checks=k)
    evidence = verified_evidence(snapshot, [matches], is_boxed=box is not None)
    place = _only_place(site, locate_from(snapshot, evidence, Articles(**site.articles)))
    return ranked_results(snapshot, matches, k), place


def _only_place(site: Site, places: Sequence[Location]) -> Location:
    found = _only(places)
    return replace(found, warning=found.warning or site.gazetteer_trouble)


def _only(answers: Sequence[Answer]) -> Answer:
    [found] = answers
    if found.error:
        raise UnreadablePhoto(found.error)
    return found
