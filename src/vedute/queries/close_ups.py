"""Where a photo's subject stands, as opposed to its photographer: where the close-ups of it were taken."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from vedute.places.consensus import ELSEWHERE, find_consensus
from vedute.places.geodesy import metres_between
from vedute.queries.snapshot import Snapshot
from vedute.queries.witnesses import Geotags
from vedute.store.pairs import edges
from vedute.views.graph import FloatArray

if TYPE_CHECKING:
    from vedute.pipeline.local_features import FeatureReader

Zooms = Mapping[int, float]  # for each node that a photo matches: how many times larger it shows what they share

_GO_BETWEENS = 30  # the strongest matches, whose own matches are looked at too
_MOST_ZOOM = 3.0  # beyond which a match shows a detail, or was shot with a long lens


def spread(points: FloatArray, size: tuple[int, int]) -> float:
    """How far points, shape (n, 2), lie from their middle, as a share of the picture's longer side."""
    centred = points - points.sum(axis=0) / len(points)
    return max(float(np.vdot(centred, centred) / len(points)) ** 0.5, 1) / max(size)


class CloseUps:
    def __init__(self, snapshot: Snapshot, geotags: Geotags) -> None:
        self._snapshot, self._geotags = snapshot, geotags
        self._zooms: dict[int, Zooms] = {}
        self._keypoints = lru_cache(1024)(self._read_keypoints)

    def subject(self, zooms: Zooms, own: int, lat: float, lon: float) -> tuple[float, float]:
        """For a photo taken at a position, with these matches, the strongest first. `own` is its node, or -1."""
        seen = defaultdict(list, {node: [zoom] for node, zoom in zooms.items()})
        for near in list(zooms)[:_GO_BETWEENS]:
            for node, zoom in self.zooms_of(near).items():
                if node != own:
                    seen[node].append(zooms[near] * zoom)
        nodes = np.array(list(seen), int)
        # A vote weighs as the area that the subject fills.
        weight = np.minimum([sum(paths) / len(paths) for paths in seen.values()], _MOST_ZOOM) ** 2
        heard = metres_between(lat, lon, self._geotags.lat[nodes], self._geotags.lon[nodes]) <= ELSEWHERE
        if not heard.any():
            return lat, lon
        found = find_consensus(self._geotags.votes(np.zeros(heard.sum(), int), nodes[heard], weight[heard]), 1)
        return round(float(found.lat[0]), 6), round(float(found.lon[0]), 6)

    def zooms_of(self, node: int) -> Zooms:
        """From the stored inliers, the strongest match first."""
        if node not in self._zooms:
            contents, matches = self._snapshot.node_contents, self._snapshot.graph.matches(node)
            own, found = int(contents[node]), {}
            for edge in edges(self._snapshot.store, [own]):
                a, b = self._spread(edge.a, edge.features[:, 0]), self._spread(edge.b, edge.features[:, 1])
                found[edge.a + edge.b - own] = b / a if edge.a == own else a / b
            pairs = zip(matches.tolist(), contents[matches].tolist(), strict=True)
            self._zooms[node] = {other: found[content] for other, content in pairs if content in found}
        return self._zooms[node]

    def _spread(self, content: int, features: np.ndarray) -> float:
        positions, size = self._keypoints(content)
        return spread(positions[features], size)

    def _read_keypoints(self, content: int) -> tuple[FloatArray, tuple[int, int]]:
        return self._features[content].positions, self._features.size(content)

    @cached_property
    def _features(self) -> "FeatureReader":
        from vedute.pipeline.local_features import FeatureReader

        return FeatureReader.of(self._snapshot.store)
