"""Noise, redundancy and coverage against k (Yang 2011, ch. 5).

Each result has the shape of `order`; entry k - 1 scores the first k views.
"""

import numpy as np

from vedute.views.graph import BoolArray, FloatArray, IntArray, MatchGraph
from vedute.views.members import coverage_curve, first_cover


def noise(order: IntArray, relevant: BoolArray) -> IntArray:
    """How many of the views are off the topic, given a label for each photo."""
    return np.cumsum(~relevant[order])


def redundancy(graph: MatchGraph, order: IntArray) -> IntArray:
    """How many of the views match an earlier one."""
    return np.cumsum(first_cover(graph, order)[order] < np.arange(len(order)))


def coverage(graph: MatchGraph, order: IntArray, *, among: BoolArray | None = None) -> FloatArray:
    """The share of all photos, or of those `among`, that the views cover."""
    photos = graph.size if among is None else int(among.sum())
    return coverage_curve(graph, order, among=among) / max(photos, 1)
