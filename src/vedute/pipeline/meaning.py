"""What the embeddings give: themes, an index, and candidate pairs."""

from collections.abc import Mapping, Sequence

import numpy as np

from vedute.errors import VeduteError
from vedute.pipeline.run import Run
from vedute.retrieval import embeddings
from vedute.retrieval.embeddings import EmbeddingIndex
from vedute.store.channels import ChannelReader
from vedute.store.folder import Store
from vedute.store.meaning import EMBEDDINGS, Meaning, index_file, load_meaning, record_meaning
from vedute.store.pairs import Pairs
from vedute.vectors.indexes.loading import load
from vedute.views.themes import find_themes

_QUERIES_AT_ONCE = 4096


def update_meaning(run: Run, original_of: Mapping[int, int]) -> None:
    store, held = run.store, ChannelReader.of(run.store, EMBEDDINGS)
    embedded = sorted(held.places.keys() & original_of.keys())
    # An original that was given no vector takes a copy's.
    holder = {original_of[c]: c for c in embedded} | {c: c for c in embedded if original_of[c] == c}
    if not holder:
        record_meaning(store, None)
        return
    contents = np.array(sorted(holder), np.int64)
    vectors = held.stacked([holder[content] for content in contents.tolist()], "vector")
    old = load_meaning(store)
    if old and np.array_equal(old.contents, contents) and np.array_equal(old.vectors, vectors):
        return
    with run.progress.stage("Finding themes", 1) as advance:
        themes = find_themes(vectors)
        if len(vectors) > embeddings.MOST_EXACT:
            quantised = EmbeddingIndex.quantised(vectors)
            record_meaning(store, Meaning(contents, vectors, *themes, quantised.axes), quantised.index.save)
        else:
            record_meaning(store, Meaning(contents, vectors, *themes, vectors[:0]))
        advance(1)


def open_index(store: Store, meaning: Meaning) -> EmbeddingIndex:
    if not (path := index_file(store)):
        return EmbeddingIndex.exact(meaning.vectors)
    try:
        return EmbeddingIndex(meaning.vectors, meaning.axes, load(path))
    except (VeduteError, FileNotFoundError) as error:
        raise store.shards.damage(path.name) from error


def pairs_by_meaning(run: Run, fresh: Sequence[int]) -> Pairs:
    """Each fresh content with its nearest. They are the ones that differ too much in view or light to share words."""
    pairs = [np.empty((0, 2), np.int64)]
    if meaning := load_meaning(run.store):
        index, rows = open_index(run.store, meaning), meaning.rows_of(fresh)
        rows = rows[rows >= 0]
        with run.progress.stage("Pairing by meaning", len(rows)) as advance:
            for start in range(0, len(rows), _QUERIES_AT_ONCE):
                some = rows[start : start + _QUERIES_AT_ONCE]
                nearest = index.nearest(meaning.vectors[some], 1 + run.settings.candidates)[1]  # one is itself
                pairs.append(meaning.contents[np.column_stack([some.repeat(nearest.shape[1]), nearest.ravel()])])
                advance(len(some))
    return np.concatenate(pairs)
