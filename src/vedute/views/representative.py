"""VisualRank: the photos of what the crowd shot most come first, repeats and all."""

import numpy as np

from vedute.views.crowd import Crowd
from vedute.views.graph import FloatArray, IntArray, MatchGraph
from vedute.views.subsets import FilteredOrder


def representativeness(graph: MatchGraph, *, damping: float = 0.85, tolerance: float = 1e-6) -> FloatArray:
    """Score each photo by how much of the crowd shot the same thing (Yang 2011, eq. 4.4 and algorithm 3).

    Returns shape (photos,), summing to 1.
    """
    similarity = graph.to_sparse().astype(np.float64)
    strength = similarity.sum(axis=0)
    passed_on = np.divide(damping, strength, out=np.zeros(graph.size), where=strength > 0)
    uniform = np.ones(graph.size) / graph.size
    scores, change = uniform, np.inf
    while change >= tolerance:
        previous, scores = scores, similarity @ (scores * passed_on) + (1 - damping) * uniform
        change = np.abs(scores - previous).sum()
    # Photos that match nothing pass no score on. Sharing theirs out evenly would only rescale the result.
    return scores / scores.sum()


class Representative(FilteredOrder):
    def order(self, crowd: Crowd) -> IntArray:
        # Rounded, so that photos placed alike in the graph tie exactly and keep their input order.
        return np.argsort(-representativeness(crowd.graph).astype(np.float32), kind="stable")
