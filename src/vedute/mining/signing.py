"""From stored features to signatures, for the index and for its queries."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from vedute.features.local import LocalFeatures
from vedute.ids import ContentId
from vedute.mining.run import Run
from vedute.retrieval.match_kernels import Signatures, encode
from vedute.retrieval.vocabulary import ProductVocabulary
from vedute.store.channels import ChannelReader
from vedute.store.features import FeatureReader
from vedute.store.index import QUERY_WORDS, StoredIndex
from vedute.store.shards import Shards

_PHOTOS_AT_ONCE = 32  # a large vocabulary is searched cell by cell, and one photo has few descriptors in each


class Signed(NamedTuple):
    signatures: Signatures
    assigned: NDArray[np.int32]  # (features, QUERY_WORDS), masked ones included


@dataclass(frozen=True)
class Signer:
    """A task can take it anywhere. It does not look again for words that the update has already found."""

    index: StoredIndex
    features: FeatureReader
    assigned: ChannelReader

    @classmethod
    def of(cls, run: Run, index: StoredIndex, features: FeatureReader) -> Self:
        return cls(index, features, ChannelReader(run.store.shards, run.assigned))

    @property
    def shards(self) -> Shards:
        return self.assigned.shards

    def only(self, contents: Collection[ContentId]) -> Self:
        assigned = self.assigned.only(content for content in contents if content in self.assigned.places)
        return replace(self, features=self.features.only(contents), assigned=assigned)

    def sign(self, contents: Sequence[ContentId], *, words: int) -> Iterator[Signed]:
        vocabulary = self.index.load_vocabulary(self.shards)
        for start in range(0, len(contents), _PHOTOS_AT_ONCE):
            photos = {content: self.features[content] for content in contents[start : start + _PHOTOS_AT_ONCE]}
            found = _assign({c: photo for c, photo in photos.items() if c not in self.assigned.places}, vocabulary)
            for content, photo in photos.items():
                assigned = found[content] if content in found else self._known(content, photo, vocabulary)
                unmasked = assigned if photo.masked is None else assigned[~photo.masked]
                yield Signed(encode(photo.unmasked_descriptors, unmasked[:, :words], vocabulary)[0], assigned)

    def _known(self, content: ContentId, photo: LocalFeatures, vocabulary: ProductVocabulary) -> NDArray[np.int32]:
        assigned = self.assigned.field(content, "words")
        if len(assigned) != len(photo.descriptors) or assigned.view(np.uint32).max(initial=0) >= len(vocabulary):
            raise self.shards.damage(self.assigned.places[content][0])
        return assigned


def _assign(photos: dict[ContentId, LocalFeatures], vocabulary: ProductVocabulary) -> dict[ContentId, NDArray]:
    descriptors = [photo.descriptors for photo in photos.values()]
    together = np.concatenate([some for some in descriptors if len(some)] or [np.empty((0, 0), np.uint8)])
    ends = np.cumsum([len(some) for some in descriptors], dtype=np.int64)
    return dict(zip(photos, np.split(vocabulary.assign(together, QUERY_WORDS), ends)[:-1], strict=True))
