"""Medial axis decomposition: cutting a shape into its parts (Papanelopoulos and Avrithis 2015)."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from vedute.errors import UsageError
from vedute.methods import choose
from vedute.shapes.corners import Corners, find_corners
from vedute.shapes.cuts import Cuts, distinct_cuts, measure_cuts, needed_cuts, raw_cuts
from vedute.shapes.discs import exterior_discs, interior_discs
from vedute.shapes.distance import distance_map
from vedute.shapes.outline import Outline, redraw
from vedute.shapes.parts import components, split
from vedute.shapes.salience import SALIENCES, Salience

_MIN_PIECE = 12  # pixels across; anything smaller is one part
_SPECK = 0.002  # of the largest piece's area: a smaller piece is dust, and takes the nearest part's label


@dataclass(frozen=True)
class Steps:
    """How one connected piece was cut. Points are x and y in the mask's pixels, and cuts are x0, y0, x1, y1.

    Attributes:
        outlines: Closed curves, each of shape (points, 2).
        exterior_axis: The medial axis outside the piece, shape (points, 2).
        corners: Concave arcs, each of shape (points, 2).
        interior_axis: The medial axis inside it, shape (points, 2).
        raw_cuts: Every candidate, shape (cuts, 4).
        distinct_cuts: One of each set of equivalent candidates that score over 0, shape (cuts, 4).
        cuts: Those that were made, shape (cuts, 4).

    Examples:
        >>> found = vedute.shapes.decompose(mask)
        >>> [piece] = found.steps
        >>> len(piece.raw_cuts) >= len(piece.cuts)
        True
    """

    outlines: list[NDArray[np.float64]]
    exterior_axis: NDArray[np.float64]
    corners: list[NDArray[np.float64]]
    interior_axis: NDArray[np.float64]
    raw_cuts: NDArray[np.float64]
    distinct_cuts: NDArray[np.float64]
    cuts: NDArray[np.float64]


@dataclass(frozen=True)
class Decomposition:
    """A shape cut into parts.

    Attributes:
        parts: How many.
        cuts: Shape (cuts, 4): x0, y0, x1, y1, with the centre of the top left pixel at (0, 0).
        labels: Shape (height, width): 0 off the shape, and 1 for the largest part.
        steps: How each piece that is large enough was cut.

    Examples:
        >>> found = vedute.shapes.decompose(mask)
        >>> int(found.labels.max()) == found.parts
        True
    """

    parts: int
    cuts: NDArray[np.float64]
    labels: NDArray[np.int32] = field(repr=False)
    steps: list[Steps] = field(repr=False)


def decompose(mask: NDArray[np.bool_], *, salience: str | Salience = "limbs", tolerance: float = 15.0) -> Decomposition:
    """Cut a shape into parts.

    Args:
        mask: Booleans of shape (height, width). `as_mask` and `fill_polygon` make one from other things.
        salience: What scores the cuts: a name in `SALIENCES`, or a function.
        tolerance: A corner is left alone once no interior angle at it is more than this many degrees beyond a straight
            one.

    Returns:
        The parts and the cuts.

    Examples:
        >>> vedute.shapes.decompose(mask).parts > 1
        True
    """
    mask = np.asarray(mask)
    if mask.ndim != 2 or mask.dtype != bool or not mask.size:
        raise UsageError(f"expected booleans of shape (height, width), not {mask.dtype} {mask.shape}; see as_mask")
    if not 0 <= tolerance <= 180:
        raise UsageError(f"tolerance must be from 0 to 180 degrees, not {tolerance}")
    if isinstance(salience, str):
        salience = choose("salience measure", salience, SALIENCES)
    pieces, stats = components(mask, connectivity=8)
    labels, count, steps = pieces.copy(), len(stats), []
    speck = stats[:, cv2.CC_STAT_AREA] < _SPECK * stats[:, cv2.CC_STAT_AREA].max()
    for piece in np.flatnonzero(~speck & (stats[:, 2:4].max(axis=1) >= _MIN_PIECE)):
        left, top, width, height, _ = stats[piece]
        box = np.s_[top : top + height, left : left + width]
        own = pieces[box] == piece
        outline = redraw(own, (left, top))
        cuts, taken = _choose_cuts(outline, salience, np.radians(tolerance))
        if len(cuts.ends):
            parts, made = split(outline, cuts.ends, stats[piece, :4])
            taken = replace(taken, cuts=taken.cuts[made])
            np.copyto(labels[box], count + parts, where=own)
            count += parts.max() + 1
        steps.append(taken)
    if speck[1:].any():
        labels = labels[tuple(distance_map(speck.take(pieces)).source)] * mask
    areas = np.bincount(labels[mask], minlength=1)
    number = np.zeros(len(areas), np.int32)
    number[1 + np.argsort(-areas[1:], kind="stable")] = np.arange(1, len(areas))
    lines = np.concatenate([np.empty((0, 4)), *(taken.cuts for taken in steps)])
    return Decomposition(int(np.count_nonzero(areas)), lines, number.take(labels), steps)


def _choose_cuts(outline: Outline, salience: Salience, tolerance: float) -> tuple[Cuts, Steps]:
    exterior, interior = exterior_discs(outline), interior_discs(outline)
    corners = find_corners(outline, exterior)
    raw = raw_cuts(outline, corners, interior)
    scores = np.asarray(salience(measure_cuts(outline, corners, raw, interior)), float)
    if scores.shape != (len(raw.ends),):
        raise UsageError(f"the salience measure gave scores of shape {scores.shape} for {len(raw.ends)} cuts")
    distinct, scores = distinct_cuts(outline, corners, raw, scores)
    needed = needed_cuts(outline, corners, distinct, scores, tolerance)
    points = outline.to_given(outline.points)
    return needed, Steps(
        outlines=np.split(points, outline.starts[1:-1]),
        exterior_axis=outline.to_given(exterior.centres),
        corners=[points[arc] for arc in _arcs(outline, corners)],
        interior_axis=outline.to_given(interior.centres),
        raw_cuts=points[raw.ends].reshape(-1, 4),
        distinct_cuts=points[distinct.ends].reshape(-1, 4),
        cuts=points[needed.ends].reshape(-1, 4),
    )


def _arcs(outline: Outline, corners: Corners) -> list[NDArray[np.intp]]:
    return [
        outline.advance(first, np.arange(int(length) + 1))
        for first, length in zip(corners.first, corners.length, strict=True)
    ]
