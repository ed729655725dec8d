"""The index that compresses nothing."""

import numpy as np
from numpy.typing import NDArray

from vedute.vectors.batches import Floats, batches
from vedute.vectors.exact import Exact, box_around
from vedute.vectors.heap import empty_heaps, ranked
from vedute.vectors.indexes.index import Index, Layout
from vedute.vectors.indexes.storage import Arrays


class Flat(Index):
    """Exact search over all the vectors. `fit` only notes their dimensions."""

    name = "flat"

    @property
    def _keeps_vectors(self) -> bool:
        return True

    def _train(self, vectors: NDArray) -> Arrays:
        return {}

    def _encode(self, vectors: NDArray) -> Arrays:
        return {}

    def _layout(self) -> Layout:
        return {}

    def _search(self, queries: NDArray, k: int, probes: int | None) -> tuple[Floats, NDArray[np.integer]]:
        vectors, heaps = self._stored["vectors"], empty_heaps(len(queries), k)
        box = box_around(vectors)
        for rows in batches(len(vectors), 2**21 // self.dimensions):
            Exact(vectors[rows], box).improve(queries, heaps, rows.start)
        return ranked(heaps)
