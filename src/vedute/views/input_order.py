"""The photos as they were given: the baseline that a ranking has to beat."""

import numpy as np

from vedute.views.crowd import Crowd
from vedute.views.graph import IntArray
from vedute.views.subsets import FilteredOrder


class InputOrder(FilteredOrder):
    def order(self, crowd: Crowd) -> IntArray:
        return np.arange(crowd.graph.size)
