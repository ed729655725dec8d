"""Indexes of product-quantised residuals. Each is a choice of partition (none, cells or a grid) and of rotation."""

import abc
import dataclasses
import math
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from vedute.errors import UsageError
from vedute.simd.lookup import BLOCK
from vedute.vectors.batches import Floats, batches, floats, on_all_cores, require_vectors, require_whole, sample, shares
from vedute.vectors.clustering.lloyd import KMeans
from vedute.vectors.exact import Exact, box_around
from vedute.vectors.heap import Heaps, empty_heaps, sorted_candidates
from vedute.vectors.indexes.index import Index, IndexArrays, Layout
from vedute.vectors.indexes.quantisers import (
    CODEWORDS,
    Quantisers,
    Rotation,
    concatenate_quantisers,
    encode,
    padded_columns,
    train_quantisers,
)
from vedute.vectors.indexes.scan import in_blocks, in_rows, scan_grid, scan_lists
from vedute.vectors.multi_sequence import walk

_VECTORS_A_CELL = 768  # twice what a local model needs, so that nearly every cell gets one
_SAMPLES_A_CELL = 256
_FIRST_CELLS = 8  # of a grid; they are scanned before the others, whose byte tables need a distance to beat


@dataclasses.dataclass(eq=False)
class _Product(Index):
    code_bytes: int = 16
    _: dataclasses.KW_ONLY
    cells: int | None = None  # centres in the partition, or in each half of a grid; by default, to suit the data

    _rotation: ClassVar[Rotation]
    _parts: ClassVar[int] = 1  # how many runs of dimensions have centres of their own
    _probes: ClassVar[int] = 16

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole(1, code_bytes=self.code_bytes, cells=1 if self.cells is None else self.cells)
        self._coarse: list[Exact] = []

    @abc.abstractmethod
    def _cells_for(self, vectors: int) -> int: ...

    @abc.abstractmethod
    def _scan(self, queries: NDArray, probes: int, heaps: Heaps) -> None:
        """Offer each query's heap the positions of the codes in its nearest cells."""

    @property
    def _quantisers(self) -> Quantisers:
        return Quantisers(*(self._model[field] for field in Quantisers._fields))

    @property
    def _side(self) -> int:
        return len(self._model["centres"]) // self._parts

    def _nearest_centres(self, vectors: NDArray, count: int) -> list[tuple[Floats, NDArray[np.int32]]]:
        if not self._coarse:
            centres, boxes = np.split(self._model["centres"], self._parts), np.hsplit(self._model["box"], self._parts)
            self._coarse = [Exact(*part) for part in zip(centres, boxes, strict=True)]
        parts = zip(self._coarse, np.hsplit(vectors, self._parts), strict=True)
        return [coarse.nearest(part, min(count, self._side)) for coarse, part in parts]

    def _require_blocks(self, dimensions: int) -> None:
        sizes = [size for size in range(self._parts, dimensions + 1, self._parts) if dimensions % size == 0]
        if self.code_bytes not in sizes:
            rule = "divide" if self._parts == 1 else "be even and divide"
            advice = f"choose from {', '.join(map(str, sizes))}, or " if sizes else ""
            raise UsageError(
                f"code_bytes must {rule} the {dimensions} dimensions, unlike {self.code_bytes}: "
                f"{advice}pad the vectors with zeros"
            )

    def _train(self, vectors: NDArray) -> IndexArrays:
        self._require_blocks(vectors.shape[1])
        require_vectors(vectors, CODEWORDS, f"{CODEWORDS} codewords")
        cells = self.cells or self._cells_for(len(vectors))
        require_vectors(vectors, cells, f"{cells:,} cells")
        random, trained = np.random.default_rng(self.random_state), []
        if self._rotation is not Rotation.LOCAL:
            vectors = sample(vectors, _SAMPLES_A_CELL * max(cells, CODEWORDS), random)
        for part in np.hsplit(vectors, self._parts):
            coarse = KMeans(cells, max_iter=12, local_steps=0, random_state=self.random_state, compute_labels=False)
            centres = coarse.fit(sample(part, _SAMPLES_A_CELL * max(cells, CODEWORDS), random)).cluster_centers_
            blocks = self.code_bytes // self._parts
            trained.append(
                train_quantisers(part, centres, coarse.predict(part), blocks, self._rotation, self.random_state)
            )
        self._coarse = []
        return concatenate_quantisers(trained)._asdict() | {"box": box_around(vectors)}

    def _encode(self, vectors: NDArray) -> IndexArrays:
        words = [nearest[:, 0] for _, nearest in self._nearest_centres(vectors, 1)]
        cells = np.ravel_multi_index(words, (self._side,) * self._parts)
        codes = np.empty((len(vectors), self._parts, self.code_bytes // self._parts), np.uint8)
        for number, part in enumerate(np.hsplit(vectors, self._parts)):
            codes[:, number] = self._codes(part, words[number] + number * self._side)
        return {"cells": cells, "codes": codes.reshape(len(vectors), self.code_bytes)}

    def _codes(self, part: NDArray, centres: NDArray[np.int32]) -> NDArray[np.uint8]:
        order, codes = np.argsort(centres), np.empty((len(part), self.code_bytes // self._parts), np.uint8)

        def share(places: slice) -> None:
            rows = order[places]
            codes[rows] = encode(floats(part[rows]), centres[rows], self._quantisers, codes.shape[1])

        on_all_cores(share, shares(len(part)))
        return codes

    def _arrange(self, rows: IndexArrays) -> IndexArrays:
        cells = rows.pop("cells")
        order, sizes = np.argsort(cells, kind="stable"), np.bincount(cells, minlength=self._side**self._parts)
        offsets = np.concatenate([[0], sizes.cumsum()])
        return rows | {"codes": in_blocks(rows["codes"][order]), "ids": order.astype(np.int32), "offsets": offsets}

    def _rows(self) -> IndexArrays:
        rows = dict(self._stored)
        positions, sizes = np.argsort(rows.pop("ids")), np.diff(rows.pop("offsets"))
        cells = np.repeat(np.arange(len(sizes)), sizes)
        return rows | {"cells": cells[positions], "codes": in_rows(rows["codes"], len(positions))[positions]}

    def _search(self, queries: NDArray, k: int, probes: int | None) -> tuple[Floats, NDArray[np.integer]]:
        every = self._side**self._parts
        probes, heaps = min(int(probes or self._probes), every), empty_heaps(len(queries), k)
        self._scan(queries, probes, heaps)
        distances, positions = sorted_candidates(heaps)
        ids = self._stored["ids"][positions]
        short = positions[:, -1] < 0
        if short.any() and probes < every:  # the cells held fewer than k vectors
            distances[short], ids[short] = self._search(queries[short], k, 4 * probes)
        return distances, ids

    def _layout(self) -> Layout:
        self._require_blocks(self.dimensions)
        model_of, offsets, ids = self._model["model_of"], self._stored["offsets"], self._stored["ids"]
        models, width = len(self._model["codewords"]), self.dimensions // self._parts
        if model_of.min() < 0 or model_of.max() >= models or ids.view(np.uint32).max(initial=0) >= max(len(self), 1):
            raise ValueError("its ids or models are out of range")
        if offsets[0] != 0 or offsets[-1] != len(self) or (offsets[1:] < offsets[:-1]).any():
            raise ValueError("its cells are out of order")
        return {
            "box": (np.float32, (2, self.dimensions)),
            "centres": (np.float32, (self._parts * self._side, width)),
            "model_of": (np.int32, (self._parts * self._side,)),
            "rotations": (np.int8, (models, width, 0 if self._rotation is Rotation.NONE else padded_columns(width))),
            "rotation_scales": (np.float32, (models, width)),
            "codewords": (np.int8, (models, width, CODEWORDS)),
            "codeword_scales": (np.float32, (models, width)),
            "codes": (np.uint8, (-(-len(self) // BLOCK), self.code_bytes, BLOCK)),
            "ids": (np.int32, (len(self),)),
            "offsets": (np.int64, (self._side**self._parts + 1,)),
        }


class _Lists(_Product):
    """An inverted file (IVFADC). With one cell, it is an exhaustive scan."""

    def _cells_for(self, vectors: int) -> int:
        return min(max(1, vectors // _VECTORS_A_CELL), max(1024, math.isqrt(vectors)))

    def _scan(self, queries: NDArray, probes: int, heaps: Heaps) -> None:
        [(_, nearest)] = self._nearest_centres(queries, probes)
        lists = (self._quantisers, self._stored["codes"], self._stored["offsets"])

        def share(rows: slice) -> None:
            batch = floats(queries[rows])
            # Every query's nearest cell comes first, as it sets the distance that rules most other codes out.
            for cells in np.hsplit(nearest[rows], [1] if probes > 1 else []):
                order = np.argsort(cells, axis=None)
                scan_lists(batch, order // cells.shape[1], cells.ravel()[order].astype(np.int64), *lists, heaps[rows])

        on_all_cores(share, shares(len(queries), min(2**21 // self.dimensions, 2**22 // probes)))


class _Grid(_Product):
    """An inverted multi-index: each half of a vector has its own centres, and a cell is a pair of them."""

    _parts = 2
    _probes = 128

    def _cells_for(self, vectors: int) -> int:
        return max(1, min(vectors // _VECTORS_A_CELL, math.isqrt(vectors) // 4))

    def _scan(self, queries: NDArray, probes: int, heaps: Heaps) -> None:
        sizes = np.diff(self._stored["offsets"]).reshape(self._side, self._side)

        def share(rows: slice) -> None:
            batch = floats(queries[rows])
            left, right = self._nearest_centres(batch, probes)
            visited = walk(left, right, sizes, cells=probes, points=len(self))[1]
            visited[sizes.ravel()[visited] == 0] = -1
            for cells in np.hsplit(visited, [_FIRST_CELLS] if probes > 2 * _FIRST_CELLS else []):
                # Few enough queries for their tables to stay in the cache.
                for some in batches(len(batch), max(1, 2**15 // (self.code_bytes * min(cells.shape[1], self._side)))):
                    self._scan_cells(batch[some], cells[some], heaps[rows][some])

        on_all_cores(share, shares(len(queries), min(2**21 // self.dimensions, 2**18 // probes)))

    def _scan_cells(self, queries: Floats, visited: NDArray[np.int32], heaps: Heaps) -> None:
        """Each query's row of `visited` lists its cells, with -1 for none."""
        asking, cells, side = np.nonzero(visited >= 0)[0], visited[visited >= 0], self._side
        # One table for each half of a query and centre that it needs, however many cells share the centre.
        centres = np.stack([cells // side, side + cells % side]).astype(np.int64)
        needed, table_of = np.unique(centres * len(queries) + asking, return_inverse=True)
        centre, query = np.divmod(needed, len(queries))
        tables = (queries.reshape(2 * len(queries), -1), 2 * query + centre // side, centre, self._quantisers)
        codes, offsets = self._stored["codes"], self._stored["offsets"]
        scan_grid(*tables, table_of.reshape(2, -1), codes, offsets[cells], offsets[cells + 1], heaps)


class PQ(_Lists):
    """Product quantisation (Jégou et al. 2011). It scans every code, unless `cells` asks for an inverted file.

    Args:
        code_bytes: The length of each vector's code. It must divide the dimensions.
        cells: Centres in the partition; by default, to suit the data.

    Examples:
        >>> index = vedute.vectors.PQ(4).fit(vectors).add(vectors)
        >>> index.search(vectors[:2], k=5).ids.shape
        (2, 5)
    """

    name = "pq"
    _rotation = Rotation.NONE

    def _cells_for(self, vectors: int) -> int:
        return 1


class OPQ(PQ):
    """Product quantisation after one rotation that balances the blocks (Ge et al. 2013, the parametric form).

    Args:
        code_bytes: The length of each vector's code. It must divide the dimensions.
        cells: Centres in the partition; by default, to suit the data.

    Examples:
        >>> index = vedute.vectors.OPQ(4).fit(vectors).add(vectors)
        >>> index.search(vectors[:2], k=5).ids.shape
        (2, 5)
    """

    name = "opq"
    _rotation = Rotation.GLOBAL


class LOPQ(_Lists):
    """Locally optimised PQ (Kalantidis and Avrithis 2014): each cell has its own rotation and codewords.

    Args:
        code_bytes: The length of each vector's code. It must divide the dimensions.
        cells: Centres in the partition; by default, to suit the data.

    Examples:
        >>> index = vedute.vectors.LOPQ(4).fit(vectors).add(vectors)
        >>> index.search(vectors[:2], k=5).ids.shape
        (2, 5)
    """

    name = "lopq"
    _rotation = Rotation.LOCAL


class MultiIndex(_Grid):
    """The inverted multi-index with product-quantised residuals (Babenko and Lempitsky 2012).

    Args:
        code_bytes: The length of each vector's code. It must be even and divide the dimensions.
        cells: Centres in each half of the grid; by default, to suit the data.

    Examples:
        >>> index = vedute.vectors.MultiIndex(4).fit(vectors).add(vectors)
        >>> index.search(vectors[:2], k=5).ids.shape
        (2, 5)
    """

    name = "imi"
    _rotation = Rotation.NONE


class MultiLOPQ(_Grid):
    """A multi-index in which each half's centre has its own rotation and codewords (the LOPQ paper, section 4.4).

    Args:
        code_bytes: The length of each vector's code. It must be even and divide the dimensions.
        cells: Centres in each half of the grid; by default, to suit the data.

    Examples:
        >>> index = vedute.vectors.MultiLOPQ(4).fit(vectors).add(vectors)
        >>> index.search(vectors[:2], k=5).ids.shape
        (2, 5)
    """

    name = "multi-lopq"
    _rotation = Rotation.LOCAL
