"""Search by meaning: the photos whose embeddings are nearest. Nothing here is verified."""

import io
import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vedute.errors import MissingExtra, UnreadablePhoto, UsageError, VeduteError
from vedute.features.deep import load_model
from vedute.photos.decoding import decode
from vedute.queries.query_image import Borrowed, PhotoInput, as_member, each_photo, name_of
from vedute.queries.search.look_alikes import LookAlikes
from vedute.queries.search.results import DEFAULT_RESULTS, Result, Search, Searches, scored_by_cosine
from vedute.queries.snapshot import Snapshot
from vedute.settings import Settings, within
from vedute.simd.threads import usable_cores
from vedute.sources.originals import read_original
from vedute.store.embeddings import EmbeddingTable, load_embeddings
from vedute.store.thumbnails import thumbnail_jpeg
from vedute.vectors.batches import unit_vector

Embedding = NDArray[np.float32]


def search_by_meaning(snapshot: Snapshot, photos: Sequence[Any], *, k: int = DEFAULT_RESULTS) -> Searches:
    """The k photos nearest in meaning to each query, scored by the cosine between their embeddings.

    A query is a picture, a vector, or the name or record of one of the collection's photos, which also finds itself.
    """
    k = within("k", k, 1, math.inf)
    if not (embeddings := load_embeddings(snapshot.store)):
        raise VeduteError(f"{snapshot.store.folder} has no embeddings; mine it with --deep or --embeddings")
    alike = LookAlikes.of(snapshot)
    assert alike
    index, node_of_row = alike.index, alike.node_of_row
    queries = each_photo(photos, _is_vector)
    stored = [_stored_vector(snapshot, embeddings, query) for query in queries]
    vector_of = partial(_vector, snapshot.store.settings, snapshot.store.state.model, embeddings)
    with ThreadPoolExecutor(usable_cores(), "vedute-search") as pool:
        vectors = list(pool.map(vector_of, queries, stored))
    usable = np.reshape([v for v in vectors if not isinstance(v, str)], (-1, embeddings.vectors.shape[1]))
    found = zip(*index.nearest(usable, k), strict=True) if len(usable) > 1 else (index.nearest_to(v, k) for v in usable)
    return Searches(
        Search(name_of(query, place), (), vector)
        if isinstance(vector, str)
        else Search(name_of(query, place), tuple(_results(snapshot, node_of_row, *next(found))), None)
        for place, (query, vector) in enumerate(zip(queries, vectors, strict=True), 1)
    )


def _is_vector(query: Any) -> bool:
    if isinstance(query, list | tuple):
        return bool(query) and isinstance(query[0], Real)
    return getattr(query, "ndim", 0) == 1 or (getattr(query, "ndim", 0) == 2 and len(query) == 1)


def _stored_vector(snapshot: Snapshot, embeddings: EmbeddingTable, query: Any) -> Embedding | str | None:
    """For a photo of the collection, its vector or why it has none. Without a model, its file counts as it too."""
    if isinstance(query, Borrowed):
        return query.vector
    member = as_member(snapshot, query)
    if not member and not snapshot.store.settings.model and isinstance(query, str | os.PathLike):
        try:
            [known] = snapshot.photos([snapshot.number_of(Path(query).absolute())])
            member = as_member(snapshot, known) if Path(query).samefile(known.path) else None
        except (VeduteError, OSError):
            return None
    if not member:
        return None
    row = embeddings.rows_of(snapshot.node_contents[member.node])
    return embeddings.vectors[int(row)] if row >= 0 else "it has no embedding"


def _vector(
    settings: Settings, digest: str | None, embeddings: EmbeddingTable, query: Any, stored: Embedding | str | None
) -> Embedding | str:
    """The query's embedding, or why it has none."""
    if isinstance(vector := stored, str):
        return vector
    try:
        if vector is None:
            vector = unit_vector(query, "it") if _is_vector(query) else _embedded(settings, digest, query)
    except (UnreadablePhoto, UsageError, MissingExtra) as error:
        return str(error)
    if len(vector) != embeddings.vectors.shape[1]:
        return (
            f"it has {len(vector):,} dimensions, and the collection's embeddings have {embeddings.vectors.shape[1]:,}"
        )
    return vector


def _embedded(settings: Settings, digest: str | None, photo: Any) -> Embedding:
    if not settings.model:
        raise UsageError("the embeddings are your own, so search with a vector, or with a photo of the collection")
    if isinstance(photo, Borrowed):
        photo = read_original(photo.path)
    if not isinstance(photo, PhotoInput):
        raise UnreadablePhoto("it is neither a photo, nor in the collection, nor a vector")
    jpeg = thumbnail_jpeg(decode(photo, max_side=settings.max_side).image)  # as its own photos were seen
    model = load_model(settings.model)
    if digest not in (None, model.digest):
        raise UsageError(f"the model {settings.model} has changed since the collection was mined; mine it again")
    return model([Image.open(io.BytesIO(jpeg.tobytes()), formats=["JPEG"])])[0]


def _results(snapshot: Snapshot, node_of_row: NDArray[np.intp], cosines: Embedding, rows: NDArray) -> Iterator[Result]:
    nodes = node_of_row[rows]
    return scored_by_cosine(snapshot, nodes[nodes >= 0], cosines[nodes >= 0])
