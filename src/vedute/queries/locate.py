"""Where a photo was taken, from the geotags of the photos that it matches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vedute.places.gazetteer import Article
from vedute.places.tags import frequent_tags
from vedute.queries.articles import Articles, GazetteerInput
from vedute.queries.snapshot import Snapshot
from vedute.queries.witnesses import Geotags, Hearing, Links, geotags_of, hear, joined, links_in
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

_BATCH = 4096  # subjects polled at once


@dataclass(frozen=True)
class Location:
    """An estimate. It is never stored, so it never becomes evidence for another."""

    query: str
    lat: float | None = None  # WGS 84 degrees
    lon: float | None = None
    radius_m: float | None = None
    evidence: tuple[str, ...] = ()  # the matches whose geotags agree, the strongest first
    tags: tuple[str, ...] = ()  # frequent among the evidence
    articles: tuple[Article, ...] = ()  # nearby; those that the evidence mentions come first
    suggested_tags: tuple[str, ...] = ()  # the names of the articles that it mentions
    outvoted: tuple[str, ...] = ()  # the matches whose geotags lie elsewhere; all of them, if there is no position
    scene: int | None = None  # of the strongest evidence
    reason: str | None = None  # why there is no position
    error: str | None = None  # set, with `reason`, if the query could not be read
    warning: str | None = None  # why articles are missing


class Subjects(NamedTuple):
    names: Sequence[str]
    links: Links
    own_nodes: IntArray  # -1 for an outsider
    errors: Sequence[str | None]


def locate(
    snapshot: Snapshot,
    photos: Sequence["PhotoInput"] = (),
    *,
    gazetteer: GazetteerInput = None,
    wikipedia: bool = False,
) -> list[Location]:
    """Locate some photos, or with none given, those of the collection that have no geotag.

    A photo's own geotag is not read. `gazetteer` is a table of places, and `wikipedia` allows asking the live service.
    """
    articles = Articles(gazetteer, wikipedia)
    if isinstance(photos, list | tuple) and not photos:
        return locate_members(snapshot, np.flatnonzero(np.isnan(snapshot.columns.lat)), articles)
    return list(judge(snapshot, geotags_of(snapshot.columns), matched(snapshot, photos), articles))


def locate_members(snapshot: Snapshot, numbers: IntArray, articles: Articles) -> list[Location]:
    """Locate photos of the collection from its stored matches. A copy with a geotag is one more of them."""
    geotags, found = geotags_of(snapshot.columns), list[Location]()
    for start in range(0, len(numbers), _BATCH):
        batch = numbers[start : start + _BATCH]
        nodes = snapshot.columns.node[batch]
        copies = Links(np.arange(len(batch)), nodes, np.ones(len(batch))).where(geotags.photo[nodes] != batch)
        links = joined(copies.where(np.isfinite(geotags.lat[copies.node])), links_in(snapshot.graph, nodes))
        found += judge(snapshot, geotags, Subjects(snapshot.names(batch), links, nodes, [None] * len(batch)), articles)
    return found


def matched(snapshot: Snapshot, photos: Sequence["PhotoInput"]) -> Subjects:
    """Search for each photo."""
    from vedute.queries.search_matches import verified_matches

    names, errors, own_nodes, rows = [], [], [], []
    for subject, matches in enumerate(verified_matches(snapshot, photos)):
        own = matches.described.node if matches.described else None
        names.append(matches.query)
        errors.append(matches.error)
        own_nodes.append(-1 if own is None else own)
        rows += [(subject, match.node, match.similarity) for match in matches.verified]
    table = np.array(rows, "i8,i8,f8")
    return Subjects(names, Links(table["f0"], table["f1"], table["f2"]), np.array(own_nodes, np.int64), errors)


def judge(snapshot: Snapshot, geotags: Geotags, subjects: Subjects, articles: Articles) -> Iterator[Location]:
    hearing = hear(snapshot.graph, geotags, subjects.links, subjects.own_nodes)
    numbers = np.unique(hearing.photo[hearing.is_direct]).tolist()
    witnesses = dict(zip(numbers, snapshot.photos(numbers), strict=True))
    has_match = np.bincount(subjects.links.subject, minlength=len(subjects.names)) > 0
    for subject, (name, error) in enumerate(zip(subjects.names, subjects.errors, strict=True)):
        if error:
            yield Location(name, reason=f"it cannot be read: {error}", error=error)
        elif not has_match[subject]:
            yield Location(name, reason=NO_MATCH)
        else:
            yield _verdict(Location(name), hearing, subject, witnesses, articles)


def _verdict(
    asked: Location, hearing: Hearing, subject: int, witnesses: dict[int, Photo], articles: Articles
) -> Location:
    consensus = hearing.consensus
    evidence, outvoted = ([witnesses[number] for number in side] for side in hearing.sides(subject))
    if not evidence and not outvoted:
        return replace(asked, reason=NO_GEOTAG)
    if not hearing.is_located[subject]:
        reason = WIDESPREAD if consensus.is_widespread[subject] else NO_MAJORITY
        return replace(asked, outvoted=_names(evidence + outvoted), reason=reason)

    lat, lon = round(float(consensus.lat[subject]), 6), round(float(consensus.lon[subject]), 6)
    tags = frequent_tags(evidence)
    nearby, warning = articles.near(lat, lon, tags, evidence)
    return replace(
        asked,
        lat=lat,
        lon=lon,
        radius_m=float(np.ceil(consensus.radius[subject])),
        evidence=_names(evidence),
        tags=tuple(tag.name for tag in tags[:MOST_TAGS]),
        articles=tuple(nearby[:MOST_ARTICLES]),
        suggested_tags=tuple(dict.fromkeys(article.name for article in nearby[:MOST_ARTICLES] if article.mentions)),
        outvoted=_names(outvoted),
        scene=evidence[0].scene,
        warning=warning,
    )


def _names(photos: Sequence[Photo]) -> tuple[str, ...]:
    return tuple(photo.photo for photo in photos)
