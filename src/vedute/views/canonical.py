"""The dissertation's ranking: representative photos, with repeats demoted by adaptive non-maximal suppression."""

import numpy as np

from vedute.views.crowd import Crowd
from vedute.views.graph import BoolArray, IntArray, MatchGraph
from vedute.views.groups import positions_in
from vedute.views.members import distinct_views
from vedute.views.representative import Representative
from vedute.views.subsets import fill_up, order_within, pins_within


def support(graph: MatchGraph, by_representativeness: IntArray) -> IntArray:
    """How many photos lie within each one's suppression radius (Yang 2011, eq. 4.5 and algorithm 4).

    Photos that do not match are at distance 1, which no finite radius exceeds, so only the links need reading.
    Returns shape (photos,).
    """
    position, sources = positions_in(by_representativeness), graph.sources
    to_better = position[graph.neighbours] < position[sources]
    closest_better = graph.reduce_links(np.maximum, graph.similarity * to_better)
    counts = np.bincount(sources[graph.similarity > closest_better[sources]], minlength=graph.size)
    counts[by_representativeness[:1]] = graph.size - 1  # Nothing bounds the radius of the best photo.
    return counts


class Canonical:
    def order(self, crowd: Crowd) -> IntArray:
        order = Representative().order(crowd)
        return order[np.argsort(-support(crowd.graph, order)[order], kind="stable")]

    def select(self, crowd: Crowd, order: IntArray, *, among: BoolArray, pinned: IntArray, k: int) -> IntArray:
        views, candidates = pins_within(among, pinned), order_within(among, order)
        if len(candidates) < len(order):
            # Photos that were suppressed from outside the subset lie low in the order, each beside its
            # likes. Putting repeats last lets the first of every scene through.
            views = distinct_views(crowd.graph, candidates, pinned=views, k=k)
        return fill_up(views, candidates, k)
