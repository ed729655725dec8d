"""Reorder views so that any first few are spread out: along chains of overlaps, over events and in appearance."""

import numpy as np

from vedute.views.crowd import Crowd
from vedute.views.graph import FloatArray, IntArray
from vedute.views.groups import split_by_group, turn_in_group

# Farthest-first is quadratic, so each group gets this many distances; its remaining views are then sorted once.
DISTANCE_BUDGET = 30_000_000
# Beyond this many photos of one event, no look is new.
LOOKS_PER_EVENT = 200
# Twice as unlike the earlier photos makes up for a sixth less merit.
APPEARANCE_POWER = 0.25


def spread_views(crowd: Crowd, views: IntArray, worth: FloatArray, *, pins: int, k: int) -> IntArray:
    """Put `views` in their final order, of which only the first k need be right. The first `pins` stay in place.

    `worth` lies beside `views`, and is 0 for a *lone* view, which stands for no other photo.
    """
    worth = np.r_[np.full(pins, np.inf), worth[pins:]]
    ranked = np.r_[:pins, pins + np.lexsort((-crowd.merit[views[pins:]], -worth[pins:]))]
    views, worth = views[ranked], worth[ranked]

    # Views only swap ranks with others of their group, so spreading never favours one group over another.
    matched = crowd.slenderness[views] > 0
    appeal = np.where(worth > 0, worth, crowd.merit[views] * crowd.weight[views] / 2)
    for ranks in _crowded_groups(crowd.component[views], np.flatnonzero(matched)):
        chain = views[ranks]
        # Distance rules along a single chain and over one photographer's survey. Where a crowd has shot
        # a city, what it shot most matters more, and distance only breaks ties.
        power = max(crowd.slenderness.item(chain[0]) ** 2 / 2, 1 - float(crowd.weight[chain].mean()))
        views[ranks] = chain[_farthest_first(crowd.place[chain], appeal[ranks], power=power, slack=4.0, count=k)]
    if crowd.appearance.size:
        for ranks in _crowded_groups(crowd.event[views], np.flatnonzero(~matched)):
            event, count = views[ranks], min(k, LOOKS_PER_EVENT)
            looks = crowd.appearance[event]
            views[ranks] = event[_farthest_first(looks, appeal[ranks], power=APPEARANCE_POWER, slack=0.01, count=count)]
    return _take_turns_by_event(crowd, views, worth)


def _crowded_groups(labels: IntArray, ranks: IntArray) -> list[IntArray]:
    """Split `ranks` by label, keeping the groups whose order is open: the best view of each always leads."""
    ranks = ranks[np.bincount(labels[ranks])[labels[ranks]] > 2]
    return [ranks[group] for group in split_by_group(labels[ranks]) if len(group)]


def _farthest_first(points: FloatArray, appeal: FloatArray, *, power: float, slack: float, count: int) -> IntArray:
    """Order points, shape (n, dimensions), by appeal times the distance to the nearest earlier one to a power.

    The first point leads, with any others of infinite appeal. Distances well under `slack` count as equal.
    """
    points = points.astype(np.float64)
    norms = np.square(points).sum(axis=1)
    leaders = max(1, int(np.isinf(appeal).sum()))
    # Raising the appeal to the inverse power, once, leaves plain squared distances in the loop.
    pull = np.zeros(len(points))
    pull[leaders:] = (appeal[leaders:] / appeal[leaders:].max(initial=1e-30)) ** (2 / max(power, 0.05))
    scores = np.full(len(points), np.inf)
    chosen = []
    for turn in range(min(len(points), max(leaders, min(count, DISTANCE_BUDGET // len(points))))):
        point = turn if turn < leaders else int(scores.argmax())
        chosen.append(point)
        np.minimum(scores, pull * (norms - points @ (2 * points[point]) + (norms[point] + slack**2)), out=scores)
        scores[point] = -1
    return np.r_[chosen, np.argsort(-scores, kind="stable")[: len(points) - len(chosen)]]


def _take_turns_by_event(crowd: Crowd, views: IntArray, worth: FloatArray) -> IntArray:
    """Raise each event's first view to the event's worth, and deal the lone views one event at a time."""
    turn = turn_in_group(crowd.event[views])
    event_worth = crowd.event_worth[views]
    worth = np.maximum(worth, ((turn == 0) & (event_worth > 1)) * event_worth * crowd.merit[views])
    return views[np.lexsort((turn * (worth == 0), -worth))]
