"""k-means by Lloyd's iteration, with exact or approximate assignment."""

import abc
import dataclasses
import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vedute.errors import UsageError
from vedute.settings import within
from vedute.vectors.batches import Floats, checked, floats, on_all_cores, require_whole, sample, shares
from vedute.vectors.clustering.estimator import Clusterer, Labels
from vedute.vectors.clustering.hartigan import move_vectors
from vedute.vectors.exact import Exact, distances_to
from vedute.vectors.kmeans import cluster_means

_MAX_PLUS_PLUS = 512  # k-means++ takes one centre at a time, and beyond this costs more than the iterations

_WORTH_A_SHORTLIST = 512  # clusters; among fewer, a whole search in bytes costs little more than a shortlist in floats
_CHECKED = 4096  # vectors that tell whether another exact assignment would pay


def initial_centres(vectors: NDArray, clusters: int, init: str | ArrayLike, random: np.random.Generator) -> Floats:
    """`init` is "auto", "k-means++", "random", or the centres themselves."""
    if not isinstance(init, str):
        centres = checked(init)
        if centres.shape != (clusters, vectors.shape[1]):
            raise UsageError(f"init must have shape {(clusters, vectors.shape[1])}, not {centres.shape}")
        return centres.astype(np.float32, order="C")
    if init == "k-means++" or (init == "auto" and clusters <= _MAX_PLUS_PLUS):
        return _kmeans_plus_plus(floats(sample(vectors, max(8192, 16 * clusters), random)), clusters, random)
    if init in ("auto", "random"):
        return sample(vectors, clusters, random).astype(np.float32, order="C")
    raise UsageError(f'init must be "auto", "k-means++", "random" or an array of centres, not {init!r}')


def _kmeans_plus_plus(vectors: Floats, clusters: int, random: np.random.Generator) -> Floats:
    """Greedy k-means++: draw a few vectors by their squared distance to the chosen ones, and choose the best."""
    trials = 4 + int(2 * math.log(clusters))  # twice the usual number, which now and then misses a cluster
    everyone = np.tile(np.arange(len(vectors), dtype=np.int32), (trials, 1))
    chosen, nearest = [], np.full(len(vectors), np.inf, np.float32)
    drawn = random.integers(len(vectors), size=trials)
    for _ in range(clusters):
        outcomes = np.minimum(distances_to(vectors[drawn], vectors, everyone), nearest)
        best = outcomes.sum(axis=1, dtype=float).argmin()
        chosen.append(drawn[best])
        nearest = outcomes[best]
        mass = nearest.cumsum(dtype=float)
        drawn = np.searchsorted(mass, random.random(trials) * mass[-1])
    return vectors[chosen]


@dataclasses.dataclass(eq=False, kw_only=True)
class _Lloyd(Clusterer):
    init: str | ArrayLike = "auto"
    n_init: int = 1  # how many starts to keep the best of
    tol: float = 1e-4  # stop when an iteration lowers the distortion by less than this share
    shortlist: int = 8  # how many centres a vector is compared with in an approximate assignment

    @abc.abstractmethod
    def _iterate(self, vectors: NDArray, centres: Floats, labels: Labels | None) -> tuple[Floats, Labels, float]:
        """The next centres, with the labels and the distortion that they came from."""

    def _has_settled(self, vectors: NDArray, centres: Floats, labels: Labels, random: np.random.Generator) -> bool:
        """Whether it is known, without running it, that another iteration would gain too little."""
        return False

    def _find_centres(self, vectors: NDArray, random: np.random.Generator) -> Floats:
        within("tol", self.tol, 0.0, 1.0)
        require_whole(1, shortlist=self.shortlist, n_init=self.n_init)
        starts = (initial_centres(vectors, self.n_clusters, self.init, random) for _ in range(self.n_init))
        _, self.n_iter_, centres = min(
            (self._converge(vectors, start, random) for start in starts), key=lambda run: run[0]
        )
        return centres

    def _converge(self, vectors: NDArray, centres: Floats, random: np.random.Generator) -> tuple[float, int, Floats]:
        """The last distortion, the number of iterations, and the centres."""
        labels, history = None, [np.inf]
        for _ in range(self.max_iter):
            centres, labels, distortion = self._iterate(vectors, centres, labels)
            history.append(distortion)
            if distortion >= history[-2] * (1 - self.tol) or self._has_settled(vectors, centres, labels, random):
                break
        return history[-1], len(history) - 1, centres

    def _means(self, vectors: NDArray, distances: Floats, labels: Labels) -> tuple[NDArray, NDArray]:
        """Each cluster's mean and size. Those that won nothing restart from the vectors that are worst served."""
        means, counts = cluster_means(vectors, labels, self.n_clusters)
        if empty := np.count_nonzero(counts == 0):
            means[counts == 0] = vectors[np.argpartition(distances, -empty)[-empty:]]
        return means, counts

    def _update(self, vectors: NDArray, distances: Floats, labels: Labels) -> tuple[Floats, Labels, float]:
        return floats(self._means(vectors, distances, labels)[0]), labels, float(distances.sum(dtype=float))


@dataclasses.dataclass(eq=False, kw_only=True)
class KMeans(_Lloyd):
    """Exact k-means: every iteration gives each vector its true nearest centre.

    With over 512 clusters, each iteration goes on to `local_steps` cheap ones by Hartigan's rule, in which a vector
    may only move among its own `shortlist` nearest centres. These never raise the distortion, and a few iterations
    then do better than dozens of Lloyd's. `local_steps=0` is Lloyd's algorithm to the letter.

    Args:
        local_steps: Cheap iterations after each exact one.
        init: How to start: "auto", the name of another way, or the first centres.
        n_init: How many starts to keep the best of.
        tol: Stop when an iteration, or an exact assignment after cheap ones, lowers the distortion by less than this
            share.
        shortlist: How many centres a vector is compared with in a cheap iteration.

    Examples:
        >>> model = vedute.vectors.KMeans(3).fit(vectors)
        >>> model.cluster_centers_.shape
        (3, 16)
    """

    local_steps: int = 8

    @property
    def _takes_local_steps(self) -> bool:
        require_whole(0, local_steps=self.local_steps)
        return self.local_steps > 0 and self.n_clusters > _WORTH_A_SHORTLIST

    def _iterate(self, vectors: NDArray, centres: Floats, labels: Labels | None) -> tuple[Floats, Labels, float]:
        if not self._takes_local_steps:
            return self._update(vectors, *self._assign(vectors, centres))
        distances, shortlists = self._shortlists(vectors, centres)
        labels = shortlists[:, 0].copy()
        means, counts = self._means(vectors, distances, labels)
        distortion = float(distances.sum(dtype=float) - counts @ np.square(means - centres).sum(axis=1))
        for _ in range(self.local_steps):
            distortion -= (saved := move_vectors(vectors, shortlists, labels, means, counts))
            if saved <= distortion * self.tol:
                break
        return floats(means), labels, max(distortion, 0)

    def _shortlists(self, vectors: NDArray, centres: Floats) -> tuple[Floats, Labels]:
        """Each vector's squared distance to its nearest centre, and its nearest centres, nearest first."""
        search, size = Exact(centres, self._box), min(self.shortlist, len(centres))
        distances, shortlists = np.empty(len(vectors), np.float32), np.empty((len(vectors), size), np.int32)

        def fill(rows: slice) -> None:
            found, shortlists[rows] = search.nearest(vectors[rows], size)
            distances[rows] = found[:, 0]

        on_all_cores(fill, shares(len(vectors)))
        return distances, shortlists

    def _has_settled(self, vectors: NDArray, centres: Floats, labels: Labels, random: np.random.Generator) -> bool:
        # A centre that has just restarted is on no useful shortlist, and a sample may miss those that it would win.
        if not self._takes_local_steps or not np.bincount(labels, minlength=len(centres)).all():
            return False
        rows = sample(np.arange(len(vectors)), _CHECKED, random)
        own = distances_to(vectors[rows], centres, labels[rows, None]).sum(dtype=float)
        return bool(self._assign(vectors[rows], centres)[0].sum(dtype=float) > own * (1 - self.tol))


@dataclasses.dataclass(eq=False, kw_only=True)
class ApproximateKMeans(_Lloyd):
    """Approximate k-means (Philbin et al. 2007): index the centres in each iteration, and query with each vector.

    The index is the centres' nearest-neighbour graph, entered at the vector's last centre. The first iteration
    enters at the nearest of a few centres, so that no vector is ever compared with all of them.

    Args:
        shortlist: How many centres a vector is compared with in an approximate assignment.
        init: How to start: "auto", the name of another way, or the first centres.
        n_init: How many starts to keep the best of.
        tol: Stop when an iteration lowers the distortion by less than this share.

    Examples:
        >>> model = vedute.vectors.ApproximateKMeans(3).fit(vectors)
        >>> model.cluster_centers_.shape
        (3, 16)
    """

    shortlist: int = 64

    def _iterate(self, vectors: NDArray, centres: Floats, labels: Labels | None) -> tuple[Floats, Labels, float]:
        anchors = centres
        if labels is None:
            anchors = floats(sample(centres, -(-8 * len(centres) // self.shortlist), np.random.default_rng(0)))
            labels = self._assign(vectors, anchors)[1]
        return self._update(vectors, *self._assign_nearby(vectors, centres, anchors, labels))

    def _assign_nearby(
        self, vectors: NDArray, centres: Floats, anchors: Floats, anchor_of: Labels
    ) -> tuple[Floats, Labels]:
        """Give each vector the best of the centres that are nearest to its anchor."""
        shortlists = Exact(centres, self._box).nearest(anchors, min(self.shortlist, len(centres)))[1]
        order = np.argsort(anchor_of)  # so that a shortlist's centres stay in the cache
        distances, labels = np.empty(len(vectors), np.float32), np.empty(len(vectors), np.int32)

        def assign(share: slice) -> None:
            rows = order[share]
            candidates = shortlists[anchor_of[rows]]
            table = distances_to(vectors[rows], centres, candidates)
            best = np.arange(len(rows)), table.argmin(axis=1)
            distances[rows], labels[rows] = table[best], candidates[best]

        on_all_cores(assign, shares(len(vectors)))
        return distances, labels
