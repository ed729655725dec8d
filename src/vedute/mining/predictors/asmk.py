"""The default predictor: each photo's best scores under ASMK*.

A task scores its queries one by one against a small index. A large one is joined with them instead, in waves of three
steps: tasks split the queries by words, others find the hits of a range of words, and others add up each query's.
Those hand their work on in shards, so none reads the whole index, and the coordinator sees only the best pairs.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from vedute.ids import ContentId
from vedute.mining.predictors.table import best_pairs, exhaustive
from vedute.mining.run import Run, Task
from vedute.mining.signing import Signer
from vedute.progress import Progress
from vedute.retrieval.inverted_file import SEGMENT_PHOTOS, rarest
from vedute.retrieval.join import Hits, Queries, add_up, find_hits, split_queries, word_ranges
from vedute.retrieval.match_kernels import Signatures
from vedute.store.features import FeatureReader
from vedute.store.index import QUERY_WORDS, StoredIndex
from vedute.store.pair_table import Pairs
from vedute.store.shards import Shards

ENTRIES_A_QUERY = 250_000  # common words would otherwise cost each photo more as the collection grows
MAX_UNJOINED_PHOTOS = 2 * SEGMENT_PHOTOS  # in the index
MAX_UNJOINED_QUERIES = 256  # so few are scored one by one sooner than the whole index is read
MIN_WAVE = 8192  # queries

_FEW_PHOTOS = 64  # up to here, trying every pair costs little more than predicting
_WAVES = 32  # each reads the index once, and leaves about 220 KB a query on disk until it ends
_QUERIES_A_TASK = 512

Scored = tuple[Pairs, NDArray[np.float32]]  # of places in the index


@dataclass(frozen=True)
class _Choice:
    """Which of a query's scores are worth sending back."""

    count: int
    unwanted: NDArray[np.intp]  # places of photos since deleted, or found to be copies

    def among(self, queries: NDArray[np.intp], scored: Iterable[tuple[NDArray[np.integer], NDArray]]) -> Scored:
        pairs, best_scores = [], []
        for query, (places, scores) in zip(queries, scored, strict=True):
            scores *= places != query
            if len(self.unwanted):
                scores *= ~np.isin(places, self.unwanted)
            least = np.partition(scores, -self.count)[-self.count] if len(scores) > self.count else 0
            best = np.flatnonzero(scores >= least if least else scores)
            pairs.append(np.column_stack([np.full(len(best), query), places[best]]))
            best_scores.append(scores[best])
        return np.concatenate(pairs), np.concatenate(best_scores)


def by_asmk(run: Run, fresh: Sequence[ContentId], unique_ids: Sequence[ContentId]) -> Pairs:
    if len(unique_ids) <= _FEW_PHOTOS:
        return exhaustive(run, fresh, unique_ids)
    index = StoredIndex.of(run.store)
    assert index
    signer = Signer.of(run, index, FeatureReader.of(run.store, fresh))
    # Older photos will not ask again, so new ones also ask on their behalf.
    count = round(run.settings.candidates * (3 - 2 * len(fresh) / len(unique_ids)))
    return shortlists(run, signer, signer.features.in_stored_order(fresh), unique_ids, count)


def shortlists(
    run: Run, signer: Signer, queries: Sequence[ContentId], unique_ids: Sequence[ContentId], count: int
) -> Pairs:
    """Each query with the `count` others that score highest. The index holds them all."""
    keys = np.concatenate(signer.index.load_keys(signer.shards))
    by_key = np.argsort(keys)
    places = by_key[np.searchsorted(keys[by_key], np.array(queries))]
    choice = _Choice(count, np.flatnonzero(~np.isin(keys, np.array(unique_ids), assume_unique=True)))
    is_joined = len(keys) > MAX_UNJOINED_PHOTOS and len(queries) > MAX_UNJOINED_QUERIES
    found = (_in_waves if is_joined else _one_by_one)(run, signer, keys, places, choice)
    return np.concatenate([best_pairs(keys[pairs], scores, count) for pairs, scores in found])


def wave_size(photos: int) -> int:
    return max(MIN_WAVE, -(-photos // _WAVES))


def _one_by_one(run: Run, signer: Signer, keys: NDArray, places: NDArray, choice: _Choice) -> Iterator[Scored]:
    def task(batch: NDArray) -> Task:
        contents = keys[batch].tolist()
        return Task(len(batch), (contents, signer.only(contents), batch, choice))

    tasks = map(task, run.batches(places, 2 * _QUERIES_A_TASK))  # type: ignore[arg-type]
    return run.perform("Predicting pairs", len(places), _score, tasks)


def _score(contents: Sequence[ContentId], signer: Signer, places: NDArray[np.intp], choice: _Choice) -> Scored:
    inverted_file = signer.index.load_inverted_file(signer.shards)

    def scored() -> Iterator[tuple[NDArray[np.intp], NDArray[np.float32]]]:
        for scores in map(inverted_file.scores, _queries(contents, signer)):
            hit = np.flatnonzero(scores > 0)  # NumPy partitions many equal values thirty times more slowly
            yield hit, scores.take(hit)

    return choice.among(places, scored())


def _queries(contents: Sequence[ContentId], signer: Signer) -> Iterator[Signatures]:
    weights = signer.index.load_weights(signer.shards)
    for signed in signer.sign(contents, words=QUERY_WORDS):
        yield rarest(signed.signatures, weights, entries=ENTRIES_A_QUERY)


def _in_waves(run: Run, signer: Signer, keys: NDArray, places: NDArray, choice: _Choice) -> Iterator[Scored]:
    quiet = replace(run, progress=Progress())
    with run.progress.stage("Predicting pairs", len(places)) as advance:
        for wave in np.array_split(places, -(-len(places) // wave_size(len(keys)))):
            yield from _wave(quiet, signer, keys[wave], wave, choice)
            advance(len(wave))


def _wave(run: Run, signer: Signer, contents: NDArray, places: NDArray, choice: _Choice) -> Iterator[Scored]:
    index, shards, count = signer.index, signer.shards, len(places)
    batches = [slice(batch[0], batch[-1] + 1) for batch in run.batches(range(count), _QUERIES_A_TASK)]
    ranges = word_ranges(index.count_words(shards), len(batches))

    def splitting(batch: slice) -> Task:
        some = contents[batch].tolist()
        return Task(1, (some, signer.only(some), batch.start, ranges))

    queries = list(run.perform("Splitting queries", len(batches), _split, map(splitting, batches)))
    tasks = (Task(1, (queries, part, words, count, index, shards)) for part, words in enumerate(ranges))
    # In the order of words, so that sums round alike whatever the workers.
    hits = [name for _, name in sorted(run.perform("Finding hits", len(ranges), _find_hits, tasks))]
    shards.discard(queries)
    tasks = (Task(1, (hits, batch.start, places[batch], choice, index, shards)) for batch in batches)
    yield from run.perform("Adding up hits", len(batches), _add_up, tasks)
    shards.discard(hits)


def _split(contents: Sequence[ContentId], signer: Signer, first: int, ranges: Sequence[range]) -> str:
    return signer.shards.write("queries", split_queries(list(_queries(contents, signer)), first, ranges)._asdict())


def _find_hits(
    queries: Sequence[str], part: int, words: range, count: int, index: StoredIndex, shards: Shards
) -> tuple[int, str]:
    batches = (Queries(**shards.anew().read(name)) for name in queries)
    segments = (index.load_segment(shards, name, words) for name in index.segments)
    hits = find_hits(batches, part, words, segments, index.load_weights(shards), queries=count)
    return part, shards.write("hits", hits._asdict())


def _add_up(
    hits: Sequence[str], first: int, places: NDArray[np.intp], choice: _Choice, index: StoredIndex, shards: Shards
) -> Scored:
    parts = (Hits(**shards.anew().read(name)) for name in hits)
    return choice.among(places, add_up(parts, range(first, first + len(places)), index.load_weights(shards)))
