"""Choose views that match no other view, each covering the most that is still uncovered."""

import heapq

import numpy as np

from vedute.views.crowd import Crowd
from vedute.views.graph import BoolArray, IntArray

# A photo two steps from a view probably shows the same thing, so covering it is worth only this share.
# Each such view discounts it again, or a landmark too popular to match in full would take view after view.
TWO_STEPS_AWAY = 0.6
# However often it is discounted, a photo must not round to covered.
LEAST_NEED = 1e-6


class GreedyCover:
    """A growing list of views of the photos `among`, with what each was worth when it was taken."""

    def __init__(self, crowd: Crowd, among: BoolArray) -> None:
        self._crowd = crowd
        # What covering each photo would still gain: 0 once it is covered, and outside the subset.
        self._need = crowd.weight * among
        self._passes_on = among & (crowd.collage == 0)
        matched_need = crowd.graph.sum_over_matches(self._need)
        self._unmatched = matched_need == 0
        self.opening_worth = (self._need + matched_need) * crowd.merit
        """Each photo's worth as the first view, which no later worth exceeds."""
        self.views: list[int] = []
        self.worth: list[float] = []
        """0 for a view that covered nothing but itself."""

    def uncovered(self, photos: IntArray) -> IntArray:
        """Those of `photos` that could still become views."""
        return photos.compress(self._need.take(photos) > 0)

    def take(self, view: int, worth: float) -> None:
        """Make a photo the next view."""
        matches = self._crowd.graph.matches(view)
        near, _ = self._crowd.graph.matches_of_each(matches[self._passes_on[matches]])
        self._need[near] = np.maximum(self._need[near] * TWO_STEPS_AWAY, np.minimum(self._need[near], LEAST_NEED))
        self._need[matches] = self._need[view] = 0
        self.views.append(view)
        self.worth.append(worth)

    def extend(self, candidates: IntArray, count: int) -> None:
        """Take up to `count` more views from distinct `candidates`, best first.

        Worth only falls as views are taken, so a candidate is looked at again only when it reaches the top.
        """
        graph, need, merit = self._crowd.graph, self._need, self._crowd.merit
        goal = len(self.views) + count
        candidates = self.uncovered(candidates)
        matched = candidates[~self._unmatched[candidates]]
        queue = list(zip((-self.opening_worth[matched]).tolist(), matched.tolist(), strict=True))
        heapq.heapify(queue)
        while queue and len(self.views) < goal:
            _, photo = heapq.heappop(queue)
            if need[photo] == 0:
                continue
            others = sum(need.take(graph.matches(photo)).tolist())
            worth = (others + need.item(photo)) * merit.item(photo) if others else 0.0
            if queue and (-worth, photo) > queue[0]:
                heapq.heappush(queue, (-worth, photo))
            else:
                self.take(photo, worth)

        unmatched = candidates[self._unmatched[candidates]][: goal - len(self.views)]
        need[unmatched] = 0
        self.views += unmatched.tolist()
        self.worth += [0.0] * len(unmatched)
