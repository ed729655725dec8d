"""A collection's photos in groups: scenes, copies, and matching pairs."""

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

from vedute.queries.snapshot import Snapshot
from vedute.store.pairs import edge_table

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
    groups = defaultdict(list)
    for photo in snapshot.photos():
        if photo.duplicate_of:
            groups[photo.duplicate_of].append(photo.photo)
    return [Copies(photo, tuple(rest)) for photo, rest in sorted(groups.items(), key=lambda g: (-len(g[1]), g[0]))]


def edges(snapshot: Snapshot) -> list[Edge]:
    """Each matching pair once, in the order of its names.

    A file with the same bytes as its original has an edge to it, and to all that it matches. Other copies have none.
    """
    columns, names = snapshot.columns, snapshot.names()
    table = edge_table(snapshot.store).numbered(snapshot.node_contents)
    rows = list(
        zip(*columns.shown[table.pairs].T.tolist(), table.inliers.tolist(), table.similarity.tolist(), strict=True)
    )
    twins = defaultdict(list)
    for twin in snapshot.twins.tolist():
        twins[int(columns.shown[columns.node[twin]])].append(twin)
    for a, b, inliers, similarity in rows.copy():
        rows += [(twin, other, inliers, similarity) for end, other in ((a, b), (b, a)) for twin in twins.get(end, ())]
    for original, same in twins.items():
        features = snapshot.feature_count(original)
        rows += [(original, twin, features, 1.0) for twin in same]
    named = ((*sorted((names[a], names[b])), inliers, round(similarity, 6)) for a, b, inliers, similarity in rows)
    return [Edge(*row) for row in sorted(named)]


def count_edges(snapshot: Snapshot) -> int:
    """How many rows `edges` gives."""
    degrees = snapshot.graph.degrees
    return int(degrees.sum() // 2 + (degrees[snapshot.columns.node[snapshot.twins]] + 1).sum())


def matrix(snapshot: Snapshot) -> "csr_array":
    from scipy.sparse import csr_array

    graph, shown = snapshot.graph, snapshot.columns.shown
    places = shown[graph.sources], shown[graph.neighbours]
    return csr_array((graph.similarity, places), shape=(len(snapshot.columns.node),) * 2)
