"""Dropping spherical Gaussian components that heavier ones already explain (Avrithis and Kalantidis 2012)."""

import numpy as np
from numpy.typing import NDArray

from vedute.vectors.batches import Floats
from vedute.vectors.exact import Exact

_NEIGHBOURS = 32
_LENDERS = 4  # the nearest components, itself included, whose pooled variance steadies a component's own
_BORROWED = 3  # how many vectors that pooled variance counts for


def survivors(
    means: Floats, counts: NDArray, variances: NDArray, box: Floats, *, least: float, widen: float = 1
) -> NDArray[np.bool_]:
    """Which components to keep. Variances are per dimension, and are multiplied by `widen` to measure overlap.

    The paper's test takes means and variances as known. Estimated from a few vectors in many dimensions, they make
    every small component look distinct, so here their sampling error is allowed for first.
    """
    distances, others = Exact(means, box).nearest(means, min(_NEIGHBOURS, len(means)))
    lenders, scatter = others[:, :_LENDERS], counts * variances
    pooled = scatter[lenders].sum(axis=1) / counts[lenders].sum(axis=1)
    variances = np.maximum((scatter + _BORROWED * pooled) / (counts + _BORROWED), 1e-30)
    squared_errors = means.shape[1] * variances / counts
    gaps = np.maximum(np.sqrt(distances) - np.sqrt(squared_errors[:, None] + squared_errors[others]), 0)
    return own_shares(counts, widen * variances, gaps**2, others, least) >= least


def own_shares(weights: NDArray, variances: NDArray, distances: NDArray, others: NDArray, least: float) -> NDArray:
    """The paper's rho: a component's overlap with itself, as a share of that and its overlap with heavier survivors.

    `distances` are squared, from each mean to the means that `others` lists. Overlap is taken along the line through
    two means: over all D dimensions, a variance that is smaller by one part in D would save a component.
    """
    both = variances[:, None] + variances[others]
    ratios = (
        weights[others] / weights[:, None] * np.sqrt(2 * variances[:, None] / both) * np.exp(-distances / (2 * both))
    )
    shares = np.zeros(len(weights))
    for component in np.argsort(-weights, kind="stable"):
        shares[component] = 1 / (1 + ratios[component] @ (shares[others[component]] >= least))
    return shares
