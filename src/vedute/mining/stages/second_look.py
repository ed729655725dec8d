"""A second look at the pairs that would change the result: those that would join two scenes, or a lone photo to one.

Each scene or lone photo has a fixed budget. Only stored features and thumbnails are read, never an original.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from vedute.ids import ContentId
from vedute.matching import second_look
from vedute.matching.screening import Screen
from vedute.matching.second_look import CloserPhoto, Rung, as_inliers, look_again
from vedute.matching.verification import DescribedPhoto, Verdict, verify
from vedute.matching.watermarks import Extent
from vedute.mining.predictors.asmk import by_asmk
from vedute.mining.predictors.neighbours import pairs_by_embedding
from vedute.mining.predictors.table import best_pairs
from vedute.mining.run import Run, Task
from vedute.settings import Settings
from vedute.store import pair_table
from vedute.store.embeddings import load_embeddings
from vedute.store.features import FeatureReader
from vedute.store.folder import Store
from vedute.store.pair_table import Pairs, StoredEdge, number_pairs


class Budget(NamedTuple):
    by_embedding: int  # further candidates for each photo of a small scene
    by_words: int  # the same from the index, for each lone photo
    pairs: int  # for each scene or lone photo: those whose features are paired
    min_support: int  # that makes one of those a near miss
    near_misses: int  # the nearest of them, whose pixels are compared
    climbs: int  # those that go on to the costlier rungs
    screens: bool = False  # whether hopeless pairs are rejected early


_QUICK = Budget(by_embedding=8, by_words=0, pairs=12, min_support=8, near_misses=3, climbs=0)
_FULL = Budget(by_embedding=48, by_words=32, pairs=160, min_support=6, near_misses=10, climbs=3)

_SMALL_SCENE = 2  # photos
_GROUPS_A_TASK = 64
_RUNGS: tuple[Rung, ...] = (second_look.upright, second_look.tilted)

MakeEdge = Callable[[DescribedPhoto, DescribedPhoto, np.ndarray, Extent], StoredEdge]


def new_edges(
    run: Run, due: Sequence[ContentId], unique_ids: Sequence[ContentId], edge_of: MakeEdge, *, screens: bool
) -> list[StoredEdge]:
    """Edges between scenes, each with an end among the `due` contents."""
    budget = _FULL if run.settings.second_look == "full" else _QUICK._replace(screens=screens)
    if not (groups := _plan(run, due, unique_ids, budget)):
        return []
    features = FeatureReader.of(run.store, np.unique(np.vstack(groups)).tolist())
    tasks = (
        Task(len(batch), (batch, features.only(np.unique(np.vstack(batch)).tolist()), run.settings, budget, edge_of))
        for batch in run.batches(groups, _GROUPS_A_TASK)
    )
    found = run.perform("Looking again", len(groups), _look_at_groups, tasks)
    return sorted(itertools.chain.from_iterable(found), key=lambda edge: edge[:2])


def _plan(run: Run, due: Sequence[ContentId], unique_ids: Sequence[ContentId], budget: Budget) -> list[Pairs]:
    """Each scene's pairs with other scenes: its nearest misses, and then its closest look-alikes."""
    store, ids = run.store, np.array(unique_ids, np.int64)
    edges = pair_table.edge_table(store).numbered(ids).pairs
    graph = coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(len(ids),) * 2)
    scenes, is_due = connected_components(graph, directed=False)[1], np.isin(ids, due)
    sizes = np.bincount(scenes)[scenes]

    tried, supports = pair_table.tried(store)
    proposed = [tried]
    if run.settings.predictor == "asmk":  # any other is the user's own choice of pairs
        proposed.append(pairs_by_embedding(run, ids[is_due & (sizes <= _SMALL_SCENE)].tolist(), budget.by_embedding))
        if budget.by_words and (lone := ids[is_due & (sizes == 1)].tolist()):
            deeper = replace(run, settings=run.settings.changed(candidates=budget.by_words))
            proposed.append(by_asmk(deeper, lone, unique_ids))
    pairs, first_seen = np.unique(np.sort(np.vstack(proposed), axis=1), axis=0, return_index=True)
    ends, is_current = number_pairs(pairs, ids)
    support = np.append(supports, -1)[first_seen.clip(max=len(tried))][is_current]  # -1 if it is untried
    wanted = (
        (scenes[ends[:, 0]] != scenes[ends[:, 1]]) & is_due[ends].any(axis=1) & ((support != 0) | bool(budget.climbs))
    )
    ends, support = ends[wanted], support[wanted]
    if not len(ends):
        return []

    # The smaller scene pays, as it has more to gain.
    payers = np.take_along_axis(scenes[ends], sizes[ends].argmin(axis=1, keepdims=True), axis=1)
    by_scene = np.column_stack([payers, np.arange(len(ends))])
    chosen = best_pairs(by_scene, support.clip(0) + _likeness(store, ids[ends]), budget.pairs)
    return np.split(ids[ends[chosen[:, 1]]], np.flatnonzero(np.diff(chosen[:, 0])) + 1)


def _likeness(store: Store, pairs: Pairs) -> np.ndarray:
    """The cosine between each pair's embeddings; 0 without them."""
    cosines = np.zeros(len(pairs), np.float32)
    if table := load_embeddings(store):
        for start in range(0, len(pairs), 2**14):
            a, b = table.rows_of(pairs[start : start + 2**14]).T
            cosines[start : start + 2**14] = np.vecdot(table.vectors[a], table.vectors[b]) * ((a >= 0) & (b >= 0))
    return cosines


def _look_at_groups(
    groups: Sequence[Pairs], features: FeatureReader, settings: Settings, budget: Budget, edge_of: MakeEdge
) -> list[StoredEdge]:
    return [edge for pairs in groups for edge in _look_at_group(pairs, features, settings, budget, edge_of)]


def _look_at_group(
    pairs: Pairs, features: FeatureReader, settings: Settings, budget: Budget, edge_of: MakeEdge
) -> list[StoredEdge]:
    """One scene's pairs, the most alike first. One edge is enough: neighbours of neighbours bring the rest."""
    closer = lru_cache(None)(lambda content: CloserPhoto(features.photo(content)))
    screen, tries = lru_cache(None)(lambda content: Screen(closer(content).photo.features)), Counter(pairs.flat)
    misses: list[tuple[int, CloserPhoto, CloserPhoto, Verdict]] = []
    for a, b in pairs.tolist():
        first, second = closer(a), closer(b)
        commoner, other = (a, second) if tries[a] >= tries[b] else (b, first)
        if budget.screens and screen(commoner).rejects(other.photo.features, spares_near_misses=True):
            continue
        verdict = verify(first.photo, second.photo, settings)
        if len(verdict.inliers) and verdict.extent < Extent.PATCH and not len(verdict.stamp):
            return [edge_of(first.photo, second.photo, verdict.inliers, verdict.extent)]
        if verdict.near_miss is not None:
            misses.append((second_look.support(first.photo, second.photo, verdict), first, second, verdict))
    nearest = [miss for miss in sorted(misses, key=lambda miss: -miss[0]) if miss[0] >= budget.min_support]
    climbers = list({id(miss): miss for miss in misses[:1] + nearest + misses}.values())[: budget.climbs]
    for rungs, tried in (second_look.QUICK, nearest[: budget.near_misses]), (_RUNGS, climbers):
        for _, first, second, verdict in tried:
            if found := look_again(first, second, verdict, settings, rungs):
                inliers = as_inliers(first.photo, second.photo, found.points)
                if len(inliers) >= settings.min_inliers:
                    return [edge_of(first.photo, second.photo, inliers, found.extent)]
    return []
