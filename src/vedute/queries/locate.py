"""Where a photo was taken, from the geotags of the photos that it matches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vedute.places.gazetteer import Article
from vedute.places.tags import frequent_tags
from vedute.queries.articles import Articles, GazetteerInput
from vedute.queries.close_ups import CloseUps, Zooms, extent
from vedute.queries.snapshot import Snapshot
from vedute.queries.witnesses import BATCH, Hearing, Links, geotags_of, hear, joined, links_in
from vedute.store.summary import Photo
from vedute.views.graph import IntArray

if TYPE_CHECKING:
    from vedute.queries.outsiders import PhotoInput

MOST_TAGS = 10
MOST_ARTICLES = 10

NO_MATCH = "it matches no photo of the collection"
NO_GEOTAG = "none of the photos that it matches has a geotag"
WIDESPREAD = "what it shows was photographed in places far apart"
NO_MAJORITY = "the geotags of the photos that it matches disagree"


@dataclass(frozen=True)
class Location:
    """An estimate. It is never stored, so it never becomes evidence for another."""

    query: str
    lat: float | None = None  # WGS 84 degrees
    lon: float | None = None
    radius_m: float | None = None
    evidence: tuple[str, ...] = ()  # the matches whose geotags agree, the strongest first
    tags: tuple[str, ...] = ()  # frequent among the evidence
    articles: tuple[Article, ...] = ()  # near the subject; those that the evidence mentions come first
    suggested_tags: tuple[str, ...] = ()  # the names of the articles that it mentions
    subject: tuple[float, float] | None = None  # lat and lon of what it shows; sought only for articles
    outvoted: tuple[str, ...] = ()  # the matches whose geotags lie elsewhere; all of them, if there is no position
    scene: int | None = None  # of the strongest evidence
    reason: str | None = None  # why there is no position
    error: str | None = None  # set, with `reason`, if the query could not be read
    warning: str | None = None  # why articles are missing


class Queries(NamedTuple):
    names: Sequence[str]
    links: Links
    own_nodes: IntArray  # -1 for an outsider
    errors: Sequence[str | None]
    zooms: Sequence[Zooms] | None = None  # None where the stored matches tell


def locate(
    snapshot: Snapshot,
    photos: Sequence["PhotoInput"] = (),
    *,
    gazetteer: GazetteerInput = None,
    wikipedia: bool = False,
) -> list[Location]:
    """Locate some photos, or with none given, those of the collection that have no geotag.

    A file's own geotag is not read. `gazetteer` is a table of places, and `wikipedia` allows asking the live service.
    """
    articles = Articles(gazetteer, wikipedia)
    if isinstance(photos, list | tuple) and not photos:
        return locate_members(snapshot, np.flatnonzero(np.isnan(snapshot.columns.lat)), articles)
    return list(_Judge(snapshot, articles).locate(matched(snapshot, photos)))


def locate_members(snapshot: Snapshot, numbers: IntArray, articles: Articles) -> list[Location]:
    """Locate photos of the collection from its stored matches. A copy with a geotag is one more of them."""
    judge, found = _Judge(snapshot, articles), list[Location]()
    for start in range(0, len(numbers), BATCH):
        batch = numbers[start : start + BATCH]
        nodes = snapshot.columns.node[batch]
        has_tagged_copy = np.isfinite(judge.geotags.lat[nodes]) & (judge.geotags.photo[nodes] != batch)
        copies = Links(np.arange(len(batch)), nodes, np.ones(len(batch))).where(has_tagged_copy)
        links = joined(copies, links_in(snapshot.graph, nodes))
        found += judge.locate(Queries(snapshot.names(batch), links, nodes, [None] * len(batch)))
    return found


def matched(snapshot: Snapshot, photos: Sequence["PhotoInput"]) -> Queries:
    """Search for each photo."""
    from vedute.queries.search_matches import verified_matches

    names, errors, own_nodes, zooms, rows = [], [], [], [], []
    for number, matches in enumerate(verified_matches(snapshot, photos)):
        query, verified = matches.described, matches.verified
        names.append(matches.query)
        errors.append(matches.error)
        own_nodes.append(-1 if query is None or query.node is None else query.node)
        size = query.size if query else (1, 1)
        zooms.append({m.node: extent(m.points[:, 2:], m.size) / extent(m.points[:, :2], size) for m in verified})
        rows += [(number, match.node, match.similarity) for match in verified]
    table = np.array(rows, "i8,i8,f8")
    return Queries(names, Links(table["f0"], table["f1"], table["f2"]), np.array(own_nodes, np.int64), errors, zooms)


class _Judge:
    def __init__(self, snapshot: Snapshot, articles: Articles) -> None:
        self.snapshot, self.articles, self.geotags = snapshot, articles, geotags_of(snapshot.columns)
        self.close_ups = CloseUps(snapshot, self.geotags)

    def locate(self, queries: Queries) -> Iterator[Location]:
        hearing = hear(self.snapshot.graph, self.geotags, queries.links, queries.own_nodes)
        numbers = np.unique(hearing.photo[hearing.is_direct]).tolist()
        witnesses = dict(zip(numbers, self.snapshot.photos(numbers), strict=True))
        has_match = np.bincount(queries.links.query, minlength=len(queries.names)) > 0
        for query, (name, error) in enumerate(zip(queries.names, queries.errors, strict=True)):
            evidence, outvoted = ([witnesses[number] for number in side] for side in hearing.sides(query))
            if error:
                yield Location(name, reason=f"it cannot be read: {error}", error=error)
            elif not evidence and not outvoted:
                yield Location(name, reason=NO_GEOTAG if has_match[query] else NO_MATCH)
            elif not hearing.is_located[query]:
                reason = WIDESPREAD if hearing.consensus.is_widespread[query] else NO_MAJORITY
                yield Location(name, outvoted=_names(evidence + outvoted), reason=reason)
            else:
                yield replace(self._located(queries, query, hearing, evidence), outvoted=_names(outvoted))

    def _located(self, queries: Queries, query: int, hearing: Hearing, evidence: Sequence[Photo]) -> Location:
        lat, lon, radius = hearing.consensus.rounded(query)
        tags = frequent_tags(evidence)
        names = tuple(tag.name for tag in tags[:MOST_TAGS])
        found = Location(queries.names[query], lat, lon, radius, _names(evidence), names, scene=evidence[0].scene)
        if not self.articles.are_wanted:
            return found
        own = int(queries.own_nodes[query])
        zooms = self.close_ups.zooms_of(own) if queries.zooms is None else queries.zooms[query]
        subject = self.close_ups.subject(zooms, own, lat, lon)
        nearby, warning = self.articles.near(*subject, tags, evidence)
        articles = tuple(nearby[:MOST_ARTICLES])
        suggested = tuple(dict.fromkeys(article.name for article in articles if article.mentions))
        return replace(found, articles=articles, suggested_tags=suggested, subject=subject, warning=warning)


def _names(photos: Sequence[Photo]) -> tuple[str, ...]:
    return tuple(photo.photo for photo in photos)
