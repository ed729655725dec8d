"""The default ranking: each next view stands for the most photos that no earlier view does."""

import numpy as np

from vedute.views.crowd import Crowd
from vedute.views.graph import BoolArray, IntArray
from vedute.views.greedy_cover import GreedyCover
from vedute.views.groups import turn_in_group
from vedute.views.members import first_cover
from vedute.views.spread import spread_views
from vedute.views.subsets import fill_up, order_within, pins_within

# Requests for up to this many views do the same work, so that a shorter answer is the start of a longer one.
USUAL_REQUEST = 20
SHORTLIST_PER_VIEW = 100


class Coverage:
    def order(self, crowd: Crowd) -> IntArray:
        photos = np.arange(crowd.graph.size)
        cover = GreedyCover(crowd, np.ones(len(photos), bool))
        cover.extend(photos, len(photos))
        return _arrange(crowd, cover, photos, pins=0, k=len(photos))

    def select(self, crowd: Crowd, order: IntArray, *, among: BoolArray, pinned: IntArray, k: int) -> IntArray:
        pinned, photos = pins_within(among, pinned), order_within(among, order)
        if len(photos) == len(order) and len(pinned) == 0:
            return photos[:k]
        cover = GreedyCover(crowd, among)
        for photo in pinned.tolist():
            cover.take(photo, np.inf)

        # Covering the whole subset would take too long. Spreading needs only a choice of views: those that cover
        # the most, those that lead the stored order, which is spread out already, and the first of each event.
        wanted = max(k, USUAL_REQUEST)
        cover.extend(_most_promising(cover, photos, SHORTLIST_PER_VIEW * wanted), 2 * wanted)
        cover.extend(photos[: 3 * wanted], 3 * wanted)
        cover.extend(_first_of_each_event(crowd, photos)[: 2 * wanted], 2 * wanted)
        if len(cover.views) < 2 * wanted:
            cover.extend(photos, 2 * wanted)
        return _arrange(crowd, cover, photos, pins=len(pinned), k=min(wanted, len(photos)))[:k]


def _most_promising(cover: GreedyCover, photos: IntArray, count: int) -> IntArray:
    """The `count` photos worth most as a first view, in their given order."""
    if len(photos) <= count:
        return photos
    worth = cover.opening_worth.take(photos)
    threshold = np.partition(worth, -count)[-count]
    return fill_up(photos[worth > threshold], photos[worth == threshold], count)


def _first_of_each_event(crowd: Crowd, photos: IntArray) -> IntArray:
    first = np.full(crowd.event.max(initial=0) + 1, len(photos))
    np.minimum.at(first, crowd.event.take(photos), np.arange(len(photos)))
    return photos[np.sort(first[first < len(photos)])]


def _arrange(crowd: Crowd, cover: GreedyCover, photos: IntArray, *, pins: int, k: int) -> IntArray:
    """The views, spread out. If they are fewer than k, the other `photos` follow, one from each view in turn."""
    views = spread_views(crowd, np.array(cover.views, np.int64), np.array(cover.worth), pins=pins, k=k)
    if len(views) >= k:
        return views
    rest = photos[~np.isin(photos, views, kind="table")]
    rest = rest[np.argsort(-crowd.merit[rest], kind="stable")]
    covered_by = first_cover(crowd.graph, views)[rest]
    return np.r_[views, rest[np.lexsort((covered_by, turn_in_group(covered_by)))]]
