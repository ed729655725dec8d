"""The ways to rank photos, by name."""

from typing import Protocol

from vedute.views.canonical import Canonical
from vedute.views.coverage import Coverage
from vedute.views.crowd import Crowd
from vedute.views.graph import BoolArray, IntArray
from vedute.views.input_order import InputOrder
from vedute.views.representative import Representative


class Ranking(Protocol):
    def order(self, crowd: Crowd) -> IntArray:
        """A permutation of all photos, best view first. It is computed once and stored."""

    def select(self, crowd: Crowd, order: IntArray, *, among: BoolArray, pinned: IntArray, k: int) -> IntArray:
        """The first k views of the subset `among`, shape (photos,), given the stored `order`.

        The `pinned` photos that are in the subset come first. Fewer than k come back only if the subset has fewer.
        """


DEFAULT_RANKING = "coverage"

RANKINGS: dict[str, Ranking] = {
    "coverage": Coverage(),
    "canonical": Canonical(),
    "representative": Representative(),
    "input": InputOrder(),
}
