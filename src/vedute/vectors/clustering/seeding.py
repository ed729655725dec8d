"""Where k-means starts."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vedute.errors import UsageError
from vedute.vectors.batches import Floats, floats, sample
from vedute.vectors.exact import distances_to
from vedute.vectors.inputs import checked

_MOST_TO_SPREAD = 512  # k-means++ takes one centre at a time, and beyond this costs more than the iterations


def first_centres(vectors: NDArray, clusters: int, init: str | ArrayLike, random: np.random.Generator) -> Floats:
    """`init` is "auto", "k-means++", "random", or the centres themselves."""
    if not isinstance(init, str):
        centres = checked(init)
        if centres.shape != (clusters, vectors.shape[1]):
            raise UsageError(f"init must have shape {(clusters, vectors.shape[1])}, not {centres.shape}")
        return centres.astype(np.float32, order="C")
    if init == "k-means++" or (init == "auto" and clusters <= _MOST_TO_SPREAD):
        return _spread(floats(sample(vectors, max(8192, 16 * clusters), random)), clusters, random)
    if init in ("auto", "random"):
        return sample(vectors, clusters, random).astype(np.float32, order="C")
    raise UsageError(f'init must be "auto", "k-means++", "random" or an array of centres, not {init!r}')


def _spread(vectors: Floats, clusters: int, random: np.random.Generator) -> Floats:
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
