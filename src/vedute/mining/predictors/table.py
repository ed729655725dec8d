"""The fifth stage: predict which pairs are worth verifying."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from vedute.ids import ContentId
from vedute.methods import Methods
from vedute.mining.run import Run
from vedute.store.pair_table import Pairs


class Predictor(Protocol):
    def __call__(self, run: Run, fresh: Sequence[ContentId], unique_ids: Sequence[ContentId]) -> Pairs:
        """Pairs of one `fresh` content and one of the `unique_ids`, which include them. Both are ascending."""


def exhaustive(run: Run, fresh: Sequence[ContentId], unique_ids: Sequence[ContentId]) -> Pairs:
    pairs = np.stack(np.meshgrid(fresh, unique_ids, indexing="ij"), axis=-1)
    return pairs[(pairs[..., 0] < pairs[..., 1]) | ~np.isin(unique_ids, fresh)]


def nothing(run: Run, fresh: Sequence[ContentId], unique_ids: Sequence[ContentId]) -> Pairs:
    """For users who bring their own pairs."""
    if len(fresh) < len(unique_ids):
        run.progress.note("New photos are matched only in the pairs that you give; --predictor asmk would find theirs.")
    return np.empty((0, 2), np.int64)


def best_pairs(pairs: Pairs, scores: NDArray, count: int | NDArray[np.integer]) -> Pairs:
    """For each first member, its `count` pairs with the highest scores. `count` may be given for each pair."""
    order = np.lexsort((pairs[:, 1], -scores, pairs[:, 0]))
    place = np.arange(len(order)) - np.searchsorted(pairs[order, 0], pairs[order, 0])
    return pairs[order[place < np.broadcast_to(count, len(order))[order]]]


PREDICTORS: Methods[Predictor] = Methods(
    "predictor",
    {
        "asmk": "vedute.mining.predictors.asmk:by_asmk",
        "exhaustive": "vedute.mining.predictors.table:exhaustive",
        "none": "vedute.mining.predictors.table:nothing",
        "kdtree": "vedute.mining.predictors.kdtree:by_large_kdtree",
        "vocabulary-tree": "vedute.mining.predictors.vocabulary_tree:by_vocabulary_tree",
    },
)
