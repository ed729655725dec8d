"""The fourth stage: train a vocabulary on the collection, and add its photos to the inverted file."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vedute.pipeline.index import Index
from vedute.pipeline.local_features import FeatureReader
from vedute.pipeline.run import Run, Task
from vedute.retrieval.inverted_file import SEGMENT_PHOTOS, invert, weigh
from vedute.retrieval.signatures import sign
from vedute.retrieval.vocabulary import ProductVocabulary, centres_for, samples_for
from vedute.store.shards import Shards

_OUTGROWN = 2  # times the photos that the vocabulary was trained for
_MOST_SMALL_SEGMENTS = 6  # each one slows every query
_MOST_SAMPLED_PHOTOS = 2000


def update_index(run: Run, originals: Sequence[int]) -> None:
    """`originals` are contents, in ascending order."""
    store, features = run.store, FeatureReader.of(run.store)
    index = Index.of(store)
    if index is None or len(originals) > _OUTGROWN * index.trained_on:
        index = Index(_train(run, features, originals), len(originals), [])
        index.record(store)

    held = {name: store.shards.read(name)["keys"].tolist() for name in index.segments}
    small = [name for name, keys in held.items() if 2 * len(keys) < SEGMENT_PHOTOS]
    if len(small) > _MOST_SMALL_SEGMENTS:
        held = {name: keys for name, keys in held.items() if name not in small}
    missing = sorted(set(originals).difference(*held.values()))
    # Batches do not depend on the workers, so that neither does the index.
    count = math.ceil(len(missing) / SEGMENT_PHOTOS)
    batches = [missing[part::count] for part in range(count)]
    tasks = (Task(len(batch), (batch, features.only(batch), index, store.shards)) for batch in batches)
    segments = [*held, *sorted(run.perform("Indexing photos", len(missing), _build_segment, tasks))]
    if segments != index.segments or index.weights is None:
        weights = weigh([index.load_segment(store.shards, name) for name in segments])
        replace(index, segments=segments, weights=store.shards.write("weights", weights._asdict())).record(store)


def _train(run: Run, features: FeatureReader, originals: Sequence[int]) -> str:
    sampled = originals[:: math.ceil(len(originals) / _MOST_SAMPLED_PHOTOS)]  # the order of hashes is a random one
    tasks = [Task(1, (sampled, features.only(sampled), len(originals), run.settings.clusterer, run.store.shards))]
    [name] = run.perform("Training the vocabulary", 1, _train_vocabulary, tasks)
    return name


def _train_vocabulary(
    sampled: Sequence[int], features: FeatureReader, photos: int, clusterer: str, shards: Shards
) -> str:
    available = sum(len(features[content]) for content in sampled)
    centres = centres_for(available * photos // len(sampled))
    stride = max(1, available // samples_for(centres))
    descriptors = np.concatenate([features[c].descriptors[n % stride :: stride].copy() for n, c in enumerate(sampled)])
    if not len(descriptors):  # every photo is blank
        descriptors = np.zeros((1, descriptors.shape[1]), np.uint8)
    return shards.write("vocabulary", {"centres": ProductVocabulary.train(descriptors, centres, clusterer).centres})


def _build_segment(contents: Sequence[int], features: FeatureReader, index: Index, shards: Shards) -> str:
    vocabulary = index.load_vocabulary(shards)
    signed = {c: sign(features[c].unmasked_descriptors, vocabulary) for c in features.in_stored_order(contents)}
    return shards.write("segment", invert([signed[c] for c in contents], contents, words=len(vocabulary))._asdict())
