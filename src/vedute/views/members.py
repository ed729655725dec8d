"""Which photos each view stands for. A view covers itself and the photos that it matches."""

import numpy as np
from numpy.typing import ArrayLike

from vedute.views.graph import BoolArray, IntArray, MatchGraph


def first_cover(graph: MatchGraph, views: ArrayLike, *, among: BoolArray | None = None) -> IntArray:
    """For each photo, the position in `views` of the first that covers it; `len(views)` where none does.

    Photos outside `among`, shape (photos,), are never covered. Returns shape (photos,).
    """
    views = np.asarray(views, np.int64)
    turns = np.arange(len(views))
    matches, counts = graph.matches_of_each(views)
    first = np.full(graph.size, len(views))
    np.minimum.at(first, np.r_[views, matches], np.r_[turns, turns.repeat(counts)])
    return first if among is None else np.where(among, first, len(views))


def members(graph: MatchGraph, views: ArrayLike, *, among: BoolArray | None = None) -> list[IntArray]:
    """For each view, itself and then, most similar first, its matches that no earlier view stands for."""
    views = np.asarray(views, np.int64)
    first = first_cover(graph, views, among=among)
    groups = []
    for turn, view in enumerate(views.tolist()):
        matches = graph.matches(view)
        groups.append(np.concatenate(([view], matches[first[matches] == turn])))
    return groups


def coverage_curve(graph: MatchGraph, order: ArrayLike, *, among: BoolArray | None = None) -> IntArray:
    """How many photos the first 1, 2, ... of `order` cover. Has the shape of `order`."""
    newly_covered = np.bincount(first_cover(graph, order, among=among), minlength=np.size(order) + 1)
    return np.cumsum(newly_covered[:-1])


def distinct_views(graph: MatchGraph, candidates: IntArray, *, pinned: IntArray | None = None, k: int) -> IntArray:
    """`pinned`, and then the candidates that match no earlier view, up to k in all (Yang 2011, ch. 6)."""
    views = [] if pinned is None else pinned.tolist()
    covered = first_cover(graph, views) < len(views)
    # In batches, so that a short answer reads little and long runs of covered photos are passed over at once.
    for start in range(0, len(candidates), 512):
        batch = candidates[start : start + 512]
        for photo in batch[~covered[batch]].tolist():
            if len(views) >= k:
                return np.array(views[:k], np.int64)
            if not covered[photo]:
                views.append(photo)
                covered[graph.matches(photo)] = True
    return np.array(views[:k], np.int64)
