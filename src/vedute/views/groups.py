"""Arithmetic on photos that are labelled with a group, such as an event or a scene."""

import numpy as np

from vedute.views.graph import IntArray


def turn_in_group(groups: IntArray) -> IntArray:
    """For each item, how many earlier items share its label: [7, 3, 7, 7] gives [0, 0, 1, 2]."""
    by_group = np.argsort(groups, kind="stable")
    labels = groups[by_group]
    turns = np.empty(len(groups), np.int64)
    turns[by_group] = np.arange(len(groups)) - np.searchsorted(labels, labels)
    return turns


def split_by_group(groups: IntArray) -> list[IntArray]:
    """The positions of each label's items, in order: [7, 3, 7] gives [[1], [0, 2]]."""
    by_group = np.argsort(groups, kind="stable")
    return np.split(by_group, np.flatnonzero(np.diff(groups[by_group])) + 1)


def positions_in(order: IntArray) -> IntArray:
    """Invert a permutation: where each photo stands in `order`."""
    positions = np.empty(len(order), np.int64)
    positions[order] = np.arange(len(order))
    return positions
