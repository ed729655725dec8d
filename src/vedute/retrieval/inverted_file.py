"""The inverted file, and ASMK* scores against every photo in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.retrieval.signatures import BITS, Signatures
from vedute.simd.compiler import kernel
from vedute.simd.lanes import count_bits

SEGMENT_PHOTOS = 2**13
_ALPHA, _TAU = 3, 0.25
_AGREEMENT = 1 - 2 * np.arange(BITS + 1, dtype=np.float32) / BITS
_SELECTIVITY = np.where(_AGREEMENT > _TAU, _AGREEMENT**_ALPHA, 0)  # by Hamming distance


class Segment(NamedTuple):
    """An immutable part of the inverted file: for each word, the photos that have it and their codes."""

    starts: NDArray[np.uint32]  # (words + 1,)
    photos: NDArray[np.uint16]  # (entries,), numbered within the segment
    codes: NDArray[np.uint64]  # (entries,)
    keys: NDArray[np.int64]  # (photos,): what the caller knows each photo by

    def is_sound(self, words: int) -> bool:
        """Whether kernels can follow its offsets without leaving its arrays."""
        fits = len(self.starts) == words + 1 and self.starts[-1] == len(self.photos) == len(self.codes)
        photos_known = not len(self.photos) or self.photos.max() < len(self.keys)
        return bool(fits and photos_known and (self.starts[1:] >= self.starts[:-1]).all())


class Weights(NamedTuple):
    """What depends on the whole collection, and so changes when segments do not."""

    words: NDArray[np.float32]  # (words,): idf squared
    norms: NDArray[np.float32]  # (photos,): 1 / gamma, for the photos of all segments in turn


def invert(photos: Sequence[Signatures], keys: Sequence[int], *, words: int) -> Segment:
    """Build a segment from up to `SEGMENT_PHOTOS` photos."""
    sizes = np.array([len(photo.words) for photo in photos])
    all_words, codes = (np.concatenate(column) for column in zip(*photos, strict=True))
    starts = np.concatenate([[0], np.bincount(all_words, minlength=words).cumsum()]).astype(np.uint32)
    return Segment(starts, *_scatter(all_words, codes, sizes, starts.copy()), np.array(keys, np.int64))


def weigh(segments: Sequence[Segment]) -> Weights:
    holders = sum(np.diff(segment.starts) for segment in segments)
    photos = sum(len(segment.keys) for segment in segments)
    words = (np.log((photos + 1) / np.maximum(holders, 1)) ** 2).astype(np.float32)
    masses = [_masses(_read_only(s.starts), _read_only(s.photos), words, len(s.keys)) for s in segments]
    return Weights(words, np.sqrt(np.maximum(np.concatenate(masses), 1e-9)))


class InvertedFile:
    """Segments of one vocabulary, searched as one. Photos are numbered in the order of `keys`."""

    def __init__(self, segments: Sequence[Segment], weights: Weights | None = None) -> None:
        self._segments = [Segment(*map(_read_only, segment)) for segment in segments]
        self._weights = weights or weigh(segments)
        self.keys = np.concatenate([segment.keys for segment in segments])

    def scores(self, query: Signatures) -> NDArray[np.float32]:
        """Each photo's similarity to the query; 1 for the query itself."""
        weights, after = self._weights.words[query.words], query.words + 1
        sums = [
            _score(starts[query.words], starts[after], photos, codes, query.codes, weights, _SELECTIVITY, len(keys))
            for starts, photos, codes, keys in self._segments
        ]
        return np.concatenate(sums) / (self._weights.norms * np.sqrt(max(weights.sum(), 1e-9)))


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
