"""Giving photos their embeddings: the user's own, or a deep model's, which sees only the stored thumbnails."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from vedute.errors import VeduteError
from vedute.features.deep import load_model
from vedute.photos.naming import PhotoNames
from vedute.pipeline.given_embeddings import Given
from vedute.pipeline.run import Run, Task
from vedute.pipeline.thumbnails import thumbnail
from vedute.store import pairs
from vedute.store.channels import THUMBNAILS, Batch, ChannelReader, drop_channel, record_batch, write_batch
from vedute.store.files import File
from vedute.store.folder import Store
from vedute.store.meaning import EMBEDDINGS
from vedute.store.shards import Shards

_PHOTOS_A_TASK = 128
_GIVEN_A_SHARD = 4096


def embed_photos(run: Run, originals: Sequence[int]) -> None:
    store, held = run.store, ChannelReader.of(run.store, EMBEDDINGS)
    thumbnails, dimensions = ChannelReader.of(store, THUMBNAILS), _dimensions(held)
    missing = sorted(set(originals) - held.places.keys(), key=thumbnails.places.__getitem__)
    tasks = (
        Task(len(batch), (batch, thumbnails.only(batch), run.settings.model, dimensions, store.shards))
        for batch in run.batches(missing, _PHOTOS_A_TASK)
    )
    for batch in run.perform("Embedding photos", len(missing), _embed, tasks):
        _record(store, [batch], batch.contents)


def _embed(
    contents: Sequence[int], thumbnails: ChannelReader, model: str, dimensions: int | None, shards: Shards
) -> Batch:
    vectors = load_model(model)([thumbnail(thumbnails, content) for content in contents])
    if dimensions not in (None, vectors.shape[1]):
        raise VeduteError(f"{model} is not the model that it was; mine with --no-deep, and then name it again")
    return _write(shards, dict(zip(contents, vectors, strict=True)))


def keep_given(run: Run, given: Given, photos: Mapping[str, File], original_of: Mapping[int, int]) -> None:
    """Photos that are not named keep the vectors that they had, unless those are of another length."""
    store, files = run.store, list(photos.values())
    names = PhotoNames([(name, file.path) for name, file in photos.items()])
    found = [names.find(name) for name in given.names]
    if unknown := [name for name, number in zip(given.names, found, strict=True) if number is None]:
        run.progress.note(f'{len(unknown):,} of {len(found):,} embeddings name no photo, such as "{unknown[0]}".')
    vectors = {files[n].content or 0: vector for n, vector in zip(found, given.vectors, strict=True) if n is not None}
    held = ChannelReader.of(store, EMBEDDINGS)
    replaces_all = bool(vectors) and _dimensions(held) not in (None, given.vectors.shape[1])
    if replaces_all:
        run.progress.note("These embeddings have another length than the earlier ones, so they replace all of those.")
    known = sorted(vectors.keys() & held.places.keys(), key=held.places.__getitem__)
    changed = sorted(vectors.keys() - {c for c in known if np.array_equal(held.field(c, "vector"), vectors[c])})
    batches = [
        _write(store.shards, {content: vectors[content] for content in changed[start : start + _GIVEN_A_SHARD]})
        for start in range(0, len(changed), _GIVEN_A_SHARD)
    ]
    with store.catalogue.writing():
        if replaces_all:
            drop_channel(store, EMBEDDINGS)
        _record(store, batches, (original_of[content] for content in changed))


def _dimensions(held: ChannelReader) -> int | None:
    return next((len(held.field(content, "vector")) for content in held.places), None)


def _write(shards: Shards, vectors: Mapping[int, NDArray[np.float32]]) -> Batch:
    return write_batch(shards, EMBEDDINGS, {content: {"vector": vector} for content, vector in vectors.items()})


def _record(store: Store, batches: Iterable[Batch], originals: Iterable[int]) -> None:
    """A photo with a new embedding has new candidate pairs, so it is searched for again."""
    with store.catalogue.writing():
        for batch in batches:
            record_batch(store, batch)
        pairs.set_searched(store, originals, False)
