"""A collection's index: the shards of its vocabulary, its inverted file and their weights."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vedute.errors import VeduteError
from vedute.retrieval.embeddings import EmbeddingIndex
from vedute.retrieval.inverted_file import InvertedFile, Segment, Weights
from vedute.retrieval.vocabulary import ProductVocabulary
from vedute.store.embeddings import read_embeddings
from vedute.store.folder import Store
from vedute.store.shards import Shards
from vedute.store.state import IndexShards
from vedute.vectors.indexes.loading import load

QUERY_WORDS = 3  # words for each descriptor of a query; indexed photos take one


@dataclass(frozen=True)
class StoredIndex:
    vocabulary: str
    trained_on: int  # photos in the collection at the time
    segments: list[str]
    weights: str | None = None  # None while segments are being added

    @classmethod
    def of(cls, store: Store) -> "StoredIndex | None":
        stored = store.state.index
        return None if stored is None else cls(**stored)

    def record(self, store: Store) -> None:
        with store.catalogue.writing():
            store.state.index = IndexShards(**vars(self))  # type: ignore[typeddict-item]

    def load_vocabulary(self, shards: Shards) -> ProductVocabulary:
        if not shards.is_intact(self.vocabulary):
            raise shards.damage(self.vocabulary)
        return ProductVocabulary(**shards.read(self.vocabulary))

    def count_words(self, shards: Shards) -> int:
        return len(ProductVocabulary(**shards.read(self.vocabulary)))

    def load_segment(self, shards: Shards, name: str, part: range | None = None) -> Segment:
        """Only the lists of the words in `part` may be read, if one is given."""
        arrays = shards.read(name)
        is_whole = tuple(arrays) in (Segment._fields, Segment._fields[:-1])  # format 1 had no remainders
        if not is_whole or not Segment(**arrays).is_sound(self.count_words(shards), part):
            raise shards.damage(name)
        return Segment(**arrays)

    def load_keys(self, shards: Shards) -> list[NDArray[np.int64]]:
        """Each segment's contents."""
        return [self.load_segment(shards, name, range(0)).keys for name in self.segments]

    def load_weights(self, shards: Shards) -> Weights:
        assert self.weights
        return Weights(**shards.read(self.weights))

    def load_inverted_file(self, shards: Shards) -> InvertedFile:
        return InvertedFile([self.load_segment(shards, name) for name in self.segments], self.load_weights(shards))


def open_embedding_index(shards: Shards, names: Sequence[str]) -> EmbeddingIndex:
    """`names` are the state's `embedding_shards`."""
    embeddings = read_embeddings(shards, names[0])
    if len(names) == 1:
        return EmbeddingIndex.exact(embeddings.vectors)
    try:
        return EmbeddingIndex(embeddings.vectors, embeddings.axes, load(shards.collection / "shards" / names[1]))
    except (VeduteError, FileNotFoundError) as error:
        raise shards.damage(names[1]) from error
