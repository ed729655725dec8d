"""The inverted file, and ASMK* scores against every photo in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.retrieval.signatures import BITS, Signatures
from vedute.simd.compiler import kernel
from vedute.simd.lanes import count_bits

SEGMENT_PHOTOS = 2**14
_SELECTIVITY, _THRESHOLD = 3, 0.25  # alpha and tau


class Segment(NamedTuple):
    """An immutable part of the inverted file: for each word, the photos that have it and their codes."""

    starts: NDArray[np.uint32]  # (words + 1,)
    photos: NDArray[np.uint16]  # (entries,), numbered within the segment
    codes: NDArray[np.uint64]  # (entries,)
    keys: NDArray[np.int64]  # (photos,): what the caller knows each photo by

    def is_sound(self) -> bool:
        """Whether kernels can follow its offsets without leaving its arrays."""
        ends_right = self.starts[-1] == len(self.photos) == len(self.codes)
        photos_known = not len(self.photos) or self.photos.max() < len(self.keys)
        return bool(ends_right and photos_known and (self.starts[1:] >= self.starts[:-1]).all())


def invert(photos: Sequence[Signatures], keys: Sequence[int], *, words: int) -> Segment:
    """Build a segment from up to `SEGMENT_PHOTOS` photos."""
    sizes = np.array([len(photo.words) for photo in photos])
    all_words, codes = (np.concatenate(column) for column in zip(*photos, strict=True))
    starts = np.concatenate([[0], np.bincount(all_words, minlength=words).cumsum()]).astype(np.uint32)
    return Segment(starts, *_scatter(all_words, codes, sizes, starts.copy()), np.array(keys, np.int64))


class InvertedFile:
    """Segments of one vocabulary, searched as one. Photos are numbered in the order of `keys`."""

    def __init__(self, segments: Sequence[Segment]) -> None:
        self._segments = [Segment(*(_read_only(array) for array in segment)) for segment in segments]
        self.keys = np.concatenate([segment.keys for segment in segments])
        holders = sum(np.diff(segment.starts) for segment in segments)
        self._weights = (np.log((len(self.keys) + 1) / np.maximum(holders, 1)) ** 2).astype(np.float32)
        masses = [_masses(starts, photos, self._weights, len(keys)) for starts, photos, _, keys in self._segments]
        self._norms = np.sqrt(np.maximum(np.concatenate(masses), 1e-9))
        agreement = 1 - 2 * np.arange(BITS + 1, dtype=np.float32) / BITS
        self._selectivity = np.where(agreement > _THRESHOLD, agreement**_SELECTIVITY, 0)

    def scores(self, query: Signatures) -> NDArray[np.float32]:
        """Each photo's similarity to the query; 1 for the query itself."""
        weights = self._weights[query.words]
        sums = [
            _score(
                starts[query.words],
                starts[query.words + 1],
                photos,
                codes,
                query.codes,
                weights,
                self._selectivity,
                len(keys),
            )
            for starts, photos, codes, keys in self._segments
        ]
        return np.concatenate(sums) / (self._norms * np.sqrt(max(weights.sum(), 1e-9)))


def _read_only(array: NDArray) -> NDArray:
    view = array.view()
    view.flags.writeable = False  # as in a mapped shard; Numba would compile again for a writable array
    return view


@kernel
def _scatter(words: NDArray, codes: NDArray, sizes: NDArray, free: NDArray) -> tuple[NDArray, NDArray]:
    photos, placed = np.empty(len(words), np.uint16), np.empty(len(words), np.uint64)
    entry = 0
    for photo in range(len(sizes)):
        for _ in range(sizes[photo]):
            slot = free[words[entry]]
            photos[slot], placed[slot] = photo, codes[entry]
            free[words[entry]] += 1
            entry += 1
    return photos, placed


@kernel
def _masses(starts: NDArray, photos: NDArray, weights: NDArray, count: int) -> NDArray[np.float32]:
    masses = np.zeros(count, np.float32)
    for word in range(len(weights)):
        for entry in range(starts[word], starts[word + 1]):
            masses[photos[entry]] += weights[word]
    return masses


@kernel
def _score(
    starts: NDArray,
    ends: NDArray,
    photos: NDArray,
    codes: NDArray,
    query: NDArray,
    weights: NDArray,
    selectivity: NDArray,
    count: int,
) -> NDArray[np.float32]:
    sums = np.zeros(count, np.float32)
    for word in range(len(query)):
        code, weight = query[word], weights[word]
        for entry in range(np.uint64(starts[word]), np.uint64(ends[word])):
            sums[photos[entry]] += weight * selectivity[np.uint64(count_bits(codes[entry] ^ code))]
    return sums
