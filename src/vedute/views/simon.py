"""The scene summary of Simon et al.: greedy k-means on feature tracks (as reviewed in Yang 2011, ch. 2)."""

import heapq
from collections.abc import Sequence

import numpy as np

from vedute.views.graph import BoolArray, IntArray, MatchGraph
from vedute.views.subsets import fill_up

# The cost of one more view, and of likeness between two views, as in Yang 2011, ch. 5.
ALPHA = 5.75
BETA = 100.0


def track_graph(
    size: int, pairs: IntArray, inliers: Sequence[IntArray], *, among: BoolArray | None = None
) -> MatchGraph:
    """Join photos by the cosine of the tracks that they see (eq. 2.1), whether or not they match directly.

    `pairs` has shape (edges, 2). `inliers[e]`, shape (m, 2), numbers the matched features of the photos `pairs[e]`.
    Only matches between photos `among` form tracks.
    """
    from scipy.sparse import coo_array, triu
    from scipy.sparse.csgraph import connected_components

    photos = np.repeat(np.asarray(pairs, np.int64).reshape(-1, 2), [len(edge) for edge in inliers], axis=0)
    ends = photos << 32 | np.concatenate([np.empty((0, 2), np.int64), *inliers], dtype=np.int64)
    features, nodes = np.unique(ends if among is None else ends[among[photos].all(axis=1)], return_inverse=True)
    matches = coo_array((np.ones(nodes.size // 2, bool), tuple(nodes.reshape(-1, 2).T)), shape=(len(features),) * 2)
    tracks, track = connected_components(matches, directed=False)

    # A track that a wrong match has led through one photo twice still counts once there.
    sees = coo_array((np.ones(len(track), bool), (features >> 32, track)), shape=(size, tracks)).tocsr().astype(float)
    shared = triu(sees @ sees.T, k=1, format="coo")
    seen = sees.sum(axis=1)
    return MatchGraph.from_edges(
        size, shared.row, shared.col, shared.data / np.sqrt(seen[shared.row] * seen[shared.col])
    )


def greedy_k_means(tracks: MatchGraph, *, alpha: float = ALPHA, beta: float = BETA) -> IntArray:
    """Add the view that most raises eq. 2.2, until none does (algorithm 1). `tracks` comes from `track_graph`."""
    represented = np.zeros(tracks.size)  # Each photo's similarity to its closest view.
    overlap = np.zeros(tracks.size)  # Each photo's summed similarity to all views.
    views = []
    # Gains only fall as views are added, so a photo is looked at again only when it reaches the top.
    queue = [(-np.inf, photo) for photo in np.flatnonzero(tracks.degrees).tolist()]
    while queue:
        promised, photo = heapq.heappop(queue)
        links = tracks.links(photo)
        others, similarity = tracks.neighbours[links], tracks.similarity[links]
        gain = 1 - represented[photo] + np.maximum(similarity - represented[others], 0).sum() - beta * overlap[photo]
        if gain <= alpha:
            continue
        if gain < -promised:
            heapq.heappush(queue, (-gain, photo))
            continue
        views.append(photo)
        represented[photo] = 1
        represented[others] = np.maximum(represented[others], similarity)
        overlap[others] += similarity
    return np.array(views, np.int64)


def simon_order(size: int, pairs: IntArray, inliers: Sequence[IntArray], *, among: BoolArray | None = None) -> IntArray:
    """Order all photos, or those `among`; the arguments are those of `track_graph`.

    The method itself stops after a few views. Alpha decides only where, so running on without it keeps those
    views first and adds those that still gain anything. The other photos follow in input order.
    """
    views = greedy_k_means(track_graph(size, pairs, inliers, among=among), alpha=0)
    return fill_up(views, np.arange(size) if among is None else np.flatnonzero(among), size)
