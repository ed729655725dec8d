"""The photos of a collection whose embeddings are nearest to a query's."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from vedute.features.deep import load_model
from vedute.features.weights import ModelUnavailable
from vedute.ids import Node
from vedute.queries.query_image import Query
from vedute.queries.snapshot import Snapshot, cached_per_snapshot
from vedute.retrieval.embeddings import EmbeddingIndex
from vedute.settings import BUILT_IN_MODEL
from vedute.store.embeddings import load_embeddings
from vedute.store.index import open_embedding_index


@dataclass(eq=False)
class LookAlikes:
    """Like `SearchIndex`, it never opens the catalogue once it is built."""

    index: EmbeddingIndex
    row_of_node: NDArray[np.intp]  # -1 for a photo with no embedding
    node_of_row: NDArray[np.intp]  # -1 for a photo that a run under way has yet to publish
    can_embed: bool  # only the built-in model is quick enough to load for a search by image

    @classmethod
    def of(cls, snapshot: Snapshot) -> "LookAlikes | None":
        shards = snapshot.store.state.embedding_shards
        return _opened(snapshot, shards) if shards else None

    def nearest(self, query: Query, count: int) -> dict[Node, float]:
        """Cosines, the highest first. There are none if the query cannot be given an embedding."""
        return {} if (vector := self._vector(query)) is None else self._nearest(vector, count)

    def nearest_to_mean(self, weights: Mapping[Node, int], count: int) -> dict[Node, float]:
        """Average query expansion: a query's matches stand in for it, so that the model need not be loaded."""
        rows = self.row_of_node[list(weights)]
        mean = (np.fromiter(weights.values(), np.float32) * (rows >= 0)) @ self.index.vectors[rows]
        return self._nearest(mean / length, count) if (length := np.linalg.norm(mean)) else {}

    def _nearest(self, vector: NDArray[np.float32], count: int) -> dict[Node, float]:
        cosines, rows = self.index.nearest_to(vector, count)
        found = zip(self.node_of_row[rows].tolist(), cosines.tolist(), strict=True)
        return {node: cosine for node, cosine in found if node >= 0}

    def _vector(self, query: Query) -> NDArray[np.float32] | None:
        if query.node is not None:
            return self.stored(query.node)
        return None if query.subject is None else self.embed(query.subject)

    def stored(self, node: Node) -> NDArray[np.float32] | None:
        return self.index.vectors[row] if (row := self.row_of_node[node]) >= 0 else None

    def embed(self, picture: Image) -> NDArray[np.float32] | None:
        if not self.can_embed:
            return None
        try:
            return load_model(BUILT_IN_MODEL)([picture])[0]
        except ModelUnavailable:
            self.can_embed = False  # or every query would wait for the network
            return None


@cached_per_snapshot
def _opened(snapshot: Snapshot, shards: list[str]) -> LookAlikes:
    table = load_embeddings(snapshot.store)
    assert table
    rows, nodes = table.rows_of(snapshot.node_contents), np.full(len(table.contents), -1)
    nodes[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
    return LookAlikes(
        open_embedding_index(snapshot.store.shards, shards), rows, nodes, snapshot.store.settings.deep == BUILT_IN_MODEL
    )
