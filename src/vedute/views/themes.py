"""Themes: photos of one kind of thing, which geometry need not link."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist, squareform

from vedute.retrieval.embeddings import leading_axes
from vedute.vectors.batches import Floats, batches
from vedute.vectors.clustering.iqmeans import DynamicIQMeans
from vedute.vectors.clustering.lloyd import KMeans
from vedute.vectors.indexes.index import Flat
from vedute.views.groups import split_by_group

_Members = NDArray[np.intp]

_DIMENSIONS = 128
_OVERLAP = 0.3  # subjects shade into each other, so the usual purge would leave only a few vague clusters
_PASSES = 2  # rare subjects get few centres at first, so the strays are clustered again by themselves
# These two are shares of the variance, so that they do not depend on how widely a model spreads its vectors.
_FARTHEST = 0.7  # a photo's squared distance from its cluster's centre
_CLOSEST = 0.25  # the squared distance between two themes' centres
_MIN_PHOTOS = 4
_CHOSEN_VIEWS = 12
_MAX_CANDIDATES = 1000


class Themes(NamedTuple):
    theme: NDArray[np.int32]  # (photos,): from 1, the largest first; 0 for none
    place: NDArray[np.int32]  # (photos,): in its theme's order of views, from 0


def find_themes(vectors: Floats) -> Themes:
    """`vectors` are of unit length, with shape (photos, dimensions)."""
    themes = Themes(np.zeros(len(vectors), np.int32), np.zeros(len(vectors), np.int32))
    if len(vectors) < _MIN_PHOTOS:
        return themes
    # A rare subject lies far from the collection's mean, and may be looser than a common one and still stand out.
    mean = vectors.mean(axis=0)
    from_mean = np.concatenate([np.square(vectors[rows] - mean).sum(axis=1) for rows in batches(len(vectors), 4096)])
    reach = _FARTHEST * np.maximum(from_mean, from_mean.mean())
    cores: list[_Members] = []
    for _ in range(_PASSES):
        if len(strays := _outside(cores, len(vectors))) >= _MIN_PHOTOS:
            labels = _clusters(vectors[strays] if cores else vectors)
            clusters = (strays[group] for group in split_by_group(labels))
            cores += [core for cluster in clusters if len(core := _core(vectors, cluster, reach))]
    groups = [group for group in _joined(vectors, cores, from_mean.mean()) if len(group) >= _MIN_PHOTOS]
    for number, group in enumerate(sorted(_with_strays(vectors, groups, reach), key=len, reverse=True), 1):
        themes.theme[group] = number
        themes.place[group[_view_order(vectors[group])]] = np.arange(len(group))
    return themes


def _outside(groups: list[_Members], photos: int) -> _Members:
    return np.setdiff1d(np.arange(photos), np.concatenate([np.arange(0), *groups]))


def _centres(vectors: Floats, groups: list[_Members]) -> Floats:
    return np.array([vectors[group].mean(axis=0) for group in groups])


def _clusters(vectors: Floats) -> NDArray[np.int32]:
    """Dynamic IQ-means (Avrithis et al. 2015) decides how many there are, and exact steps settle their borders."""
    reduced = vectors @ leading_axes(vectors, min(_DIMENSIONS, *vectors.shape))
    centres = DynamicIQMeans(overlap=_OVERLAP, compute_labels=False).fit(reduced).cluster_centers_
    return KMeans(len(centres), init=centres, max_iter=10).fit(reduced).labels_


def _core(vectors: Floats, group: _Members, reach: Floats) -> _Members:
    """A cluster without its strays: every photo is nearest to some centre, even one that is like no other."""
    while len(group) > 1:
        members = vectors[group]
        # The expected squared distance from the true centre, as judged from the others alone.
        distances = np.square(members - members.mean(axis=0)).sum(axis=1) * len(group) / (len(group) - 1)
        excess = distances - reach[group]
        if excess.max() <= 0:
            return group
        # Only the worst go at a time, since they pull the centre away from the rest.
        group = group[(excess <= 0) | (excess < np.quantile(excess, 0.9, method="higher"))]
    return group[:0]


def _joined(vectors: Floats, groups: list[_Members], variance: float) -> list[_Members]:
    """Clusters whose centres all lie close together are one theme, such as a bridge seen from either bank."""
    if len(groups) < 2:
        return groups
    centres = _centres(vectors, groups)
    errors = np.array([vectors[group].var(axis=0, ddof=1).sum() / len(group) for group in groups])
    gaps = cdist(centres, centres, "sqeuclidean") - errors - errors[:, None]
    tree = linkage(squareform(gaps.clip(0), checks=False), "average")
    joins = split_by_group(fcluster(tree, _CLOSEST * variance, "distance"))
    return [np.sort(np.concatenate([groups[number] for number in join])) for join in joins]


def _with_strays(vectors: Floats, groups: list[_Members], reach: Floats) -> list[_Members]:
    """A photo whose own cluster came to nothing joins the nearest theme within its reach."""
    strays = _outside(groups, len(vectors))
    if not groups or not len(strays):
        return groups
    centres = _centres(vectors, groups)
    distances, nearest = (column[:, 0] for column in Flat().fit(centres).add(centres).search(vectors[strays], 1))
    nearest[distances > reach[strays]] = -1
    return [np.union1d(group, strays[nearest == number]) for number, group in enumerate(groups)]


def _view_order(vectors: Floats) -> NDArray[np.intp]:
    """The most typical first, then each time the photo that best stands for those which earlier views do not."""
    order = np.argsort(-(vectors @ vectors.mean(axis=0)), kind="stable")
    candidates = order[:: -(-len(order) // _MAX_CANDIDATES)]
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
