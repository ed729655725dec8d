"""Candidate pairs from a photo's neighbours: in the match graph, and among the embeddings."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from vedute.ids import ContentId
from vedute.mining.predictors.table import best_pairs
from vedute.mining.run import Run, Task
from vedute.store import pair_table
from vedute.store.embeddings import load_embeddings
from vedute.store.folder import Store
from vedute.store.index import open_embedding_index
from vedute.store.pair_table import Pairs, number_pairs
from vedute.store.shards import Shards

_PROPOSALS = 12  # a photo, each round
_ENOUGH_MATCHES = 60  # beyond this a photo proposes no more, or a dense scene would go quadratic
_PATHS_AT_ONCE = 2**22
_QUERIES_A_TASK = 4096
_TITLE = "Pairing by meaning"


def neighbours_of_neighbours(store: Store, unique_ids: Sequence[ContentId], *, since: int) -> Pairs:
    """Query expansion: untried pairs around the photos that have gained an edge in round `since` or later."""
    size = len(unique_ids)
    edges = pair_table.edge_table(store).numbered(unique_ids)
    # A strong match overlaps more, so it says more about what lies beyond it.
    graph = _symmetric(edges.pairs, np.sqrt(edges.inliers), size)
    tried = number_pairs(pair_table.known(store), unique_ids)[0]
    closed = _symmetric(np.vstack([tried, np.arange(size).repeat(2).reshape(-1, 2)]), 1.0, size).astype(bool)
    room = np.clip(_ENOUGH_MATCHES - np.diff(graph.indptr), 0, _PROPOSALS)
    frontier = np.unique(edges.pairs[edges.round >= since])
    frontier = frontier[room[frontier] > 0]

    hubs = np.array(_hubs(graph), np.int64)
    room[hubs] = size
    proposers = np.union1d(frontier, hubs)

    proposed = [np.empty((0, 2), np.int64)]
    work = (graph.astype(bool) @ np.diff(graph.indptr))[proposers].cumsum() // _PATHS_AT_ONCE
    for rows in np.split(proposers, np.flatnonzero(np.diff(work)) + 1):
        paths = graph[rows] @ graph
        paths = (paths - paths.multiply(closed[rows])).tocoo()
        pairs = np.column_stack([rows[paths.row], paths.col])
        proposed.append(best_pairs(pairs, paths.data, room[pairs[:, 0]]))
    return np.array(unique_ids, np.int64)[np.concatenate(proposed)]


def _hubs(graph: csr_array) -> list[int]:
    """The best-matched photo of each crowded scene, which tries all that lies two steps away.

    Without one, no photo would match more than a slice of the scene, and each slice would get a view of its own.
    """
    degrees = np.diff(graph.indptr)
    crowded = np.flatnonzero(degrees >= _ENOUGH_MATCHES // 2)
    is_near_a_hub, hubs = np.zeros(len(degrees), bool), []
    for photo in crowded[np.argsort(-degrees[crowded], kind="stable")].tolist():
        if not is_near_a_hub[photo]:
            hubs.append(photo)
            matches = graph[[photo]].indices
            is_near_a_hub[matches] = is_near_a_hub[graph[matches].indices] = True
    return hubs


def _symmetric(pairs: Pairs, values: np.ndarray | float, size: int) -> csr_array:
    upper = csr_array((np.broadcast_to(values, len(pairs)), tuple(pairs.T)), shape=(size, size))
    return upper + upper.T


def pairs_by_embedding(run: Run, fresh: Sequence[ContentId], count: int) -> Pairs:
    """Each fresh content with its nearest. They are the ones that differ too much in view or light to share words."""
    if not (embeddings := load_embeddings(run.store)):
        return np.empty((0, 2), np.int64)
    rows, source = embeddings.rows_of(fresh), (run.store.shards, run.store.state.embedding_shards)
    if not len(rows := rows[rows >= 0]):
        return np.empty((0, 2), np.int64)
    if len(rows) <= _QUERIES_A_TASK:  # another process would take longer to load the kernels
        with run.progress.stage(_TITLE, len(rows)) as advance:
            pairs = _nearest(rows, count, *source)
            advance(len(rows))
    else:
        batches = np.array_split(rows, -(-len(rows) // _QUERIES_A_TASK))
        tasks = (Task(len(batch), (batch, count, *source)) for batch in batches)
        pairs = np.concatenate(list(run.perform(_TITLE, len(rows), _nearest, tasks)))
    return embeddings.contents[pairs]


def _nearest(rows: NDArray[np.intp], count: int, shards: Shards, names: Sequence[str]) -> Pairs:
    index = open_embedding_index(shards, names)
    nearest = index.nearest(index.vectors[rows], 1 + count)[1]  # one is itself
    return np.column_stack([rows.repeat(nearest.shape[1]), nearest.ravel()])
