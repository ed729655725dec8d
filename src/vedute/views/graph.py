"""Which photos match, and how closely."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vedute.errors import UsageError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

IntArray: TypeAlias = NDArray[np.signedinteger[Any]]
FloatArray: TypeAlias = NDArray[np.floating[Any]]
BoolArray: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class MatchGraph:
    """A symmetric graph over photos 0..n-1, in compressed sparse rows.

    Photo i matches `neighbours[offsets[i]:offsets[i + 1]]`, most similar first. `similarity` lies
    beside `neighbours` (Yang 2011, eq. 4.1). Each match is listed from both ends: as two *links*.
    """

    offsets: IntArray
    neighbours: IntArray
    similarity: FloatArray

    @classmethod
    def from_edges(cls, size: int, a: ArrayLike, b: ArrayLike, similarity: ArrayLike) -> MatchGraph:
        """Build from three arrays of shape (edges,), in any order and direction.

        A pair given twice keeps its higher similarity. Loops and similarities of 0 are dropped.
        """
        a, b, similarity = np.asarray(a, np.int64), np.asarray(b, np.int64), np.asarray(similarity, np.float32)
        if a.ndim != 1 or not a.shape == b.shape == similarity.shape:
            raise UsageError("a, b and similarity must be flat arrays of one length")
        if len(a) and not 0 <= min(a.min(), b.min()) <= max(a.max(), b.max()) < size:
            raise UsageError(f"edges must join photos numbered from 0 to {size - 1}")
        if not np.all(np.isfinite(similarity) & (similarity >= 0)):
            raise UsageError("similarities must be finite and not negative")

        real = (a != b) & (similarity > 0)
        pairs, pair_of_edge = np.unique((np.minimum(a, b) * size + np.maximum(a, b))[real], return_inverse=True)
        strongest = np.zeros(len(pairs), np.float32)
        np.maximum.at(strongest, pair_of_edge, similarity[real])
        low, high = np.divmod(pairs, max(size, 1))
        sources, targets, strongest = np.r_[high, low], np.r_[low, high], np.tile(strongest, 2)
        # Positive floats sort as their bits do, so one integer key orders by photo and then by similarity.
        links = np.argsort((sources << 32) - strongest.view(np.int32), kind="stable")
        offsets = np.r_[0, np.cumsum(np.bincount(sources, minlength=size))]
        return cls(offsets, targets[links].astype(np.int32), strongest[links])

    @property
    def size(self) -> int:
        """The number of photos."""
        return len(self.offsets) - 1

    @property
    def degrees(self) -> IntArray:
        """How many matches each photo has. Shape (photos,)."""
        return np.diff(self.offsets)

    @property
    def sources(self) -> IntArray:
        """The photo that each link starts from. Shape (links,)."""
        return np.repeat(np.arange(self.size), self.degrees)

    def links(self, photo: int) -> slice:
        """Where one photo's links lie in `neighbours` and `similarity`."""
        return slice(self.offsets[photo], self.offsets[photo + 1])

    def links_of_each(self, photos: IntArray) -> tuple[IntArray, IntArray]:
        """The links of several photos laid end to end, and how many belong to each."""
        starts = self.offsets[photos]
        counts = self.offsets[photos + 1] - starts
        links = (starts + counts - counts.cumsum()).repeat(counts)
        return links + np.arange(len(links)), counts

    def matches(self, photo: int) -> IntArray:
        """The photos that one photo matches, most similar first."""
        return self.neighbours[self.links(photo)]

    def matches_of_each(self, photos: IntArray) -> tuple[IntArray, IntArray]:
        """The matches of several photos laid end to end, and how many belong to each."""
        links, counts = self.links_of_each(photos)
        return self.neighbours[links], counts

    def reduce_links(self, operation: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """Reduce `values`, shape (links,), over each photo's links. A photo with none gets 0."""
        reduced = np.zeros(self.size, values.dtype)
        matched = np.flatnonzero(self.degrees > 0)
        reduced[matched] = operation.reduceat(values, self.offsets[matched])
        return reduced

    def sum_over_matches(self, values: FloatArray) -> FloatArray:
        """For each photo, the sum of `values`, shape (photos,), over the photos that it matches."""
        return self.reduce_links(np.add, values.take(self.neighbours))

    def within(self, among: BoolArray | None) -> MatchGraph:
        """The same photos with only the matches whose two ends are both `among`."""
        if among is None:
            return self
        kept = among[self.neighbours] & np.repeat(among, self.degrees)
        return MatchGraph(np.r_[0, np.cumsum(kept)][self.offsets], self.neighbours[kept], self.similarity[kept])

    def to_sparse(self) -> csr_array:
        """The similarity matrix, as a copy with shape (photos, photos)."""
        from scipy.sparse import csr_array  # Slow to import, and answering from a stored order never needs it.

        return csr_array((self.similarity, self.neighbours, self.offsets), shape=(self.size, self.size), copy=True)
