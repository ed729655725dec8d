"""Few photos that still overlap as the whole collection does, for 3D reconstruction."""

import heapq

import numpy as np

from vedute.views.crowd import Crowd
from vedute.views.graph import BoolArray, IntArray, MatchGraph
from vedute.views.groups import positions_in


def connected_views(crowd: Crowd, order: IntArray, *, among: BoolArray | None = None) -> IntArray:
    """A small connected dominating set of each component, of at least two photos.

    Components come in the order of their best photos. Each photo but a component's first matches an earlier one.
    Photos that match nothing are left out.
    """
    graph = crowd.graph.within(among)
    rank = positions_in(order)
    unreached = graph.degrees > 0
    views: list[int] = []
    for seed in order[unreached[order]].tolist():
        if unreached[seed]:
            grown = _grow(graph, seed, unreached, rank)
            views += grown if len(grown) > 1 else [seed, int(graph.matches(seed)[0])]
    return np.array(views, np.int64)


def _grow(graph: MatchGraph, seed: int, unreached: BoolArray, rank: IntArray) -> list[int]:
    """Keep adding the reached photo that reaches the most new ones (Guha and Khuller). Updates `unreached`."""
    grown = []
    unreached[seed] = False
    frontier = [(-graph.size, 0, seed)]
    while frontier:
        promised, position, photo = heapq.heappop(frontier)
        matches = graph.matches(photo)
        new = matches[unreached[matches]]
        if len(new) == -promised:
            grown.append(photo)
            unreached[new] = False
            for reached in new.tolist():
                heapq.heappush(frontier, (-graph.size, int(rank[reached]), reached))
        elif len(new):
            heapq.heappush(frontier, (-len(new), position, photo))
    return grown
