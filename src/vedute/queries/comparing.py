"""The costly part of finding stacks: searching for mirror images, and comparing pairs. Each is done once."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from vedute.ids import ContentId
from vedute.matching.kinship import Kinship
from vedute.matching.registration import mirrored
from vedute.matching.retakes import Colours, judge_kinship
from vedute.progress import Progress
from vedute.retrieval.inverted_file import rarest
from vedute.retrieval.match_kernels import sign
from vedute.simd.threads import usable_cores
from vedute.store.comparisons import ContentPair
from vedute.store.features import FeatureReader
from vedute.store.folder import Store
from vedute.store.index import StoredIndex
from vedute.store.thumbnails import thumbnail

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_BATCH = 32
_DESCRIPTORS_A_QUERY, _ENTRIES_A_QUERY = 400, 50_000
_MIN_MIRROR_SCORE = 0.015  # mirrored crops score about 0.2, and other shots of a symmetric front 0.005
_MIRROR_CANDIDATES = 2


def mirror_images(
    store: Store, fresh: Sequence[ContentId], contents: Sequence[ContentId], progress: Progress
) -> set[ContentPair]:
    """Pair fresh photos with those that the index finds for their mirrored features. No edge joins such two."""
    if not (index := StoredIndex.of(store)) or not index.weights:
        return set()
    features = FeatureReader.of(store, fresh)
    vocabulary, inverted_file = index.load_vocabulary(store.shards), index.load_inverted_file(store.shards)
    keys, is_wanted = inverted_file.keys, np.isin(inverted_file.keys, contents)

    def search(batch: Sequence[ContentId]) -> list[ContentPair]:
        pairs = []
        for content in batch:
            descriptors = features[content].unmasked_descriptors
            every = max(1, round(len(descriptors) / _DESCRIPTORS_A_QUERY))
            signed = sign(mirrored(descriptors[::every]), vocabulary)
            scores = inverted_file.scores(rarest(signed, inverted_file.weights, entries=_ENTRIES_A_QUERY))
            found = np.flatnonzero(scores > _MIN_MIRROR_SCORE / math.sqrt(every))
            found = found[is_wanted[found] & (keys[found] != content)]
            others = keys[found[np.argsort(-scores[found], kind="stable")[:_MIRROR_CANDIDATES]]].tolist()
            pairs += [(min(content, other), max(content, other)) for other in others]
        return pairs

    return set(_on_all_cores("Looking for mirror images", search, features.in_stored_order(fresh), progress))


def compare_pairs(store: Store, pairs: Sequence[ContentPair], progress: Progress) -> Iterator[Kinship]:
    features, settings = FeatureReader.of(store, {content for pair in pairs for content in pair}), store.settings

    def compare(batch: Sequence[ContentPair]) -> list[Kinship]:
        @lru_cache(_BATCH)
        def colours(content: ContentId) -> Colours:
            return np.asarray(thumbnail(features.thumbnails, content))

        photo = lru_cache(_BATCH)(features.photo)
        return [judge_kinship(photo(a), photo(b), colours, settings) for a, b in batch]

    return _on_all_cores("Comparing for stacks", compare, pairs, progress)


def _on_all_cores(
    title: str, work: Callable[[Sequence[_Item]], list[_Result]], items: Sequence[_Item], progress: Progress
) -> Iterator[_Result]:
    batches = [items[start : start + _BATCH] for start in range(0, len(items), _BATCH)]
    with progress.stage(title, len(items)) as advance, threadpool_limits(1), ThreadPoolExecutor(usable_cores()) as pool:
        for batch, results in zip(batches, pool.map(work, batches), strict=True):
            yield from results
            advance(len(batch))
