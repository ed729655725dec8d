"""Which cuts are tried first, and which never."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class CutMeasures:
    """What is known of the candidate cuts of one piece. Every array has shape (cuts,)."""

    length: NDArray[np.float64]  # as a share of the piece's diameter
    protrusion: NDArray[np.float64]  # length over the shorter way along the outline between its ends; low for a limb
    width: NDArray[np.float64]  # length over the diameter of the piece's largest disc; near 1 through the body
    expansion: NDArray[np.float64]  # the diameter of the largest disc within its length of it, over its length
    extension: NDArray[np.float64]  # its corners' mean length over its own; high on a long bend
    turn: NDArray[np.float64]  # radians, summed over its corners
    depth: NDArray[np.float64]  # that of the bay at its shallower corner, as a share of the diameter
    double: NDArray[np.bool_]  # whether both of its ends are on corners


class Salience(Protocol):
    def __call__(self, cuts: CutMeasures, /) -> NDArray[np.floating]:
        """A score for each cut. Higher ones are tried first, and those of 0 or less are never made."""


def short_cut(cuts: CutMeasures) -> NDArray[np.floating]:
    """The talk's rule: of the cuts that part something that sticks out, the shortest first."""
    return (cuts.protrusion < 0.75) / cuts.length


def limbs(cuts: CutMeasures) -> NDArray[np.floating]:
    """Cuts where the shape widens, is pinched or turns a sharp corner: double before single, and short before long.

    The short-cut rule alone slices a body between any two dents, which people do not.
    """
    reach = cuts.length / cuts.protrusion - cuts.length  # about twice how far the part sticks out
    widens = (cuts.protrusion < 0.5) & np.where(
        cuts.double, (cuts.expansion > 1.3) & (reach > 0.05), (cuts.expansion > 1.45) & (reach > 0.2)
    )
    between_bays = cuts.double & (cuts.depth > 0.03) & (cuts.protrusion < 0.75)
    # The arms of an L or a T are as thick as what they join, so their corners must make the case.
    arm = (cuts.protrusion < 0.27) & (reach > 0.45) & (cuts.turn > 1.3 * (1 + cuts.double)) & (cuts.extension < 0.8)
    kept = ((cuts.width < 0.7) & (widens | between_bays)) | ((cuts.width > 0.5) & arm)
    return kept * (1 + cuts.double) / cuts.length


SALIENCES: dict[str, Salience] = {"limbs": limbs, "short-cut": short_cut}
