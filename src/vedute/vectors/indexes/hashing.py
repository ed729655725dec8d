"""Binary codes, searched by Hamming distance."""

import abc
import dataclasses

import numpy as np
from numpy.typing import NDArray

from vedute.errors import UsageError
from vedute.simd.compiler import kernel, step
from vedute.simd.hamming import any_negative, differing_bits
from vedute.simd.lanes import count_bits, load, splat
from vedute.vectors.batches import Floats, batches, floats, on_all_cores, require_vectors, require_whole, sample, shares
from vedute.vectors.heap import Heaps, distance_of, empty_heaps, offer, sorted_candidates
from vedute.vectors.indexes.index import Index, IndexArrays, Layout
from vedute.vectors.indexes.rotation import principal_axes

_MAX_SAMPLES = 2**15
_ROUNDS = 50
_RUN = 32  # codes whose distances are found together


@dataclasses.dataclass(eq=False)
class _Hashing(Index):
    """Bit i comes from `(vector - mean) @ projection[:, i] + offsets[i]`."""

    code_bytes: int = 16

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole(1, code_bytes=self.code_bytes)

    @abc.abstractmethod
    def _project(self, centred: NDArray, axes: NDArray, bits: int) -> tuple[NDArray, NDArray]:
        """The projection and the offsets."""

    @abc.abstractmethod
    def _bits(self, projected: Floats) -> NDArray[np.bool_]: ...

    def _train(self, vectors: NDArray) -> IndexArrays:
        require_vectors(vectors, 2, "principal axes")
        some = sample(vectors, _MAX_SAMPLES, np.random.default_rng(self.random_state))
        mean = some.mean(axis=0, dtype=float)
        projection, offsets = self._project(some - mean, principal_axes(some)[1], 8 * self.code_bytes)
        return {"mean": floats(mean), "projection": floats(projection), "offsets": floats(offsets)}

    def _encode(self, vectors: NDArray) -> IndexArrays:
        codes = np.zeros((len(vectors), -(-self.code_bytes // 8) * 8), np.uint8)
        for rows in batches(len(vectors)):
            projected = (floats(vectors[rows]) - self._model["mean"]) @ self._model["projection"]
            codes[rows, : self.code_bytes] = np.packbits(self._bits(projected + self._model["offsets"]), axis=1)
        return {"codes": codes.view(np.int64)}

    def _arrange(self, rows: IndexArrays) -> IndexArrays:
        return rows | {"codes": np.ascontiguousarray(rows["codes"].T)}  # word by word, so that the scan vectorises

    def _rows(self) -> IndexArrays:
        return self._stored | {"codes": self._stored["codes"].T}

    def _search(self, queries: NDArray, k: int, probes: int | None) -> tuple[Floats, NDArray[np.integer]]:
        asked, heaps = self._encode(queries)["codes"], empty_heaps(len(queries), k)
        on_all_cores(lambda rows: _scan(asked[rows], self._stored["codes"], heaps[rows]), shares(len(queries), 64))
        return sorted_candidates(heaps)

    def _layout(self) -> Layout:
        return {
            "mean": (np.float32, (self.dimensions,)),
            "projection": (np.float32, (self.dimensions, 8 * self.code_bytes)),
            "offsets": (np.float32, (8 * self.code_bytes,)),
            "codes": (np.int64, (-(-self.code_bytes // 8), len(self))),
        }


class ITQ(_Hashing):
    """Iterative quantisation (Gong and Lazebnik 2011): the signs of the principal components, rotated to lose least.

    Args:
        code_bytes: The length of each vector's code.

    Examples:
        >>> index = vedute.vectors.ITQ(2).fit(vectors).add(vectors)
        >>> index.search(vectors[:2], k=5).ids.shape
        (2, 5)
    """

    name = "itq"

    def _project(self, centred: NDArray, axes: NDArray, bits: int) -> tuple[NDArray, NDArray]:
        if bits > len(axes):
            raise UsageError(f"ITQ has at most a bit a dimension, and {bits} bits exceed {len(axes)}: lower code_bytes")
        rotation = rotation_to_corners(floats(centred @ axes[:, :bits]), _ROUNDS, self.random_state)
        return axes[:, :bits] @ rotation, np.zeros(bits)

    def _bits(self, projected: Floats) -> NDArray[np.bool_]:
        return projected > 0


class SpectralHashing(_Hashing):
    """Spectral hashing (Weiss et al. 2008): the signs of the slowest cosines along the principal axes.

    Args:
        code_bytes: The length of each vector's code.

    Examples:
        >>> index = vedute.vectors.SpectralHashing(2).fit(vectors).add(vectors)
        >>> index.search(vectors[:2], k=5).ids.shape
        (2, 5)
    """

    name = "spectral-hashing"

    def _project(self, centred: NDArray, axes: NDArray, bits: int) -> tuple[NDArray, NDArray]:
        along = centred @ axes
        frequencies = np.pi * np.arange(1, bits + 1) / np.maximum(np.ptp(along, axis=0), 1e-15)[:, None]
        axis, mode = np.divmod(np.argsort(frequencies, axis=None, kind="stable")[:bits], bits)
        return axes[:, axis] * frequencies[axis, mode], -along.min(axis=0)[axis] * frequencies[axis, mode]

    def _bits(self, projected: Floats) -> NDArray[np.bool_]:
        return np.cos(projected) > 0


def rotation_to_corners(vectors: Floats, rounds: int, seed: int) -> Floats:
    """Alternate C = sign(VR) with the rotation R that brings VR closest to C."""
    rotation = floats(np.linalg.qr(np.random.default_rng(seed).normal(size=(vectors.shape[1],) * 2))[0])
    for _ in range(rounds):
        left, _, right = np.linalg.svd(vectors.T @ np.sign(vectors @ rotation))
        rotation = left @ right
    return rotation


@step
def _has_nearer(queries: NDArray[np.int64], query: int, codes: NDArray[np.int64], start: int, heaps: Heaps) -> bool:
    """Whether any code of a run is nearer than the farthest in the query's heap."""
    excess = splat(-np.int64(np.minimum(distance_of(heaps[np.uint64(query), 0]), np.float32(2**30))), _RUN)
    for word in range(len(codes)):
        excess += differing_bits(load(codes, word * codes.shape[1] + start, _RUN), queries[np.uint64(query), word])
    return any_negative(excess)


@kernel
def _scan(queries: NDArray[np.int64], codes: NDArray[np.int64], heaps: Heaps) -> None:
    count = codes.shape[1]
    for start in range(0, count, _RUN):
        for query in range(len(queries)):
            if start + _RUN > count or _has_nearer(queries, query, codes, start, heaps):
                for code in range(start, min(start + _RUN, count)):
                    distance = 0
                    for word in range(len(codes)):
                        distance += count_bits(codes[word, code] ^ queries[query, word])
                    offer(heaps, query, distance, code)
