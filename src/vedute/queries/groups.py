"""A collection's photos in groups: scenes, copies, and matching pairs."""

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from vedute.queries.snapshot import Snapshot
from vedute.queries.subsets import nodes_with
from vedute.store.pairs import edge_table
from vedute.views.graph import IntArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class Scene:
    scene: int  # from 1, in the order of the scenes' views
    size: int
    view: str
    photos: tuple[str, ...]  # the view first; copies are included


@dataclass(frozen=True)
class Copies:
    photo: str  # the best of them, which stands for the others everywhere
    copies: tuple[str, ...]


@dataclass(frozen=True)
class Edge:
    a: str
    b: str
    inliers: int
    similarity: float  # Yang 2011, eq. 4.1


def scenes(snapshot: Snapshot) -> list[Scene]:
    columns, names = snapshot.columns, snapshot.names()
    photos = {scene: [names[view]] for scene, view in enumerate(columns.shown[columns.scene_views].tolist(), 1)}
    for name, scene in zip(names, columns.scene[columns.node].tolist(), strict=True):
        if scene and name != photos[scene][0]:
            photos[scene].append(name)
    return [Scene(scene, len(group), group[0], tuple(group)) for scene, group in photos.items()]


def copies(snapshot: Snapshot) -> list[Copies]:
    originals, groups = snapshot.columns.shown[snapshot.columns.node], defaultdict(list)
    numbers = np.flatnonzero(originals != np.arange(len(originals)))
    for original, copy in zip(snapshot.names(originals[numbers]), snapshot.names(numbers), strict=True):
        groups[original].append(copy)
    return [Copies(photo, tuple(rest)) for photo, rest in sorted(groups.items(), key=lambda g: (-len(g[1]), g[0]))]


def edges(snapshot: Snapshot, numbers: IntArray | None = None) -> list[Edge]:
    """Each matching pair among all photos, or among some, once and in the order of its names.

    A file with the same bytes as its original has an edge to it, and to all that it matches. Other copies have none,
    but one that is there without its original takes its place.
    """
    columns, everyone = snapshot.columns, np.arange(len(snapshot.columns.node))
    is_chosen = np.isin(everyone, everyone if numbers is None else numbers)
    among, shown = nodes_with(columns, is_chosen)
    table = edge_table(snapshot.store).numbered(snapshot.node_contents[among])
    ends = shown[among][table.pairs].T.tolist()
    rows = list(zip(*ends, table.inliers.tolist(), table.similarity.tolist(), strict=True))
    twins = defaultdict(list)
    for twin in np.setdiff1d(snapshot.twins[is_chosen[snapshot.twins]], shown).tolist():
        twins[int(shown[columns.node[twin]])].append(twin)
    for a, b, inliers, similarity in [row for row in rows if row[0] in twins or row[1] in twins]:
        rows += [(twin, other, inliers, similarity) for end, other in ((a, b), (b, a)) for twin in twins.get(end, ())]
    for original, same in twins.items():
        features = snapshot.feature_count(same[0])
        rows += [(original, twin, features, 1.0) for twin in same]
    names = dict(zip(everyone[is_chosen].tolist(), snapshot.names(everyone[is_chosen]), strict=True))
    named = ((names[a], names[b], inliers, round(similarity, 6)) for a, b, inliers, similarity in rows)
    return [Edge(*row) for row in sorted((min(a, b), max(a, b), inliers, share) for a, b, inliers, share in named)]


def count_edges(snapshot: Snapshot) -> int:
    """How many rows `edges` gives."""
    degrees = snapshot.graph.degrees
    return int(degrees.sum() // 2 + (degrees[snapshot.columns.node[snapshot.twins]] + 1).sum())


def matrix(snapshot: Snapshot) -> "csr_array":
    from scipy.sparse import csr_array

    graph, shown = snapshot.graph, snapshot.columns.shown
    places = shown[graph.sources], shown[graph.neighbours]
    return csr_array((graph.similarity, places), shape=(len(snapshot.columns.node),) * 2)
