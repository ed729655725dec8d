"""The sixth stage: build the match graph in rounds, by geometric verification of candidate pairs.

Each round is planned from the finished ones and recorded whole before any of it is verified. So the graph is the
same whatever the workers, and wherever a run was interrupted.
"""

import itertools
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from vedute.features.masks import decode_mask, encode_mask
from vedute.ids import ContentId
from vedute.matching.matcher import likeness, overlaps, similarity
from vedute.matching.screening import Screen, suits_screening
from vedute.matching.second_look import support
from vedute.matching.verification import DescribedPhoto, link, verify
from vedute.matching.watermarks import Extent, find_overlays
from vedute.mining.predictors.neighbours import neighbours_of_neighbours, pairs_by_embedding
from vedute.mining.predictors.table import PREDICTORS
from vedute.mining.run import Run, Task
from vedute.mining.stages.second_look import new_edges
from vedute.settings import BUILT_IN_MODEL, Settings
from vedute.store import pair_table
from vedute.store.features import FeatureReader, ignored_by
from vedute.store.folder import Store
from vedute.store.pair_table import Pairs, StoredEdge, number_pairs, pack_inliers

_PAIRS_A_TASK = 1024
_BUILT_IN_CANDIDATES = 2  # the nearest embeddings give most of the pairs that visual words miss
_PICTURES_KEPT = 256
_MIN_SCREENED_PHOTOS = 100  # with fewer, early rejection would save a second at most

NearMiss = tuple[ContentId, ContentId, int]  # with its support


def verify_waiting(run: Run, unique_ids: Sequence[ContentId], title: str) -> None:
    store = run.store
    waiting = pair_table.waiting(store)
    waiting = waiting[number_pairs(waiting, unique_ids)[1]]
    if not len(waiting):
        return
    involved, round = np.unique(waiting).tolist(), store.state.round
    screens = store.state.is_screening and suits_screening(run.settings)  # they may have changed since the round began
    features = FeatureReader.of(store, involved)

    def task(batch: Pairs) -> Task:
        return Task(len(batch), (batch, features.only(np.unique(batch).tolist()), run.settings, screens))

    tasks = map(task, run.batches(waiting, _PAIRS_A_TASK))  # type: ignore[arg-type]
    for tried, edges, misses in run.perform(title, len(waiting), _verify, tasks):
        with store.catalogue.writing():
            pair_table.record(store, tried, edges, round=round)
            pair_table.put_near_misses(store, misses)


def _verify(
    pairs: Pairs, features: FeatureReader, settings: Settings, screens: bool
) -> tuple[Pairs, list[StoredEdge], list[NearMiss]]:
    picture = lru_cache(_PICTURES_KEPT)(features.picture)  # among frames of a film, each is wanted often
    ignored = ignored_by(features.shared_mask)

    def photo(content: ContentId) -> DescribedPhoto:
        return DescribedPhoto(content, features[content], features.size(content), partial(picture, content), ignored)

    edges, misses = [], []
    for a, group in itertools.groupby(pairs.tolist(), key=lambda pair: pair[0]):
        first = photo(a)
        screen = Screen(first.features) if screens else None
        for _, b in group:
            second = photo(b)
            if screen and screen.rejects(second.features):
                continue
            verdict = verify(first, second, settings)
            # A stamp is an edge until the round ends. It is then masked for good, or replaced by the verdict.
            if len(verdict.stamp):
                edges.append(edge_of(first, second, verdict.stamp, Extent.STAMP))
            elif len(verdict.inliers):
                edges.append(edge_of(first, second, verdict.inliers, verdict.extent))
            elif settings.looks_again and (near := support(first, second, verdict, is_quick=True)):
                misses.append((a, b, near))
    return pairs, edges, misses


def edge_of(first: DescribedPhoto, second: DescribedPhoto, inliers: NDArray[np.int32], extent: Extent) -> StoredEdge:
    features = first.features, second.features
    score = similarity(len(inliers), *features)
    shared = overlaps(
        features[0].positions[inliers[:, 0]], features[1].positions[inliers[:, 1]], first.size, second.size
    )
    return StoredEdge(first.key, second.key, score, extent, pack_inliers(inliers), likeness(inliers, *features), shared)


def build_graph(run: Run, unique_ids: Sequence[ContentId]) -> None:
    """`unique_ids` are contents, in ascending order."""
    state = run.store.state
    is_predicted = run.settings.predictor == "asmk" and len(unique_ids) >= _MIN_SCREENED_PHOTOS
    screens = is_predicted and suits_screening(run.settings)
    with run.store.catalogue.writing():
        pair_table.retire(run.store, but=unique_ids)
    while True:
        round, rounds_left, expanded = state.round, state.rounds_left, state.expanded
        verify_waiting(run, unique_ids, "Verifying neighbours" if expanded == round else "Verifying pairs")
        if _mask_overlays(run.store, unique_ids, round):
            continue
        if fresh := sorted(pair_table.unsearched(run.store).intersection(unique_ids)):
            pairs = _candidates(run, fresh, unique_ids)
            begin_round(run.store, pairs, fresh, rounds_left=run.settings.rounds, screens=screens)
        elif rounds_left:
            pairs = neighbours_of_neighbours(run.store, unique_ids, since=expanded)
            begin_round(
                run.store, pairs, [], rounds_left=rounds_left - 1 if len(pairs) else 0, expands=True, screens=screens
            )
        elif run.settings.looks_again and (due := pair_table.awaiting_second_look(run.store) & set(unique_ids)):
            _look_again(run, sorted(due), unique_ids, screens=screens)
        else:
            return


def _look_again(run: Run, due: Sequence[ContentId], unique_ids: Sequence[ContentId], *, screens: bool) -> None:
    """A round that is recorded only when it is done, since its plan depends on which photos are still apart."""
    store, edges = run.store, new_edges(run, due, unique_ids, edge_of, screens=screens)
    with store.catalogue.writing():
        begin_round(store, pair_table.ends(edges), [], rounds_left=min(run.settings.rounds, 1) if edges else 0)
        pair_table.record(store, pair_table.ends(edges), edges, round=store.state.round)
        pair_table.set_looked_again(store, due)


def begin_round(
    store: Store,
    pairs: pair_table.Pairs,
    searched: Sequence[ContentId],
    *,
    rounds_left: int = 0,
    expands: bool = False,
    screens: bool = False,
) -> None:
    """Record the next round: its pairs, the contents whose candidates are among them, and what is to follow."""
    with store.catalogue.writing():
        pair_table.propose(store, pairs)
        pair_table.set_searched(store, searched, True)
        store.state.round += 1
        store.state.rounds_left, store.state.is_screening = rounds_left, screens
        if expands:
            store.state.expanded = store.state.round


def _candidates(run: Run, fresh: Sequence[ContentId], unique_ids: Sequence[ContentId]) -> pair_table.Pairs:
    pairs = PREDICTORS[run.settings.predictor](run, fresh, unique_ids)
    is_built_in = run.settings.deep == BUILT_IN_MODEL
    # Nobody asked for the built-in model, so it leaves any other predictor's graph as it is.
    if not run.settings.deep or run.settings.predictor == "none" or (is_built_in and run.settings.predictor != "asmk"):
        return pairs
    return np.vstack(
        [pairs, pairs_by_embedding(run, fresh, _BUILT_IN_CANDIDATES if is_built_in else run.settings.candidates)]
    )


def _mask_overlays(store: Store, unique_ids: Sequence[ContentId], round: int) -> bool:
    """Mask watermarks and the like. Their photos are then verified and searched again, for what they really show."""
    current = set(unique_ids)
    with_patches = pair_table.ends_of_edges(store, least_extent=Extent.PATCH, touched_in=round) & current
    if not with_patches:
        return False
    edges = [
        edge
        for edge in pair_table.stored_edges(store, touching=with_patches)
        if edge.a in current and edge.b in current
    ]
    involved = np.unique(pair_table.ends(edges)).tolist()
    features = FeatureReader.of(store, involved)
    links = [link(features.photo(e.a), features.photo(e.b), e.features, Extent(e.extent), (e.a, e.b)) for e in edges]
    old = features.masks
    masks = {
        ContentId(photo): encode_mask(found | decode_mask(old.get(ContentId(photo), "")))
        for photo, found in find_overlays(links, with_patches).items()
    }
    changed = {photo: mask for photo, mask in masks.items() if mask != old.get(photo)}
    if changed:
        with store.catalogue.writing():
            pair_table.put_masks(store, changed)
    elif store.settings.verifier == Settings.verifier:
        _settle_stamps(store, [edge for edge in edges if edge.extent == Extent.STAMP], features, round)
    return bool(changed)


def _settle_stamps(store: Store, stamps: Sequence[pair_table.StoredEdge], features: FeatureReader, round: int) -> None:
    """A stamp that other matches have kept from being masked still does not join its own two photos."""
    found = []
    for stamp in stamps:
        first, second = features.photo(stamp.a), features.photo(stamp.b)
        if len((verdict := verify(first, second, store.settings)).inliers):
            found.append(edge_of(first, second, verdict.inliers, verdict.extent))
    if stamps:
        with store.catalogue.writing():
            pair_table.replace_edges(store, pair_table.ends(stamps), found, round=round)
