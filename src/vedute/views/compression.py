"""The views that a compressed collection keeps (Yang 2011, ch. 6)."""

import math
from dataclasses import dataclass, replace

import numpy as np

from vedute.methods import choose
from vedute.settings import within
from vedute.views.canonical import support
from vedute.views.expected import expected_views
from vedute.views.graph import BoolArray, FloatArray, IntArray
from vedute.views.members import distinct_views, members
from vedute.views.ranking_inputs import RankingInputs
from vedute.views.rankings import RANKINGS
from vedute.views.subsets import fill_up, order_within, pins_within

EXPECTED = "expected"

_DEFAULT_SUPPORT = 2  # the dissertation's t


@dataclass(frozen=True)
class Compression:
    method: str = EXPECTED  # or a ranking
    support: int | None = None  # other photos that a view must stand for: 2, or 0 if `keep` is given
    keep: float | None = None  # the largest share of the photos to keep

    def __post_init__(self) -> None:
        choose("ranking", self.method, {EXPECTED: None} | RANKINGS)
        if self.support is not None:
            within("support", self.support, 0, math.inf)
        if self.keep is not None:
            within("keep", self.keep, 0.0, 1.0)

    @property
    def least_support(self) -> int:
        return self.support if self.support is not None else _DEFAULT_SUPPORT if self.keep is None else 0


def kept_views(
    inputs: RankingInputs, compression: Compression, *, among: BoolArray, pinned: IntArray, points: FloatArray
) -> IntArray:
    """Order the photos `among`, remove those that only repeat earlier ones, and then those with little support.

    Pinned photos come first, and always stay. `points` are as in `expected_views`.
    """
    inputs, pinned = replace(inputs, graph=inputs.graph.within(among)), pins_within(among, pinned)
    if compression.method == EXPECTED:
        views = expected_views(inputs, points, among=among, pinned=pinned)
    else:
        order = order_within(among, RANKINGS[compression.method].order(inputs))
        views = distinct_views(inputs.graph, order, pinned=pinned, k=len(order))
    if compression.method == "canonical":
        supports = np.minimum(support(inputs.graph, RANKINGS["representative"].order(inputs)), inputs.graph.degrees)[
            views
        ]
    else:
        supports = np.array([len(group) - 1 for group in members(inputs.graph, views)])
    most = len(views) if compression.keep is None else math.floor(round(compression.keep * among.sum(), 6))
    return fill_up(pinned, views[supports >= compression.least_support], max(most, len(pinned)))
