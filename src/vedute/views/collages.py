"""Spot collages from the graph alone: they match groups of photos that do not match each other (Yang 2011, ch. 5)."""

import numpy as np

from vedute.views.graph import BoolArray, FloatArray, MatchGraph

# Smaller groups are common around any wide view, whose details rarely match each other.
SMALLEST_PART = 3
# A collage has the matches of all its parts, so clearly more than the photos that it matches.
DEGREE_EXCESS = 1.25
# One large part and one small is more likely a landmark with its neighbour in the frame.
LARGEST_PART_SHARE = 0.75


def score_collages(graph: MatchGraph) -> FloatArray:
    """The share of each photo's matches that lie outside its largest part; 0 for an ordinary photo.

    Returns shape (photos,).
    """
    degrees = graph.degrees.astype(np.float64)
    suspect = (degrees >= 2 * SMALLEST_PART) & (degrees**2 >= DEGREE_EXCESS * graph.sum_over_matches(degrees))
    scores = np.zeros(graph.size)
    slot = np.full(graph.size, -1)
    for photo in np.flatnonzero(suspect).tolist():
        # An even sample of the matches shows the parts as well as all of them do.
        around = graph.matches(photo)[:: 1 + int(degrees[photo]) // 128]
        slot[around] = np.arange(len(around))
        further, counts = graph.matches_of_each(around)
        linked = np.eye(len(around), len(around) + 1, dtype=bool)  # The spare column takes the slots of -1.
        linked[slot[around].repeat(counts), slot[further]] = True
        slot[around] = -1
        scores[photo] = _share_outside_largest_part(linked[:, :-1])
    return scores


def _share_outside_largest_part(linked: BoolArray) -> float:
    """Judge one photo by which of its matches match each other, shape (matches, matches)."""
    # Another collage of the same things would tie all the parts together.
    ordinary = linked.mean(axis=1) < 0.9
    linked = linked[ordinary][:, ordinary]
    if len(linked) < 2 * SMALLEST_PART:
        return 0.0
    part = np.arange(len(linked))
    while not np.array_equal(part, merged := np.where(linked, part, len(part)).min(axis=1)):
        part = merged[merged]
    sizes = np.bincount(part)
    parts, share = np.count_nonzero(sizes >= SMALLEST_PART), float(sizes.max()) / len(part)
    return 1 - share if parts > 2 or (parts == 2 and share <= LARGEST_PART_SHARE) else 0.0
