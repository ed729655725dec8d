"""What the inliers of a photo's matches say: which part two photos share, and where its subject stands."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vedute.ids import ContentId, Node
from vedute.places.consensus import ELSEWHERE, SAME_PLACE, VOTE_ERROR, find_consensus
from vedute.places.geodesy import metres_between
from vedute.queries.places.geotag_votes import Geotags
from vedute.queries.snapshot import Snapshot
from vedute.store.channels import THUMBNAILS, ChannelReader
from vedute.store.keypoints import read_keypoints
from vedute.store.pair_table import stored_edges
from vedute.views.graph import FloatArray

if TYPE_CHECKING:
    from vedute.matching.verification import DescribedPhoto

NO_NODE = Node(-1)

_GO_BETWEENS = 30  # the strongest matches, whose own matches are looked at too
_MAX_ZOOM = 3.0  # beyond which a match shows a detail, or was shot with a long lens
_MIN_COMMON = 0.25  # of the inliers of one match of a photo, that lie among those of another
_MIN_AT_SUBJECT = 1 / 3  # of the votes; long lenses take close-ups from afar too
# Of a match, by area. A window or an arch frames a detail, but a poster holds most of somebody's photo.
_MIN_REPRODUCED = 0.2


class Overlap(NamedTuple):
    """A match's inliers, shape (n, 2), in shares of the width and height of a photo, and of the one it matches."""

    here: FloatArray
    there: FloatArray
    zoom: float  # how many times larger the other shows them, against its longer side

    @classmethod
    def of(cls, here: FloatArray, size: tuple[int, int], there: FloatArray, other: tuple[int, int]) -> "Overlap":
        return cls(here / size, there / other, _extent(there, other) / _extent(here, size))


Overlaps = Mapping[Node, Overlap]  # the strongest match first


class Subject(NamedTuple):
    lat: float
    lon: float
    is_sure: bool  # enough to name it after what stands there


def _extent(points: FloatArray, size: tuple[int, int]) -> float:
    """How far points, shape (n, 2), lie from their middle, as a share of the picture's longer side."""
    centred = points - points.sum(axis=0) / len(points)
    return max(float(np.vdot(centred, centred) / len(points)) ** 0.5, 1) / max(size)


def is_reproduction(photo: "DescribedPhoto", overlaps: Overlaps, geotags: Geotags) -> bool:
    """Whether a photo matches its voters only by a poster or the like within it."""
    from vedute.places.insets import is_inset

    # Another shot of the room that the poster hangs in matches all over, but without a geotag it changes nothing.
    overlaps = {node: match for node, match in overlaps.items() if np.isfinite(geotags.lat[node])} or overlaps
    if not any(match.zoom > 1 and np.ptp(match.there, axis=0).prod() >= _MIN_REPRODUCED for match in overlaps.values()):
        return False
    picture = photo.picture()
    size = np.array(picture.shape[::-1])
    inliers = np.vstack([overlap.here for overlap in overlaps.values()])
    return is_inset(inliers * size, photo.features.positions / photo.size * size, picture)


class StoredMatches:
    """Reads the inliers that mining stored, for the length of one call."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        # Bound methods would make a reference cycle, which would keep the snapshot's shards mapped.
        keypoints = lru_cache(1024)(partial(read_keypoints, snapshot.store, kinds=snapshot.store.settings.features))
        self.overlaps: Callable[[Node], Overlaps] = lru_cache(1024)(partial(_read_overlaps, snapshot, keypoints))

    def photo(self, content: ContentId) -> "DescribedPhoto":
        from vedute.store.features import FeatureReader

        store = self._snapshot.store
        kinds = *store.settings.features, THUMBNAILS
        *channels, thumbnails = (ChannelReader.of(store, name, [content]) for name in kinds)
        return FeatureReader(channels, {}, "", thumbnails).photo(content)  # positions need no mask

    def with_itself(self, node: Node) -> Overlaps:
        """A node's matches, after the whole of itself."""
        frame = np.array([[0.0, 0.0], [1.0, 1.0]])
        return {node: Overlap(frame, frame, 1.0), **self.overlaps(node)}

    def same_part(self, overlaps: Overlaps, between: Node, last: Node) -> bool:
        """Whether a photo with these matches shares with one of them what that one shares with `last`."""
        if between not in overlaps or (onward := self.overlaps(between).get(last)) is None:
            return False
        a, b = overlaps[between].there, onward.here
        return any(
            ((points >= box.min(axis=0)) & (points <= box.max(axis=0))).all(axis=1).mean() >= _MIN_COMMON
            for points, box in ((a, b), (b, a))
        )

    def subject(self, geotags: Geotags, overlaps: Overlaps, own: Node, camera: tuple[float, ...]) -> Subject:
        """Where the close-ups of what a photo shows were taken.

        `own` is its node, or `NO_NODE`, and `camera` its latitude, longitude and radius.
        """
        zooms = defaultdict(list, {node: [overlap.zoom] for node, overlap in overlaps.items()})
        for near in list(overlaps)[:_GO_BETWEENS]:
            for node, onward in self.overlaps(near).items():
                if node != own and self.same_part(overlaps, near, node):
                    zooms[node].append(overlaps[near].zoom * onward.zoom)
        nodes, (lat, lon, radius) = np.array(list(zooms), int), camera
        # A vote weighs as the area that the subject fills.
        weight = np.minimum([sum(paths) / len(paths) for paths in zooms.values()], _MAX_ZOOM) ** 2
        is_near = metres_between(lat, lon, geotags.lat[nodes], geotags.lon[nodes]) <= max(ELSEWHERE, radius)
        if not is_near.any():
            return Subject(lat, lon, False)
        votes = geotags.votes(np.zeros(is_near.sum(), int), nodes[is_near], weight[is_near])
        found = find_consensus(votes, 1)
        there = votes.weight[found.distance <= SAME_PLACE]
        # Many photos under one rough geotag are no surer than one.
        is_exact = there.max(initial=0) >= (VOTE_ERROR / (2 * geotags.usual_error)) ** 2
        is_sure = is_exact and there.sum() > _MIN_AT_SUBJECT * votes.weight.sum() and not found.is_scattered[0]
        return Subject(*found.rounded(0)[:2], bool(is_sure))


def _read_overlaps(
    snapshot: Snapshot, keypoints: Callable[[ContentId], tuple[FloatArray, tuple[int, int]]], node: Node
) -> Overlaps:
    contents, matches = snapshot.node_contents, snapshot.graph.matches(node)
    own, found = snapshot.content_of_node(node), {}
    for edge in stored_edges(snapshot.store, [own]):
        other, pairs = (edge.b, edge.features) if edge.a == own else (edge.a, edge.features[:, ::-1])
        (here, size), (there, other_size) = keypoints(own), keypoints(other)
        found[other] = Overlap.of(here[pairs[:, 0]], size, there[pairs[:, 1]], other_size)
    named = zip(matches.tolist(), contents[matches].tolist(), strict=True)
    return {other: found[content] for other, content in named if content in found}
