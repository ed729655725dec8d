"""Geotags that the photos' own matches contradict."""

from dataclasses import dataclass

import numpy as np

from vedute.places.geodesy import metres_between
from vedute.queries.snapshot import Snapshot
from vedute.queries.witnesses import Hearing, geotags_of, hear, links_in
from vedute.store.summary import Columns
from vedute.views.graph import IntArray, MatchGraph

# Metres. A skyline or a tower is shot from places several hundred metres apart, and all of them are right.
CONTRADICTED = 750.0

_LEAST_WITNESSES = 2
_BATCH = 4096


@dataclass(frozen=True)
class Doubt:
    photo: str
    recorded_lat: float
    recorded_lon: float
    lat: float  # where its matches were taken
    lon: float
    radius_m: float
    distance_m: float  # between the two
    evidence: tuple[str, ...]  # the strongest match first


def doubts(snapshot: Snapshot) -> list[Doubt]:
    """The photos whose geotag is far from where most of their matches agree, the furthest first."""
    columns, found = snapshot.columns, []
    for photo, hearing, subject in contradicted(snapshot.graph, columns):
        consensus = hearing.consensus
        recorded = float(columns.lat[photo]), float(columns.lon[photo])
        belongs = round(float(consensus.lat[subject]), 6), round(float(consensus.lon[subject]), 6)
        name, *evidence = snapshot.names([photo, *hearing.sides(subject)[0]])
        radius, distance = np.ceil([consensus.radius[subject], metres_between(*recorded, *belongs)]).tolist()
        found.append(Doubt(name, *recorded, *belongs, radius, distance, tuple(evidence)))
    return sorted(found, key=lambda doubt: -doubt.distance_m)


def contradicted(graph: MatchGraph, columns: Columns) -> list[tuple[int, Hearing, int]]:
    """Each such photo's number, the hearing of its matches, and which of that hearing's subjects it is."""
    geotags, found = geotags_of(columns), []
    tagged: IntArray = np.flatnonzero(np.isfinite(columns.lat) & (graph.degrees[columns.node] >= _LEAST_WITNESSES))
    for start in range(0, len(tagged), _BATCH):
        photos = tagged[start : start + _BATCH]
        nodes = columns.node[photos]
        hearing = hear(graph, geotags, links_in(graph, nodes), nodes)
        consensus = hearing.consensus
        is_far = metres_between(columns.lat[photos], columns.lon[photos], consensus.lat, consensus.lon) > CONTRADICTED
        is_doubtful = is_far & consensus.has_majority & (hearing.support >= _LEAST_WITNESSES)
        found += [(int(photos[subject]), hearing, subject) for subject in np.flatnonzero(is_doubtful).tolist()]
    return found
