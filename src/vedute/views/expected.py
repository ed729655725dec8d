"""The views that new photos are expected to match, and that would put them in the right place.

Each photo stands for new ones like it. Those match a view more often if the photo's own match with it is strong.
"""

from dataclasses import replace

import numpy as np

from vedute.views.alike import EmbeddingCodes
from vedute.views.graph import BoolArray, FloatArray, IntArray, MatchGraph
from vedute.views.greedy_cover import GreedyCover
from vedute.views.ranking_inputs import RankingInputs

_EVEN_CHANCE = 0.01  # the similarity at which half of the new photos match too: 15 inliers among 1,500 features
_POPULARITY_POWER = 0.3
_RIDGE = 127**2  # the weight of one embedding
_USUAL_SHARE, _MIN_USUAL_METRES = 0.75, 100.0  # of the distances between the geotags of matches
_NO_POSITION = 0.5


def expected_views(inputs: RankingInputs, points: FloatArray, *, among: BoolArray, pinned: IntArray) -> IntArray:
    """`pinned`, and then views of the photos `among` until all are covered. The graph must be within `among`.

    `points`, shape (3, photos), are the geotags in metres from the Earth's centre, and NaN where there is none.
    """
    graph = inputs.graph
    cover = _ExpectedCover(
        replace(
            inputs,
            weight=inputs.weight * _popularity(graph, inputs.codes, among),
            link_coverage=graph.similarity / (graph.similarity + _EVEN_CHANCE),
            merit=_trust(graph, points),
        ),
        among,
    )
    for photo in pinned.tolist():
        cover.take(photo, np.inf)
    cover.complete(np.flatnonzero(among))
    return np.array(cover.views, np.int64)


class _ExpectedCover(GreedyCover):
    """Views may match each other: the one that joins a landmark's two sides is as useful as any."""

    def __init__(self, inputs: RankingInputs, among: BoolArray) -> None:
        super().__init__(inputs, among)
        self._passes_on[:] = False  # a photo two steps from a view would not be located by it

    def complete(self, candidates: IntArray) -> None:
        self._take_best(candidates, len(candidates), self._covers_more)

    def _covers_more(self, photo: int) -> bool:
        return bool(self._uncovered[photo] or self._uncovered.take(self._inputs.graph.matches(photo)).any())

    def _worth_now(self, photo: int) -> float:
        return (self._need_of_matches(photo) + self._need.item(photo)) * self._inputs.merit.item(photo)


def _popularity(graph: MatchGraph, codes: EmbeddingCodes, among: BoolArray) -> FloatArray:
    """About 1, and more for the kind of photo that has many matches: a church front, rather than a plate of food.

    It is a ridge regression on the embeddings, so it also tells apart photos that have no match yet.
    """
    popularity = np.ones(graph.size, np.float32)
    if among.any():
        looks, matches = codes[among].astype(np.float32), np.log1p(graph.degrees[among], dtype=np.float32)
        slopes = np.linalg.solve(looks.T @ looks + _RIDGE * np.eye(looks.shape[1]), (matches - matches.mean()) @ looks)
        popularity[among] = np.exp(_POPULARITY_POWER * (looks @ slopes.astype(np.float32)))
    return popularity


def _trust(graph: MatchGraph, points: FloatArray) -> FloatArray:
    """In (0, 1]: the share of each photo's matches, and itself, whose geotags agree with its own."""
    metres = np.linalg.norm(points[:, graph.sources] - points[:, graph.neighbours], axis=0)
    is_known = np.isfinite(metres)
    usual = np.quantile(metres[is_known], _USUAL_SHARE) if is_known.any() else 0
    agreement = np.nan_to_num(1 / (1 + (metres / max(usual, _MIN_USUAL_METRES)) ** 4))
    trust = (1 + graph.reduce_links(np.add, agreement)) / (1 + graph.reduce_links(np.add, is_known.astype(int)))
    return np.where(np.isfinite(points[0]), trust, _NO_POSITION)
