"""The fourth stage: train a vocabulary on the collection, and add its photos to the inverted file."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vedute.features.local import NO_FEATURES
from vedute.ids import ContentId
from vedute.mining.run import Run, Task
from vedute.mining.signing import Signer
from vedute.retrieval.inverted_file import SEGMENT_PHOTOS, invert, weigh
from vedute.retrieval.match_kernels import Signatures
from vedute.retrieval.vocabulary import ProductVocabulary, centres_for, samples_for
from vedute.store.channels import Batch, ChannelReader, write_batch
from vedute.store.features import FeatureReader
from vedute.store.index import StoredIndex
from vedute.store.shards import Shards

_OUTGROWN = 2  # times the photos that the vocabulary was trained for
_SMALL_SEGMENT = SEGMENT_PHOTOS // 8  # larger ones cost too much to build again
_MAX_SMALL_SEGMENTS = 6  # each one slows every query
_MAX_SAMPLED_PHOTOS = 2000
_PHOTOS_A_TASK = 1024


def update_index(run: Run, unique_ids: Sequence[ContentId]) -> None:
    """`unique_ids` are contents, in ascending order."""
    run.assigned.clear()
    store, features = run.store, FeatureReader.of(run.store)
    index = StoredIndex.of(store)
    if index is None or len(unique_ids) > _OUTGROWN * index.trained_on:
        index = StoredIndex(_train(run, features, unique_ids), len(unique_ids), [])
        index.record(store)
    add_photos(run, Signer.of(run, index, features), unique_ids)


def add_photos(run: Run, signer: Signer, unique_ids: Sequence[ContentId]) -> None:
    """Index those that the signer's index lacks."""
    store, index = run.store, signer.index
    held = dict(zip(index.segments, index.load_keys(store.shards), strict=True))
    small = [name for name, keys in held.items() if len(keys) < _SMALL_SEGMENT]
    if len(small) > _MAX_SMALL_SEGMENTS:
        held = {name: keys for name, keys in held.items() if name not in small}
    missing = np.setdiff1d(np.array(unique_ids), np.concatenate([np.empty(0, np.int64), *held.values()]), True)
    # Batches do not depend on the workers, so that neither does the index.
    count = math.ceil(len(missing) / SEGMENT_PHOTOS)
    added: list[str] = []
    for first in range(0, count, run.workers):  # a few at a time, since signatures take more room than segments
        batches = [missing[part::count].tolist() for part in range(count)[first : first + run.workers]]
        added = sorted([*added, *_build_segments(run, signer, batches)])
        if index.weights is None:  # no search can use it yet, and a stopped run carries on from here
            replace(index, segments=[*held, *added]).record(store)
    if [*held, *added] != index.segments or index.weights is None:
        index = replace(index, segments=[*held, *added])
        [weights] = run.perform("Weighing words", 1, _weigh, [Task(1, (index, store.shards))])
        replace(index, weights=weights).record(store)


def _train(run: Run, features: FeatureReader, unique_ids: Sequence[ContentId]) -> str:
    sampled = unique_ids[:: math.ceil(len(unique_ids) / _MAX_SAMPLED_PHOTOS)]  # the order of hashes is a random one
    tasks = [Task(1, (sampled, features.only(sampled), len(unique_ids), run.settings.clusterer, run.store.shards))]
    [name] = run.perform("Training the vocabulary", 1, _train_vocabulary, tasks)
    return name


def _train_vocabulary(
    sampled: Sequence[ContentId], features: FeatureReader, photos: int, clusterer: str, shards: Shards
) -> str:
    available = sum(map(features.count, sampled))
    centres = centres_for(available * photos // len(sampled))
    stride = max(1, available // samples_for(centres))
    parts = (features[c].descriptors[n % stride :: stride].copy() for n, c in enumerate(sampled))
    blank = np.zeros((1, NO_FEATURES.descriptors.shape[1]), np.uint8)
    descriptors = np.concatenate([part for part in parts if len(part)] or [blank])
    return shards.write("vocabulary", {"centres": ProductVocabulary.train(descriptors, centres, clusterer).centres})


def _build_segments(run: Run, signer: Signer, batches: Sequence[Sequence[ContentId]]) -> list[str]:
    """Signatures wait in shards that are never recorded, so that building a segment holds only the segment."""
    total = sum(map(len, batches))
    parts = (some for batch in batches for some in run.batches(signer.features.in_stored_order(batch), _PHOTOS_A_TASK))
    tasks = (Task(len(some), (some, signer.only(some))) for some in parts)
    places: dict[ContentId, tuple[str, int]] = {}
    for signatures, words in run.perform("Assigning words", total, _sign, tasks):
        places |= {content: (signatures.shard, slot) for slot, content in enumerate(signatures.contents)}
        run.assigned.update({content: (words.shard, slot) for slot, content in enumerate(words.contents)})
    signed = ChannelReader(run.store.shards, places)
    tasks = (Task(len(batch), (batch, signed.only(batch), signer.index)) for batch in batches)
    segments = list(run.perform("Indexing photos", total, _build_segment, tasks))
    run.store.shards.discard({shard for shard, _ in places.values()})
    return segments


def _sign(contents: Sequence[ContentId], signer: Signer) -> tuple[Batch, Batch]:
    signatures, words = {}, {}
    for content, (signed, assigned) in zip(contents, signer.sign(contents, words=1), strict=True):
        signatures[content], words[content] = signed._asdict(), {"words": assigned}
    return write_batch(signer.shards, "signatures", signatures), write_batch(signer.shards, "words", words)


def _build_segment(contents: Sequence[ContentId], signed: ChannelReader, index: StoredIndex) -> str:
    shards, signed = signed.shards, replace(signed, shards=signed.shards.anew())
    photos = [Signatures(*(signed.field(content, name) for name in Signatures._fields)) for content in contents]
    return shards.write("segment", invert(photos, contents, words=index.count_words(shards))._asdict())


def _weigh(index: StoredIndex, shards: Shards) -> str:
    segments = [index.load_segment(shards, name) for name in index.segments]
    return shards.write("weights", weigh(segments)._asdict())
