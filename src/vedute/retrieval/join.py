"""ASMK* scores for many queries at once, as a join on the visual word.

A query that is scored alone looks up each of its words in each segment, and keeps a sum for every photo. Here the
queries are split by ranges of words, each range reads its own part of the segments once for them all, and only the
hits are added up. So a query costs the same however many photos there are, and the scores are those of `InvertedFile`.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.retrieval.inverted_file import BUCKET_BITS, Segment, Weights, group, word_of
from vedute.retrieval.match_kernels import ASMK_STAR, Signatures
from vedute.simd.compiler import kernel, read_only
from vedute.simd.lanes import count_bits

_HIT = np.dtype([("photo", np.uint32), ("weight", np.float32)])
_HITS_AN_ENTRY = 16  # about twice what a query's entry gets; room that is never written costs nothing


class Queries(NamedTuple):
    """The entries of some queries, by range of words."""

    starts: NDArray[np.uint32]  # (ranges + 1,)
    words: NDArray[np.int32]
    numbers: NDArray[np.uint32]  # of their queries
    codes: NDArray[np.uint64]


class Hits(NamedTuple):
    """The entries of the index whose codes are close enough to a query's to count, by query."""

    starts: NDArray[np.uint32]  # (queries + 1,)
    hits: NDArray[np.uint64]  # each a `_HIT`: the photo's place in the index, and what it adds to the score


def word_ranges(words: int, count: int) -> list[range]:
    """At most `count` of one length, but for the last. None cuts a bucket in two."""
    length = -(-words // (count << BUCKET_BITS)) << BUCKET_BITS
    return [range(start, min(start + length, words)) for start in range(0, words, length)]


def split_queries(queries: Sequence[Signatures], first_number: int, ranges: Sequence[range]) -> Queries:
    words, codes = map(np.concatenate, zip(*queries, strict=True))
    numbers = np.arange(first_number, first_number + len(queries), dtype=np.uint32)
    numbers = numbers.repeat([len(query.words) for query in queries])
    starts, order = group(words // len(ranges[0]), len(ranges))
    return Queries(starts, words.take(order), numbers.take(order), codes.take(order))


def find_hits(
    batches: Iterable[Queries], part: int, words: range, segments: Iterable[Segment], weights: Weights, *, queries: int
) -> Hits:
    """Those of the range `words`, which is the one numbered `part`. `queries` is how many all batches have."""
    pieces = ([column[slice(*batch.starts[part : part + 2])].copy() for column in batch[1:]] for batch in batches)
    asked, numbers, codes = map(np.concatenate, zip(*pieces, strict=True))
    starts, order = group(asked - words.start, len(words))
    asking = starts, numbers.take(order), codes.take(order), read_only(weights.words[words.start : words.stop])

    room, selectivity = _HITS_AN_ENTRY * len(asked), ASMK_STAR.selectivity
    owners, hits, count, first_photo = np.empty(room, np.int32), np.empty(room, np.uint64), 0, 0
    for segment in segments:
        lists = tuple(map(read_only, (segment.starts_of(words), segment.remainders, segment.photos, segment.codes)))
        while (after := _join(lists, first_photo, asking, selectivity, owners, hits.view(_HIT), count)) > len(hits):
            owners, hits = np.pad(owners[:count], (0, 2 * after)), np.pad(hits[:count], (0, 2 * after))
        count, first_photo = after, first_photo + len(segment.keys)
    starts, order = group(owners[:count], queries)
    return Hits(starts, hits.take(order))


def add_up(
    parts: Iterable[Hits], queries: range, weights: Weights
) -> Iterator[tuple[NDArray[np.uint32], NDArray[np.float32]]]:
    """For each query, the places of the photos that it hits, and their scores but for the query's own norm."""
    pieces, offsets, total = [], [], 0
    for part in parts:
        starts = part.starts[queries.start : queries.stop + 1].astype(np.int64)
        pieces.append(part.hits[starts[0] : starts[-1]].copy())
        offsets.append(starts - starts[0] + total)
        total += len(pieces[-1])
    hits, bounds = np.concatenate(pieces).view(_HIT), np.column_stack(offsets)
    del pieces
    sums, norms = np.zeros(len(weights.norms), np.float32), read_only(weights.norms)
    for query in range(len(queries)):
        yield _add_up(hits, bounds[query], bounds[query + 1], norms, sums)


@kernel
def _join(
    lists: tuple, first_photo: int, queries: tuple, selectivity: Any, owners: NDArray, hits: NDArray, count: Any
) -> int:
    """Append a segment's hits after the first `count`. Returns how many there then are, even if they did not fit."""
    (starts, remainders, photos, codes), (asking, numbers, asked_codes, weights) = lists, queries
    too_far = np.argmin(selectivity)
    for bucket in range(len(starts) - 1):
        for entry in range(np.uint64(starts[bucket]), np.uint64(starts[bucket + 1])):
            word, code = word_of(bucket, remainders, entry), codes[entry]
            for query in range(np.uint64(asking[word]), np.uint64(asking[word + np.uint64(1)])):
                distance = count_bits(code ^ asked_codes[query])
                if distance < too_far:
                    if count < len(hits):
                        owners[count], hits[count].photo = numbers[query], first_photo + photos[entry]
                        hits[count].weight = weights[word] * selectivity[distance]
                    count += 1
    return count


@kernel
def _add_up(hits: NDArray, starts: NDArray, ends: NDArray, norms: NDArray, sums: NDArray) -> tuple[NDArray, NDArray]:
    """`sums` are zero before and after."""
    total = 0
    for part in range(len(starts)):
        total += ends[part] - starts[part]
    photos, scores, count = np.empty(total, np.uint32), np.empty(total, np.float32), 0
    for part in range(len(starts)):
        for hit in hits[starts[part] : ends[part]]:
            photos[count] = hit.photo
            count += sums[hit.photo] == 0
            sums[hit.photo] += hit.weight
    for place in range(count):
        scores[place] = sums[photos[place]] / norms[photos[place]]
        sums[photos[place]] = 0
    return photos[:count], scores[:count]
