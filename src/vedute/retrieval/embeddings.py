"""Nearest embeddings: exactly among few, and among many by Multi-LOPQ after PCA (Kalantidis and Avrithis 2014)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from vedute.vectors.batches import Floats, batches, floats, sample
from vedute.vectors.indexes.index import Flat, Index
from vedute.vectors.indexes.product import MultiLOPQ
from vedute.vectors.indexes.rotation import principal_axes

MAX_EXACT = 100_000  # photos; up to here an exact search takes under 20 ms, and in a batch is the faster
_DIMENSIONS = 128
_PCA_SAMPLES = 20_000
_MIN_SHORTLIST = 100
_FLOATS_AT_ONCE = 2**23


def leading_axes(vectors: Floats, count: int) -> Floats:
    """Shape (dimensions, count), by falling variance. Axes beyond the vectors' rank are zero or carry none."""
    some = sample(vectors, min(_PCA_SAMPLES, len(vectors)), np.random.default_rng(0))
    is_wide = len(some) < some.shape[1]  # then the covariance would be larger than the vectors
    axes = np.linalg.svd(some - some.mean(axis=0), full_matrices=False).Vh.T if is_wide else principal_axes(some)[1]
    return np.pad(axes[:, :count].astype(np.float32), [(0, 0), (0, max(0, count - axes.shape[1]))])


@dataclass(frozen=True, eq=False)
class EmbeddingIndex:
    vectors: Floats  # (photos, dimensions), of unit length
    axes: Floats  # to the space of the codes; empty if the search is exact
    codes: Index | None

    @cached_property
    def index(self) -> Index:
        return Flat().fit(self.vectors).add(self.vectors) if self.codes is None else self.codes

    @classmethod
    def exact(cls, vectors: Floats) -> "EmbeddingIndex":
        return cls(vectors, np.empty((0, 0), np.float32), None)

    @classmethod
    def quantised(cls, vectors: Floats) -> "EmbeddingIndex":
        axes = leading_axes(vectors, _DIMENSIONS)
        reduced = vectors @ axes
        return cls(vectors, axes, MultiLOPQ(code_bytes=16).fit(reduced).add(reduced))

    def nearest_to(self, query: Floats, k: int) -> tuple[Floats, NDArray[np.int64]]:
        """As `nearest`, for one query. A pass over the vectors answers that long before an exact index is ready."""
        if self.codes is not None:
            cosines, rows = self.nearest(query[None], k)
            return cosines[0], rows[0]
        cosines, k = np.vecdot(self.vectors, floats(query)), min(k, len(self.vectors))
        rows = np.flatnonzero(cosines >= np.partition(cosines, -k)[-k])
        rows = rows[np.argsort(-cosines[rows], kind="stable")[:k]]
        return cosines[rows], rows

    def nearest(self, queries: Floats, k: int) -> tuple[Floats, NDArray[np.int64]]:
        """The cosines and the rows of each query's nearest, best first. Both have shape (queries, at most k)."""
        k = min(k, len(self.vectors))
        if not self.axes.size:
            distances, rows = self.index.search(queries, k)
            return floats(1 - distances / 2), rows
        # Re-ranking: codes only draw up a shortlist, which exact cosines then put in order.
        rows = self.index.search(queries @ self.axes, min(max(2 * k, _MIN_SHORTLIST), len(self.vectors))).ids
        cosines = np.empty(rows.shape, np.float32)
        for some in batches(len(rows), max(1, _FLOATS_AT_ONCE // (rows.shape[1] * queries.shape[1]))):
            cosines[some] = np.vecdot(self.vectors[rows[some]], queries[some, None])
        order = np.argsort(-cosines, kind="stable")[:, :k]
        return np.take_along_axis(cosines, order, 1), np.take_along_axis(rows, order, 1)
