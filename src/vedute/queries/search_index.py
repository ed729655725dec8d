"""What searches of one snapshot share. It never opens the catalogue once built, so any thread may use it."""

import threading
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from vedute.errors import VeduteError
from vedute.features.local import LocalFeatures
from vedute.pipeline.index import QUERY_WORDS, Index
from vedute.pipeline.local_features import FeatureReader
from vedute.queries.snapshot import Snapshot
from vedute.retrieval.signatures import sign
from vedute.store.channels import THUMBNAILS, ChannelReader
from vedute.store.pairs import number_pairs

_KEPT: "WeakKeyDictionary[Snapshot, SearchIndex]" = WeakKeyDictionary()
_OPENING = threading.Lock()


class SearchIndex:
    def __init__(self, snapshot: Snapshot, index: Index) -> None:
        store = snapshot.store
        self.record, self.settings = index, store.settings
        self.graph, self.contents = snapshot.graph, snapshot.node_contents
        self.features, self.thumbnails = FeatureReader.of(store), ChannelReader.of(store, THUMBNAILS)
        self._vocabulary = index.load_vocabulary(store.shards)
        self._file = index.load_inverted_file(store.shards)
        nodes, self._live = number_pairs(self._file.keys[:, None], self.contents)
        self._nodes = nodes[:, 0]

    @classmethod
    def of(cls, snapshot: Snapshot) -> "SearchIndex":
        index = Index.of(snapshot.store)
        if index is None or index.weights is None:
            raise VeduteError("the collection has no index yet; let `vedute mine` finish")
        with _OPENING:
            if snapshot not in _KEPT or _KEPT[snapshot].record != index:
                _KEPT[snapshot] = cls(snapshot, index)
            return _KEPT[snapshot]

    def scores(self, query: LocalFeatures) -> NDArray[np.float32]:
        """Each node's similarity to the query."""
        scores = np.zeros(len(self.contents), np.float32)
        signed = sign(query.unmasked_descriptors, self._vocabulary, words=QUERY_WORDS)
        scores[self._nodes] = self._file.scores(signed)[self._live]
        return scores
