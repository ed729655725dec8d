"""Themes: photos of one kind of thing, which geometry need not link."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.retrieval.embeddings import principal_axes
from vedute.vectors.batches import Floats
from vedute.vectors.clustering.iqmeans import DynamicIQMeans

_DIMENSIONS = 64
_LEAST_PHOTOS = 4
_CHOSEN_VIEWS = 12
_MOST_CANDIDATES = 1000


class Themes(NamedTuple):
    theme: NDArray[np.int32]  # (photos,): from 1, the largest first; 0 for none
    place: NDArray[np.int32]  # (photos,): in its theme's order of views, from 0


def find_themes(vectors: Floats) -> Themes:
    """`vectors` are of unit length, with shape (photos, dimensions)."""
    themes = Themes(np.zeros(len(vectors), np.int32), np.zeros(len(vectors), np.int32))
    labels = _clusters(vectors)
    groups = np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
    for number, group in enumerate(sorted((g for g in groups if len(g) >= _LEAST_PHOTOS), key=len, reverse=True), 1):
        themes.theme[group] = number
        themes.place[group[_view_order(vectors[group])]] = np.arange(len(group))
    return themes


def _clusters(vectors: Floats) -> NDArray[np.int32]:
    return DynamicIQMeans().fit(vectors @ principal_axes(vectors, _DIMENSIONS)).labels_


def _view_order(vectors: Floats) -> NDArray[np.intp]:
    """The most typical first, then each time the photo that best stands for those which earlier views do not."""
    order = np.argsort(-(vectors @ vectors.mean(axis=0)), kind="stable")
    candidates = order[:: -(-len(order) // _MOST_CANDIDATES)]
    cosines = vectors[candidates] @ vectors[candidates].T
    np.fill_diagonal(cosines, -1)  # or an odd photo would be chosen for standing for itself
    chosen, covered = [0], cosines[0].copy()
    while len(chosen) < min(_CHOSEN_VIEWS, len(candidates)):
        covered[chosen] = 1
        gains = np.maximum(cosines - covered, 0).sum(axis=1)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        covered = np.maximum(covered, cosines[chosen[-1]])
    return np.concatenate([candidates[chosen], order[~np.isin(order, candidates[chosen])]])
