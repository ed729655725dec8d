"""The sixth stage: verify the pairs that are waiting."""

import itertools
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from vedute.matching.matcher import Matcher, likeness, similarity
from vedute.matching.overlays import Side, judge_extent, on_the_grid
from vedute.pipeline.local_features import FeatureReader
from vedute.pipeline.run import Run, Task
from vedute.pipeline.thumbnails import thumbnail
from vedute.settings import Settings
from vedute.store import pairs as catalogue
from vedute.store.channels import THUMBNAILS, ChannelReader
from vedute.store.inliers import pack_inliers
from vedute.store.pairs import Edge, Pairs, number_pairs

_PAIRS_A_TASK = 1024


def verify_waiting(run: Run, originals: Sequence[int], title: str) -> None:
    store = run.store
    waiting = catalogue.waiting(store)
    waiting = waiting[number_pairs(waiting, originals)[1]]
    if not len(waiting):
        return
    involved, round = np.unique(waiting).tolist(), store.catalogue.get("round", 0)
    features, thumbnails = FeatureReader.of(store, involved), ChannelReader.of(store, THUMBNAILS, involved)

    def task(batch: Pairs) -> Task:
        contents = np.unique(batch).tolist()
        return Task(len(batch), (batch, features.only(contents), thumbnails.only(contents), run.settings))

    tasks = map(task, run.batches(waiting, _PAIRS_A_TASK))  # type: ignore[arg-type]
    for tried, edges in run.perform(title, len(waiting), _verify, tasks):
        with store.catalogue.writing():
            catalogue.record(store, tried, edges, round=round)


def _verify(
    pairs: Pairs, features: FeatureReader, thumbnails: ChannelReader, settings: Settings
) -> tuple[Pairs, list[Edge]]:
    edges, side = [], side_maker(features, thumbnails)
    for a, group in itertools.groupby(pairs.tolist(), key=lambda pair: pair[0]):
        first = features[a]
        matcher = Matcher(first, settings)
        for _, b in group:
            second = features[b]
            inliers = matcher.inliers(second)
            if len(inliers):
                ours = side(a, first.positions[inliers[:, 0]])
                extent = judge_extent(ours, side(b, second.positions[inliers[:, 1]]))
                score = similarity(len(inliers), first, second)
                edges.append(Edge(a, b, score, extent, pack_inliers(inliers), likeness(inliers, first, second)))
    return pairs, edges


def side_maker(features: FeatureReader, thumbnails: ChannelReader) -> Callable[[int, NDArray[np.float32]], Side]:
    """A function of a content and its inliers' positions. Among frames of a film, each picture is wanted often."""
    picture = lru_cache(_PAIRS_A_TASK)(lambda content: on_the_grid(thumbnail(thumbnails, content)))
    return lambda content, points: Side(points, features.size(content), partial(picture, content))
