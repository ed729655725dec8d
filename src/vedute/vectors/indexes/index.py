"""What all nearest-neighbour indexes share: fit, add, search, re-ranking and saving; and the flat index.

An index on disk is a line that names the format, a line of JSON, then each array's raw bytes, aligned for mapping.
"""

import abc
import dataclasses
import json
import math
import threading
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import threadpool_limits

from vedute.errors import UsageError, VeduteError
from vedute.vectors.batches import MAX_VECTORS, Floats, batches, checked, floats, on_all_cores, require_whole, shares
from vedute.vectors.exact import distances_to, nearest_once
from vedute.writing import prepare_output, write_whole

IndexArrays = dict[str, NDArray]

_SIGNATURE = b"vedute vectors 1\n"
_ALIGNMENT = 64
_TYPES = ("|u1", "|i1", "<i4", "<i8", "<f4")

Layout = dict[str, tuple[Any, tuple[int, ...]]]  # each array's type and shape

_MERGING = threading.Lock()  # two threads may both make the first search after an `add`


def _is_index(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE


def prepare_index_path(path: Path) -> None:
    prepare_output(path, "an index", _is_index)


def _write_index(path: Path, header: dict[str, Any], arrays: IndexArrays) -> None:
    """The file appears whole or not at all, and a map of the file that it replaces stays valid."""
    prepare_index_path(path)
    contents = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    parts: list[Any] = [_SIGNATURE + json.dumps(header | {"arrays": contents}, default=int).encode() + b"\n"]
    for array in arrays.values():
        parts += bytes(-sum(map(len, parts)) % _ALIGNMENT), np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    write_whole(path, *parts)


def _unmapped(arrays: IndexArrays) -> IndexArrays:
    return {name: array if array.flags.owndata else array.copy() for name, array in arrays.items()}


def read_index(path: Path) -> tuple[dict[str, Any], IndexArrays]:
    """Map a file's arrays. A damaged one raises `ValueError`, `TypeError` or `KeyError`."""
    if not _is_index(path):
        raise VeduteError(f"{path} is not an index that this version of vedute can read")
    with path.open("rb") as file:
        file.readline()
        header, at = json.loads(file.readline(2**16)), file.tell()
    # Copy-on-write: nothing writes to it, but Numba would compile every kernel again for read-only arrays.
    mapped, arrays = np.asarray(np.memmap(path, mode="c")), {}
    for name, kind, shape in header["arrays"]:
        if kind not in _TYPES:
            raise ValueError(f"{name} has the unknown type {kind}")
        at += -at % _ALIGNMENT
        size = math.prod(shape) * np.dtype(kind).itemsize
        if at + size > len(mapped):
            raise ValueError("it is cut short")
        arrays[name] = mapped[at : at + size].view(kind).reshape(shape)
        at += size
    return header, arrays


class Neighbours(NamedTuple):
    """Each query's results, nearest first. Both have shape (queries, k).

    Attributes:
        distances: Squared Euclidean, or Hamming for binary codes that are not re-ranked.
        ids: Counted from 0, in the order that vectors were added.

    Examples:
        >>> index = vedute.vectors.Flat().fit(vectors).add(vectors)
        >>> distances, ids = index.search(vectors[:2], k=1)
        >>> ids.tolist()
        [[0], [1]]
    """

    distances: Floats
    ids: NDArray[np.int64]


@dataclasses.dataclass(eq=False, kw_only=True)
class Index(abc.ABC):
    """What every index has. Fit it, add vectors, and search.

    Args:
        rerank: With r, keep the vectors too, and return the best k of r * k results by exact distance.
        random_state: The seed.

    Examples:
        >>> index = vedute.vectors.PQ(4, rerank=10).fit(vectors).add(vectors)
        >>> len(index)
        600
    """

    rerank: int = 0
    random_state: int = 0

    name: ClassVar[str]

    def __post_init__(self) -> None:
        self._file: Path | None = None  # that its arrays are mapped from
        require_whole(0, rerank=self.rerank, random_state=self.random_state)
        self.dimensions, self._count = 0, 0
        self._model: IndexArrays = {}
        self._stored: IndexArrays = {}
        self._added: list[IndexArrays] = []

    @abc.abstractmethod
    def _train(self, vectors: NDArray) -> IndexArrays:
        """The model."""

    @abc.abstractmethod
    def _encode(self, vectors: NDArray) -> IndexArrays:
        """What is kept of a batch of vectors, a row for each."""

    @abc.abstractmethod
    def _search(self, queries: NDArray, k: int, probes: int | None) -> tuple[Floats, NDArray[np.integer]]: ...

    @abc.abstractmethod
    def _layout(self) -> Layout:
        """What the model and the stored arrays must be like for kernels to index them safely."""

    def _arrange(self, rows: IndexArrays) -> IndexArrays:
        """From rows in the order of their ids to the arrays that are searched."""
        return rows

    def _rows(self) -> IndexArrays:
        """The inverse of `_arrange`."""
        return self._stored

    @property
    def _keeps_vectors(self) -> bool:
        return self.rerank > 0

    def __len__(self) -> int:
        return self._count

    @property
    def model_bytes(self) -> int:
        """The size of what `fit` learned, which does not grow as vectors are added.

        Examples:
            >>> vedute.vectors.PQ(4).fit(vectors).model_bytes > 0
            True
        """
        return sum(array.nbytes for array in self._model.values())

    def fit(self, vectors: ArrayLike) -> Self:
        """Learn from some vectors. This leaves the index empty: `add` fills it.

        Args:
            vectors: Bytes or floats of shape (vectors, dimensions).

        Returns:
            This index.

        Examples:
            >>> len(vedute.vectors.PQ(4).fit(vectors))
            0
        """
        vectors = checked(vectors)
        with threadpool_limits(1):  # our threads fill the cores, and BLAS would round by its number of threads
            self._model = self._train(vectors)
        self.dimensions, self._count, self._stored, self._added = vectors.shape[1], 0, {}, []
        self._added.append(self._keep(np.zeros((0, self.dimensions), np.uint8)))
        return self

    def add(self, vectors: ArrayLike) -> Self:
        """Add vectors to a fitted index. Their ids go on from those that it holds.

        Args:
            vectors: Bytes or floats of shape (vectors, dimensions).

        Returns:
            This index.

        Examples:
            >>> index = vedute.vectors.Flat().fit(vectors).add(vectors)
            >>> len(index.add(vectors[:10]))
            610
        """
        vectors = self._like_fitted(vectors)
        if self._count + len(vectors) > MAX_VECTORS:
            raise UsageError(f"an index holds at most {MAX_VECTORS:,} vectors")
        self._added += [self._keep(vectors[rows]) for rows in batches(len(vectors), 2**24 // self.dimensions)]
        self._count += len(vectors)
        return self

    def search(self, queries: ArrayLike, k: int = 10, *, probes: int | None = None) -> Neighbours:
        """Find the nearest vectors to each query.

        Args:
            queries: Shape (queries, dimensions).
            k: Results for each query.
            probes: How many cells to look in, for indexes that have cells.

        Returns:
            The distances and ids, nearest first.

        Examples:
            >>> index = vedute.vectors.Flat().fit(vectors).add(vectors)
            >>> index.search(vectors[:2], k=5).ids.shape
            (2, 5)
        """
        queries = self._like_fitted(queries)
        require_whole(1, k=k, probes=1 if probes is None else probes)
        if k > len(self):
            advice = "" if len(self) else ": call add after fit"
            raise UsageError(f"k is {k:,}, but the index holds {len(self):,} vectors{advice}")
        self._merge()
        distances, ids = self._search(queries, min(len(self), int(k) * max(1, self.rerank)), probes)
        if self.rerank:
            distances, ids = self._reranked(queries, np.sort(ids), k)
        return Neighbours(distances, ids.astype(np.int64))

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, which `vedute.vectors.load` maps into memory.

        Args:
            path: The file to write.

        Examples:
            >>> index = vedute.vectors.Flat().fit(vectors).add(vectors)
            >>> index.save("flat.index")
        """
        self._require_fitted()
        self._merge()
        if self._file and Path(path).resolve() == self._file:  # Windows cannot replace a file while it is mapped
            self._model, self._stored = (_unmapped(arrays) for arrays in (self._model, self._stored))
            self._file = None
        header = {"index": self.name, "options": dataclasses.asdict(self), "shape": (len(self), self.dimensions)}
        _write_index(Path(path), header | {"model": list(self._model)}, self._model | self._stored)

    @classmethod
    def _restore(cls, header: dict[str, Any], arrays: IndexArrays, file: Path) -> Self:
        index = cls(**header["options"])
        index._file = file.resolve()
        index._count, index.dimensions = header["shape"]
        index._model = {name: arrays.pop(name) for name in header["model"]}
        index._stored = arrays
        layout = index._layout()
        if index._keeps_vectors:
            kind = np.uint8 if arrays["vectors"].dtype == np.uint8 else np.float32
            layout["vectors"] = kind, (len(index), index.dimensions)
        for name, array in (index._model | arrays).items():
            if (array.dtype, array.shape) != layout.pop(name):
                raise ValueError(f"{name} has the wrong type or shape")
        if layout:
            raise ValueError(f"it lacks {', '.join(layout)}")
        return index

    def _require_fitted(self) -> None:
        if not self.dimensions:
            raise UsageError(f"this {type(self).__name__} is not fitted yet: call fit first")

    def _like_fitted(self, vectors: ArrayLike) -> NDArray:
        self._require_fitted()
        return checked(vectors, self.dimensions)

    def _keep(self, vectors: NDArray) -> IndexArrays:
        kind = np.uint8 if vectors.dtype == np.uint8 else np.float32
        return self._encode(vectors) | ({"vectors": vectors.astype(kind, order="C")} if self._keeps_vectors else {})

    def _merge(self) -> None:
        """Put added vectors in their places. It waits until they are needed, so many small `add`s stay cheap."""
        with _MERGING:
            if self._added:
                pieces = [self._rows(), *self._added] if self._stored else self._added
                self._stored = self._arrange({key: np.concatenate([rows[key] for rows in pieces]) for key in pieces[0]})
                self._added = []

    def _reranked(self, queries: NDArray, ids: NDArray[np.integer], k: int) -> tuple[Floats, NDArray[np.integer]]:
        distances = np.empty(ids.shape, np.float32)

        def measure(rows: slice) -> None:
            found = floats(self._stored["vectors"][ids[rows].ravel()])
            distances[rows] = distances_to(queries[rows], found, np.arange(len(found)).reshape(-1, ids.shape[1]))

        on_all_cores(measure, shares(len(queries), 2**19 // (ids.shape[1] * self.dimensions)))
        order = np.argsort(distances, kind="stable")[:, :k]
        return np.take_along_axis(distances, order, 1), np.take_along_axis(ids, order, 1)


class Flat(Index):
    """Exact search over all the vectors. `fit` only notes their dimensions.

    Examples:
        >>> index = vedute.vectors.Flat().fit(vectors).add(vectors)
        >>> index.search(vectors[:2], k=5).ids.shape
        (2, 5)
    """

    name = "flat"

    @property
    def _keeps_vectors(self) -> bool:
        return True

    def _train(self, vectors: NDArray) -> IndexArrays:
        return {}

    def _encode(self, vectors: NDArray) -> IndexArrays:
        return {}

    def _layout(self) -> Layout:
        return {}

    def _search(self, queries: NDArray, k: int, probes: int | None) -> tuple[Floats, NDArray[np.integer]]:
        return nearest_once(queries, self._stored["vectors"], k)
