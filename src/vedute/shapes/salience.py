"""What is known of a candidate cut, and the rules that score it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

# `python -m benchmarks.shapes.parts` fits these to the 2D Shape Structure dataset (Carlier et al. 2016).
LIMB_WEIGHTS = (-1.29, 1.47, 4.87, -6.83, 1.03, -0.1)


@dataclass(frozen=True)
class CutMeasures:
    """What is known of the candidate cuts of one piece. Every array has shape (cuts,).

    Attributes:
        length: Its length, as a share of the piece's diameter.
        protrusion: Length over the shorter way along the outline between its ends; low for a limb.
        width: Length over the diameter of the piece's largest disc; near 1 through the body.
        expansion: The diameter of the largest disc within its length of it, over its length.
        extension: Its corners' mean length over its own; high on a long bend.
        turn: Radians, summed over its corners.
        depth: The depth of the bay at its shallower corner, as a share of the diameter.
        double: Whether both of its ends are on corners.
        area: The share of the piece's area on its smaller side.
        notch: Radians that the outline bends inwards at its more concave end, seen from about its length away.
        pinch: The same at its other end; negative where that is convex.

    Examples:
        >>> found = vedute.shapes.decompose(mask, salience=lambda cuts: cuts.double / cuts.length)
    """

    length: NDArray[np.float64]
    protrusion: NDArray[np.float64]
    width: NDArray[np.float64]
    expansion: NDArray[np.float64]
    extension: NDArray[np.float64]
    turn: NDArray[np.float64]
    depth: NDArray[np.float64]
    double: NDArray[np.bool_]
    area: NDArray[np.float64]
    notch: NDArray[np.float64]
    pinch: NDArray[np.float64]


class Salience(Protocol):
    """A function from `CutMeasures` to a score for each cut.

    Examples:
        >>> def necks(cuts):
        ...     return (cuts.protrusion < 0.2) / cuts.length
        >>> found = vedute.shapes.decompose(mask, salience=necks)
    """

    def __call__(self, cuts: CutMeasures, /) -> NDArray[np.floating]:
        """A score for each cut. Higher ones are tried first, and those of 0 or less are never made."""


def short_cut(cuts: CutMeasures) -> NDArray[np.floating]:
    """The short-cut rule: of the cuts that part something that sticks out, the shortest first."""
    return (cuts.protrusion < 0.75) / cuts.length


def limb_terms(cuts: CutMeasures) -> NDArray[np.float64]:
    """What the log odds of a cut are a weighted sum of, shape (cuts, terms).

    Each changes smoothly with the outline, so that redrawing a shape seldom changes the choice. The small sums keep
    the thinnest cuts, whose lengths are the least sure, from swinging it.
    """
    widening = (cuts.expansion * cuts.length + 0.03) / (cuts.length + 0.03)
    logs = np.log([cuts.length + 0.01, cuts.area + 1e-4, widening])
    return np.column_stack([*logs, cuts.area, np.tanh(cuts.pinch / 1.2), np.ones_like(cuts.length)])


def limbs(cuts: CutMeasures, weights: ArrayLike = LIMB_WEIGHTS) -> NDArray[np.floating]:
    """The cuts that people are likely to make: short ones, where a part well under half the shape meets a wider one.

    The short-cut rule alone slices a body between any two dents, which people do not.
    """
    log_odds = limb_terms(cuts) @ np.asarray(weights)
    # The labelled shapes have no comb. A long tooth is a part however small, if it is thick enough to be drawn.
    is_tooth = (cuts.protrusion < 0.06) & (cuts.area < 0.02) & (cuts.pinch > 0) & (cuts.length > 0.007)
    is_limb = (log_odds > 0) | is_tooth
    if is_limb.any():
        return expit(log_odds) * is_limb
    # The arms of an L are alike, so neither is a limb, and only the sharp corner makes the case.
    return ((cuts.protrusion < 0.27) & (cuts.turn > 1.3 * (1 + cuts.double)) & (cuts.extension < 0.8)) * expit(log_odds)


SALIENCES: dict[str, Salience] = {"limbs": limbs, "short-cut": short_cut}
