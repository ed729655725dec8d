"""How far two partitions of one shape are apart. Both measures are errors from 0 to 1."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from vedute.errors import UsageError


@dataclass(frozen=True)
class PartitionErrors:
    hamming: float  # the share of area outside each part's best counterpart, averaged over both directions
    rand: float  # the share of pairs of pixels that are together in one partition and apart in the other


def compare_partitions(first: ArrayLike, second: ArrayLike) -> PartitionErrors:
    """Compare two (height, width) label images, on the pixels that are not 0 in either."""
    first, second = np.asarray(first), np.asarray(second)
    if first.shape != second.shape:
        raise UsageError(f"the label images differ in size: {first.shape} and {second.shape}")
    shared = (first != 0) & (second != 0)
    area = int(shared.sum())
    if not area:
        raise UsageError("the label images have no labelled pixel in common")
    ours, theirs = (np.unique(labels[shared], return_inverse=True)[1] for labels in (first, second))
    pairs, overlaps = np.unique(ours * area + theirs, return_counts=True)
    matched, disagreements = 0, -2 * np.square(overlaps, dtype=float).sum()
    for parts in np.divmod(pairs, area):
        best = np.zeros(parts.max() + 1, overlaps.dtype)
        np.maximum.at(best, parts, overlaps)
        matched += int(best.sum())
        disagreements += np.square(np.bincount(parts, overlaps)).sum()
    return PartitionErrors(hamming=1 - matched / (2 * area), rand=float(disagreements) / max(area * (area - 1), 1))
