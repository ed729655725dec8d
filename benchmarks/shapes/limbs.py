"""Fitting the weights of the `limbs` salience to people's parts. `benchmarks.shapes.parts` runs it."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.special import expit

from vedute.evaluation.partitions import compare_partitions
from vedute.shapes import decompose
from vedute.shapes.corners import find_corners
from vedute.shapes.cuts import Cuts, measure_cuts, raw_cuts
from vedute.shapes.discs import exterior_discs, interior_discs
from vedute.shapes.outline import Outline, redraw
from vedute.shapes.salience import limb_terms, limbs

PENALTY = 2e-3
LENIENCIES = (0.3, 0.6, 0.9, 1.2)  # added to the log odds, as one likely chord stands for many that are nearly as good
AS_GOOD = 1.05  # the least leniency is taken whose errors are within this factor of the lowest
PIXELS = 900


class Example(NamedTuple):
    truth: np.ndarray
    terms: np.ndarray  # of every chord of the interior axis that has a concave end
    agreement: np.ndarray
    importance: np.ndarray
    raw_agreement: np.ndarray  # of the raw cuts alone, in the order in which a salience sees them


def example(truth: np.ndarray) -> Example:
    outline = redraw(truth > 0, (0, 0))
    corners, discs = find_corners(outline, exterior_discs(outline)), interior_discs(outline)
    # Chords off the corners are never made, but they show what a cut is not.
    ends = discs.contacts[::3] if len(corners.first) else discs.contacts[:0]
    cuts = measure_cuts(outline, corners, Cuts(ends, np.full_like(ends, -1)), discs)
    both = agreement(outline, np.vstack([ends, raw_cuts(outline, corners, discs).ends]), truth)
    importance = np.sqrt(cuts.area) / (cuts.length + 0.04)  # a long cut has more chords that are nearly it
    columns = (column[cuts.notch > 0] for column in (limb_terms(cuts), both[: len(ends)], importance))
    return Example(truth, *columns, both[len(ends) :])


def agreement(outline: Outline, ends: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """1 where what a chord takes off overlaps what one of people's cuts does by 90% of their union, and 0 under 60%."""
    y, x = (axis[np.linspace(0, len(axis) - 1, PIXELS).astype(int)] for axis in np.nonzero(truth))
    # A pixel is on the side of a chord that winds around it.
    pixels = (np.column_stack([x, y]) @ outline.pose.T + outline.offset) @ [1, 1j]
    bearing = np.angle(np.subtract.outer(outline.points @ [1, 1j], pixels, dtype=np.complex64)) / np.float32(2 * np.pi)
    laps = np.rint(np.diff(bearing, axis=0, prepend=bearing[-1:])).astype(np.int8).cumsum(axis=0, dtype=np.int8)
    inside, (a, b) = laps[-1] != 0, np.sort(ends).T
    ours = (laps[b] - laps[a] != np.rint(bearing[b] - bearing[a]))[:, inside]
    overlap = np.zeros(len(ends))
    for side in peoples_sides(truth):
        theirs = side[truth[y, x][inside]]
        differ, our_size, their_size = (
            np.minimum(count, inside.sum() - count) for count in ((ours != theirs).sum(1), ours.sum(1), theirs.sum())
        )
        overlap = np.maximum(overlap, (our_size + their_size - differ) / np.maximum(our_size + their_size + differ, 1))
    return np.clip((overlap - 0.6) / 0.3, 0, 1)


def peoples_sides(truth: np.ndarray) -> list[np.ndarray]:
    """For each of people's cuts, which labels lie on one side of it."""
    border = np.zeros((truth.max() + 1,) * 2)
    for here, there in (truth[1:], truth[:-1]), (truth[:, 1:], truth[:, :-1]):
        meet = (here > 0) & (there > 0) & (here != there)
        np.add.at(border, (here[meet], there[meet]), 1)
    tree, sides = minimum_spanning_tree(-(border + border.T)).toarray(), []
    for part, neighbour in np.argwhere(tree):
        cut = tree.copy()
        cut[part, neighbour] = 0
        pieces = connected_components(cut)[1]
        sides.append(pieces == pieces[part])
    return sides


def fit(examples: list[Example]) -> np.ndarray:
    """Logistic regression, and then the leniency by the errors on the same shapes."""
    terms, target, importance = (
        np.concatenate([getattr(each, name) for each in examples]) for name in ("terms", "agreement", "importance")
    )
    importance /= importance.sum()
    penalty = PENALTY * importance @ (terms - importance @ terms) ** 2  # as if each term were standardised

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = terms @ weights
        value = importance @ (np.logaddexp(0, log_odds) - target * log_odds) + penalty @ weights**2 / 2
        return value, (importance * (expit(log_odds) - target)) @ terms + penalty * weights

    fitted = minimize(loss, np.zeros(terms.shape[1]), jac=True, tol=1e-8).x
    tried = [np.append(fitted[:-1], fitted[-1] + leniency).round(2) for leniency in LENIENCIES]
    totals = np.array([sum(_error(weights, each.truth) for each in examples) for weights in tried])
    return tried[np.argmax(totals <= AS_GOOD * totals.min())]


def _error(weights: np.ndarray, truth: np.ndarray) -> float:
    labels = decompose(truth > 0, salience=partial(limbs, weights=weights)).labels
    errors = compare_partitions(labels[::3, ::3], truth[::3, ::3])
    return errors.rand + errors.hamming
