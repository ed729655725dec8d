"""The inverted file, and a match kernel's idf-weighted scores against every photo in it."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.retrieval.match_kernels import ASMK_STAR, MatchKernel, Selectivity, Signatures
from vedute.simd.compiler import kernel, read_only, step
from vedute.simd.lanes import count_bits, prefetch

SEGMENT_PHOTOS = 2**16  # a query waits for memory once for each word in each segment, so they are few and large
BUCKET_BITS = 8
_NO_REMAINDERS = np.empty(0, np.uint8)
_WORDS_AT_ONCE = 2**22
_LISTS_AHEAD = 8
_ENTRIES_AHEAD = 96  # of a list; the CPU sees for itself where a longer one is going


class Segment(NamedTuple):
    """An immutable part of the inverted file: each word's posting list of photos, with their codes.

    Where an offset for each word would take more than a byte an entry, a bucket of 256 words shares one, and each entry
    has the last byte of its word. So a segment's size does not depend on the vocabulary's.
    """

    starts: NDArray[np.uint32]  # (buckets + 1,); without remainders, each word is a bucket
    photos: NDArray[np.uint16]  # (entries,), numbered within the segment
    codes: NDArray  # a row for each entry, as in `Signatures`
    keys: NDArray[np.int64]  # (photos,): what the caller knows each photo by
    remainders: NDArray[np.uint8] = _NO_REMAINDERS  # (entries,), ascending within a bucket; or none

    @property
    def shift(self) -> int:
        """From a word to its bucket."""
        return BUCKET_BITS if len(self.remainders) == len(self.photos) else 0

    def starts_of(self, words: range) -> NDArray[np.uint32]:
        """The offsets of the buckets that hold some words, and the end of the last."""
        return self.starts[words.start >> self.shift : _buckets(words.stop, self.shift) + 1]

    def is_sound(self, words: int, part: range | None = None) -> bool:
        """Whether kernels can follow its offsets, or those of a part of the words, without leaving its arrays."""
        entries, starts = len(self.photos), self.starts_of(range(words) if part is None else part)
        if len(self.starts) <= _buckets(words, self.shift) or not self.starts[-1] == entries == len(self.codes):
            return False
        if entries and (
            len(self.starts) != _buckets(words, self.shift) + 1 or len(self.remainders) not in (0, entries)
        ):
            return False
        in_order = (starts[1:] >= starts[:-1]).all() and starts[-1] <= entries
        photos_known = (self.photos[starts[0] : starts[-1]].max(initial=0) < len(self.keys)) or not entries
        words_known = self.remainders[self.starts[-2] :].max(initial=0) <= (words - 1) % 2**BUCKET_BITS
        return bool(in_order and photos_known and words_known)

    def lists(self, words: NDArray[np.int32]) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """Where each word's list starts and ends."""
        buckets = words >> self.shift
        starts, ends = self.starts.take(buckets), self.starts.take(buckets + 1)
        if self.shift:
            _narrow(starts, ends, read_only(self.remainders), read_only(words))
        return starts, ends


def _buckets(words: int, shift: int) -> int:
    return -(-words >> shift)


class Weights(NamedTuple):
    """What depends on the whole collection, and so changes when segments do not."""

    words: NDArray[np.float32]  # (words,): idf squared
    norms: NDArray[np.float32]  # (photos,): 1 / gamma, for the photos of all segments in turn


def invert(photos: Sequence[Signatures], keys: Sequence[int], *, words: int) -> Segment:
    """Build a segment from up to `SEGMENT_PHOTOS` photos.

    Entries are first dealt into a few hundred piles by their words' high bits, and each is then sorted in the cache.
    """
    pile_bits = min(max(words.bit_length() - 9, BUCKET_BITS), 16)
    piles = np.zeros(_buckets(words, pile_bits) + 1, np.uint32)
    for photo in photos:
        _count(read_only(photo.words), pile_bits, piles[1:])
    free = piles.cumsum(out=piles).copy()
    entries, like = int(piles[-1]), photos[0].codes
    low_bits, numbers = np.empty(entries, np.uint16), np.empty(entries, np.uint16)
    codes = np.empty((entries, *like.shape[1:]), like.dtype)
    for number, photo in enumerate(photos):
        _deal(read_only(photo.words), read_only(photo.codes), number, pile_bits, free, low_bits, numbers, codes)

    shift = BUCKET_BITS if 4 * words > entries else 0
    starts, remainders = (
        np.empty(len(piles) << pile_bits - shift, np.uint32),
        np.empty(entries if shift else 0, np.uint8),
    )
    for pile, (start, end) in enumerate(itertools.pairwise(piles.tolist())):
        firsts, order = group(low_bits[start:end], 1 << pile_bits)
        starts[pile << pile_bits - shift :][: 1 << pile_bits - shift] = firsts[: -1 : 1 << shift] + start
        numbers[start:end], codes[start:end] = numbers[start:end].take(order), codes[start:end].take(order, axis=0)
        if shift:
            remainders[start:end] = low_bits[start:end].take(order).astype(np.uint8)
    starts[_buckets(words, shift)] = entries
    return Segment(starts[: _buckets(words, shift) + 1], numbers, codes, np.array(keys, np.int64), remainders)


def weigh(segments: Sequence[Segment], kernel: MatchKernel = ASMK_STAR) -> Weights:
    words = max(len(segment.starts) - 1 << segment.shift for segment in segments)
    holders = np.zeros(words, np.uint32)
    for segment in segments:
        _count_holders(*_lists_of(segment), holders)
    photos = sum(len(segment.keys) for segment in segments)
    squared_idf = (np.log((photos + 1) / np.arange(holders.max() + 1).clip(min=1)) ** 2).astype(np.float32)
    weights = holders.view(np.float32)  # in place, since there may be a billion
    for start in range(0, words, _WORDS_AT_ONCE):
        weights[start : start + _WORDS_AT_ONCE] = squared_idf.take(holders[start : start + _WORDS_AT_ONCE])
    return Weights(weights, np.concatenate([_norms(segment, weights, kernel) for segment in segments]))


def _lists_of(segment: Segment) -> tuple[NDArray[np.uint32], NDArray[np.uint8], NDArray[np.uint16]]:
    return read_only(segment.starts), read_only(segment.remainders), read_only(segment.photos)


def _norms(segment: Segment, weights: NDArray[np.float32], kernel: MatchKernel) -> NDArray[np.float32]:
    masses = np.zeros(len(segment.keys), np.float32)
    if kernel.matches_itself_by_one:  # so the codes, most of the index, need not be read
        _add_masses(*_lists_of(segment), weights, masses)
    else:
        _add_self_matches(*_lists_of(segment), read_only(segment.codes), weights, kernel.selectivity, masses)
    return np.sqrt(np.maximum(masses, 1e-9))


def rarest(query: Signatures, weights: Weights, *, entries: int) -> Signatures:
    """The query's words of highest idf, up to about `entries` postings in all. They say most and cost least."""
    squared_idf = weights.words.take(query.words)
    descending = np.sort(squared_idf)[::-1].copy()
    affordable = np.searchsorted((len(weights.norms) * np.exp(-np.sqrt(descending))).cumsum(), np.float32(entries))
    if affordable == len(descending):
        return query
    kept = np.flatnonzero(squared_idf >= descending[affordable])
    return Signatures(query.words.take(kept), query.codes.take(kept, axis=0))


class InvertedFile:
    """Segments of one vocabulary, searched as one. Photos are numbered in the order of `keys`."""

    def __init__(
        self, segments: Sequence[Segment], weights: Weights | None = None, kernel: MatchKernel = ASMK_STAR
    ) -> None:
        self.segments = [Segment(*map(read_only, segment)) for segment in segments]
        self.weights = weights or weigh(segments, kernel)
        self.keys = np.concatenate([segment.keys for segment in segments])
        self._kernel, self._selectivity = kernel, kernel.selectivity

    def scores(self, query: Signatures) -> NDArray[np.float32]:
        """Each photo's similarity to the query; 1 for the query itself."""
        weights = self.weights.words.take(query.words)
        sums = [
            _score(
                *part.lists(query.words),
                part.photos,
                part.codes,
                query.codes,
                weights,
                self._selectivity,
                len(part.keys),
            )
            for part in self.segments
        ]
        return np.concatenate(sums) / (self.weights.norms * self._norm(query, weights))

    def _norm(self, query: Signatures, weights: NDArray[np.float32]) -> np.float32:
        if self._kernel.matches_itself_by_one:
            return np.sqrt(max(weights.sum(), 1e-9))
        firsts = np.flatnonzero(np.diff(query.words, prepend=-1))
        starts = np.append(firsts, len(weights)).astype(np.uint32)
        alone = Segment(starts, np.zeros(len(weights), np.uint16), query.codes, np.zeros(1, np.int64))
        return _norms(alone, weights[firsts], self._kernel)[0]


@kernel
def group(keys: NDArray, count: int) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """A counting sort: where each key below `count` starts, with the end of the last, and the stable order."""
    starts, order = np.zeros(count + 2, np.uint32), np.empty(len(keys), np.uint32)
    for key in keys:
        starts[np.uint64(key + 2)] += 1
    for key in range(count):
        starts[key + 2] += starts[key + 1]
    for place, key in enumerate(keys):
        order[starts[np.uint64(key + 1)]] = place
        starts[np.uint64(key + 1)] += 1
    return starts[:-1], order


@kernel
def _count(words: NDArray, pile_bits: int, counts: NDArray) -> None:
    for word in words:
        counts[word >> pile_bits] += 1


@kernel
def _deal(
    words: NDArray,
    codes: NDArray,
    photo: int,
    pile_bits: int,
    free: NDArray,
    low: NDArray,
    photos: NDArray,
    to: NDArray,
) -> None:
    for entry, word in enumerate(words):
        place = free[word >> pile_bits]
        low[place], photos[place], to[place] = word & (1 << pile_bits) - 1, photo, codes[entry]
        free[word >> pile_bits] = place + 1


@step
def _first_from(remainders: NDArray, start: Any, end: Any, remainder: int) -> int:
    while start < end:
        middle = (start + end) >> 1
        start, end = (middle + 1, end) if remainders[middle] < remainder else (start, middle)
    return start


@kernel
def _narrow(starts: NDArray, ends: NDArray, remainders: NDArray, words: NDArray) -> None:
    """From each word's bucket to its own list."""
    for at, word in enumerate(words):
        remainder, end = word & (1 << BUCKET_BITS) - 1, np.int64(ends[at])
        start = _first_from(remainders, np.int64(starts[at]), end, remainder)
        starts[at], ends[at] = start, _first_from(remainders, start, end, remainder + 1)


@step
def word_of(bucket: int, remainders: NDArray, entry: Any) -> Any:
    return np.uint64((bucket << BUCKET_BITS) + remainders[entry] if len(remainders) else bucket)


@kernel
def _count_holders(starts: NDArray, remainders: NDArray, photos: NDArray, holders: NDArray) -> None:
    """Document frequency. A photo that has a word more than once has those entries side by side."""
    last = -1
    for bucket in range(len(starts) - 1):
        for entry in range(np.uint64(starts[bucket]), np.uint64(starts[bucket + 1])):
            word = word_of(bucket, remainders, entry)
            holder = np.int64(word) * SEGMENT_PHOTOS + photos[entry]
            holders[word] += holder != last
            last = holder


@kernel
def _add_masses(starts: NDArray, remainders: NDArray, photos: NDArray, weights: NDArray, masses: NDArray) -> None:
    for bucket in range(len(starts) - 1):
        for entry in range(np.uint64(starts[bucket]), np.uint64(starts[bucket + 1])):
            masses[photos[entry]] += weights[word_of(bucket, remainders, entry)]


@step
def _match(first: NDArray, a: Any, second: NDArray, b: Any, selectivity: Selectivity) -> float:
    """The selectivity of two codes. Numba compiles only the branch that fits their shape."""
    if first.ndim == 1:
        return selectivity[np.uint64(count_bits(first[a] ^ second[b]))]
    factor, alpha, tau = selectivity
    product = np.int64(0)
    for column in range(first.shape[1]):
        product += np.int32(first[a, column]) * np.int32(second[b, column])
    u = product * factor
    return np.sign(u) * abs(u) ** alpha if u > tau else 0.0


@kernel
def _add_self_matches(
    starts: NDArray,
    remainders: NDArray,
    photos: NDArray,
    codes: NDArray,
    weights: NDArray,
    selectivity: Selectivity,
    sums: NDArray,
) -> None:
    for bucket in range(len(starts) - 1):
        first: Any = np.int64(starts[bucket])  # of the photo's entries for a word, which lie together
        for entry in range(first, np.int64(starts[bucket + 1])):
            word = word_of(bucket, remainders, entry)
            if photos[entry] != photos[first] or word != word_of(bucket, remainders, first):
                first = entry
            for other in range(first, entry + 1):
                both_ways = 1 if other == entry else 2
                sums[photos[entry]] += both_ways * weights[word] * _match(codes, entry, codes, other, selectivity)


@kernel
def _score(
    starts: NDArray,
    ends: NDArray,
    photos: NDArray,
    codes: NDArray,
    query: NDArray,
    weights: NDArray,
    selectivity: Selectivity,
    count: int,
) -> NDArray[np.float32]:
    sums = np.zeros(count, np.float32)
    for word in range(len(query)):
        # Lists are short and far apart, so the time goes to waiting for memory.
        ahead = min(word + _LISTS_AHEAD, len(query) - 1)
        first = np.int64(starts[ahead])
        for soon in range(first, min(np.int64(ends[ahead]), first + _ENTRIES_AHEAD) + 7, 8):
            prefetch(photos, soon)
            prefetch(codes, soon)
        weight = weights[word]
        for entry in range(np.uint64(starts[word]), np.uint64(ends[word])):
            sums[photos[entry]] += weight * _match(codes, entry, query, np.uint64(word), selectivity)
    return sums
