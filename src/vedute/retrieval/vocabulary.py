"""The visual vocabulary, or codebook: it quantises each descriptor to its nearest visual words."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from vedute.simd.compiler import read_only
from vedute.simd.dot import BYTE_LIMIT
from vedute.vectors.kmeans import kmeans
from vedute.vectors.nearest import Nearest, Points

_FEATURES_A_WORD = 24  # the vocabulary grows with the collection, so lists stay short and scoring near linear
_MAX_CENTRES = 2**15  # for about 18 million photos; a word is a 32-bit number
_SAMPLES_A_CENTRE = 200
_CENTRES_A_CELL = 32
SHORTLIST = 768  # centres


def centres_for(features: int) -> int:
    """How many centres each half of a product vocabulary should have, for a collection with so many features."""
    return min(32 * max(2, round(math.sqrt(features / _FEATURES_A_WORD) / 32)), _MAX_CENTRES)


def samples_for(centres: int) -> int:
    return centres * _SAMPLES_A_CENTRE


class _Cells:
    """Thousands of centres, searched at nearly the same cost however many they are.

    They are clustered into cells, and a query is compared only with the centres that lie in or next to its own cell.
    """

    def __init__(self, centres: NDArray[np.uint8]) -> None:
        cells = kmeans(centres, len(centres) // _CENTRES_A_CELL)
        exact = cells.astype(np.float32)  # its sums stay below 2**24
        apart = np.square(exact).sum(axis=1, keepdims=True) - 2 * exact @ centres.T.astype(np.float32)
        apart -= apart.min(axis=0)  # how much further a centre is from each cell than from its own
        self._cells = Points(cells)
        numbers = np.arange(len(centres))
        keys = (row.astype(np.int64) * len(centres) + numbers for row in apart)  # no ties, so every CPU chooses alike
        self._shortlists = [np.sort(np.partition(row, SHORTLIST)[:SHORTLIST] % len(centres)) for row in keys]
        self._points = [Points(centres[shortlist]) for shortlist in self._shortlists]

    def nearest(self, queries: NDArray[np.uint8]) -> Nearest:
        queries = np.ascontiguousarray(queries)
        cell = self._cells.nearest(queries).index[:, 0].astype(np.int16)
        in_cells = np.split(np.argsort(cell, kind="stable"), np.bincount(cell).cumsum())
        index, distance = np.empty((2, len(queries), 2), np.int32)
        for rows, shortlist, points in zip(in_cells, self._shortlists, self._points, strict=False):
            if len(rows):
                found = points.nearest(queries.take(rows, axis=0))
                index[rows], distance[rows] = shortlist.take(found.index), found.squared_distance
        return Nearest(index, distance)


def _searchable(centres: NDArray[np.uint8]) -> Points | _Cells:
    return _Cells(centres) if len(centres) > 2 * SHORTLIST else Points(centres)


class ProductVocabulary:
    """A product codebook: a word is a centre for each half of the descriptor, so k^2 words cost 2k comparisons."""

    def __init__(self, centres: NDArray[np.uint8]) -> None:
        self.centres = read_only(np.ascontiguousarray(centres))  # (2, k, dimensions / 2)

    @classmethod
    def train(cls, descriptors: NDArray[np.uint8], centres: int, clusterer: str = "kmeans") -> "ProductVocabulary":
        halves = [_cluster(half, centres, clusterer) for half in np.hsplit(descriptors, 2)]
        # Methods that choose their own number of centres may disagree. A repeated centre is never the nearest.
        most = max(len(half) for half in halves)
        return cls(np.stack([np.resize(half, (max(most, 2), half.shape[1])) for half in halves]))

    def __len__(self) -> int:
        return self.centres.shape[1] ** 2

    @cached_property
    def _halves(self) -> list[Points | _Cells]:
        return [_searchable(half) for half in self.centres]

    def assign(self, descriptors: NDArray[np.uint8], words: int = 1) -> NDArray[np.int32]:
        """Multiple assignment, shape (descriptors, words): the nearest, then with one or both halves second nearest."""
        if not len(descriptors):  # which may then have any length
            return np.empty((0, words), np.int32)
        left, right = (
            points.nearest(half).index for points, half in zip(self._halves, np.hsplit(descriptors, 2), strict=True)
        )
        return left[:, [0, 0, 1, 1][:words]] * self.centres.shape[1] + right[:, [0, 1, 0, 1][:words]]


def _cluster(vectors: NDArray[np.uint8], centres: int, clusterer: str) -> NDArray[np.uint8]:
    if clusterer == "kmeans" or len(vectors) < 4 * centres:  # directly on bytes, which spares compiling the others
        return kmeans(vectors, centres, searchable=_searchable)
    from vedute.vectors import CLUSTERERS

    found = CLUSTERERS[clusterer](n_clusters=centres).fit(np.ascontiguousarray(vectors)).cluster_centers_
    return np.rint(found).clip(0, BYTE_LIMIT).astype(np.uint8)
