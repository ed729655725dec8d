"""Cuts across a shape: raw ones from the interior axis, their measures, the best of each equivalent set, the choice."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vedute.shapes.corners import Corners
from vedute.shapes.discs import Discs, largest_near
from vedute.shapes.outline import Outline
from vedute.shapes.salience import CutMeasures

# As shares of the diameter:
_SLACK = 0.02  # a cut that ends this near a corner's arc ends on it
_SPAN = 0.04  # with a cut's length, how far along the outline its ends' concavity is measured
_APART = 0.05  # cuts whose ends are this near, in sum, are equivalent however small their parts are
_OWN_SHARE = 0.3  # of its side, what a cut must take off beyond the parts that other cuts take from there
_PULL = 0.5  # how much length a cut may add for each unit that its ends come nearer to their corners' apexes
_MIN_ANGLE = np.radians(9)  # between two cuts from one corner
_TIE = 0.85  # the ratio of two scores that count as equal


@dataclass(frozen=True)
class Cuts:
    """Chords of the interior axis's discs, which keeps them inside the shape and from crossing."""

    ends: NDArray[np.intp]  # (cuts, 2): samples of the outline
    corners: NDArray[np.intp]  # (cuts, 2): the corner at each end, or -1

    def __getitem__(self, chosen: NDArray) -> "Cuts":
        return Cuts(self.ends[chosen], self.corners[chosen])


def raw_cuts(outline: Outline, corners: Corners, discs: Discs) -> Cuts:
    """The pairs of samples that the interior discs touch, if one or both are on a corner."""
    owner = np.full(len(outline.points), -1)
    for slack in np.rint(np.array([1, 0.5, 0]) * _SLACK * outline.diameter).astype(int):  # the nearer corner wins
        for corner, (first, length) in enumerate(zip(corners.first, corners.length, strict=True)):
            owner[outline.advance(first, np.arange(-slack, int(length) + slack + 1))] = corner
    return Cuts(discs.contacts, owner[discs.contacts])[np.not_equal(*owner[discs.contacts].T)]


def measure_cuts(outline: Outline, corners: Corners, cuts: Cuts, discs: Discs) -> CutMeasures:
    """`discs` are the interior ones."""
    a, b = cuts.ends.T
    length, around, on_corner = outline.chord(a, b), _around(outline, cuts), cuts.corners >= 0
    double = on_corner[:, 0] & on_corner[:, 1]
    nearby = largest_near(discs, (outline.points[a] + outline.points[b]) / 2, length)
    span = np.ceil(np.minimum(_SPAN * outline.diameter + length, around / 2)).astype(np.intp)
    concavity = _concavity(outline, a, b, span), _concavity(outline, b, a, span)
    return CutMeasures(
        length=length / outline.diameter,
        protrusion=length / around,
        width=length / (2 * discs.radii.max(initial=0)),
        expansion=np.maximum(2 * nearby / length, 1),
        extension=(corners.length[cuts.corners] * on_corner).sum(axis=1) / np.where(double, 2, 1) / length,
        turn=(corners.turn[cuts.corners] * on_corner).sum(axis=1),
        depth=np.where(on_corner, corners.depth[cuts.corners], np.inf).min(axis=1) / outline.diameter,
        double=double,
        area=np.clip(_smaller_sides(outline, cuts)[2] / max(outline.swept[-1], 1), 0, 0.5),
        notch=np.maximum(*concavity),
        pinch=np.minimum(*concavity),
    )


def _around(outline: Outline, cuts: Cuts) -> NDArray[np.float64]:
    """The length of outline that each cut closes off. One to a hole can close off about half of the hole's rim."""
    return np.minimum(outline.apart(*cuts.ends.T), np.minimum(*outline.perimeter[cuts.ends].T) / 2)


def _concavity(outline: Outline, end: NDArray, other: NDArray, span: NDArray) -> NDArray[np.float64]:
    """Radians over a straight angle, at a cut's end, between the samples `span` before and after it."""
    points = outline.points @ np.array([1, 1j])
    cut, ahead, behind = (
        points[to] - points[end] for to in (other, outline.advance(end, span), outline.advance(end, -span))
    )
    # Each side is measured from the cut's perpendicular, so that a slit does not wrap around.
    return np.angle(cut * np.conj(1j * ahead)) + np.angle(behind * np.conj(1j * cut))


def _smaller_sides(outline: Outline, cuts: Cuts) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    """The first and the last sample around what each cut takes off, and its area."""
    x, y = outline.points.T
    a, b = np.minimum(*cuts.ends.T), np.maximum(*cuts.ends.T)
    side = outline.swept[b] - outline.swept[a] + (x[b] * y[a] - y[b] * x[a]) / 2
    side, rest = np.abs(side), np.abs(np.diff(outline.swept[outline.starts])[outline.curve[a]] - side)
    # A cut to a hole takes nothing off alone. With another, it would take a strip along the rim, as of a handle.
    length = outline.chord(a, b)
    strip = length * np.maximum(_around(outline, cuts) - length, 0)
    area = np.where(outline.curve[a] == outline.curve[b], np.minimum(side, rest), strip)
    first, last = np.where(side < rest, [a, b], [b, a])
    return first, last, area


def distinct_cuts(outline: Outline, corners: Corners, raw: Cuts, scores: NDArray) -> tuple[Cuts, NDArray]:
    """One cut for each set that takes off nearly the same part, and the set's highest score. The best comes first.

    Only cuts that score over 0 count. Of those between the best one's corners, a short one near the apexes is taken.
    """
    left = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]
    length, around = outline.chord(*raw.ends.T), _around(outline, raw)
    astray = np.where(raw.corners >= 0, outline.apart(corners.apex[raw.corners], raw.ends), 0).sum(axis=1)
    cost, between, chosen = length + _PULL * astray, np.sort(raw.corners), []
    while len(left):
        best, ends = left[0], raw.ends[left]
        apart = np.minimum(*(outline.apart(ends, raw.ends[best, ::way]).sum(axis=1) for way in (1, -1)))
        near = np.minimum(length[left], length[best]) + np.minimum(around[left], around[best]) / 2
        same = apart <= near + _APART * outline.diameter
        places = left[same & (between[left] == between[best]).all(axis=1)]
        chosen.append((best, places[cost[places].argmin()]))
        left = left[~same]
    peaks, placed = np.array(chosen, np.intp).reshape(-1, 2).T
    enough = _take_enough(outline, raw[placed])
    return raw[placed[enough]], scores[peaks[enough]]


def _take_enough(outline: Outline, cuts: Cuts) -> NDArray[np.bool_]:
    """Which cuts make a part of their own. One across the roots of two legs that also come off makes only a sliver."""
    first, last, area = _smaller_sides(outline, cuts)
    arc = outline.between(first, last)
    least = np.minimum(_OWN_SHARE * area, outline.chord(first, last) ** 2)
    closing = np.flatnonzero(np.isfinite(arc))
    middle = outline.advance(first, np.nan_to_num(arc / 2, posinf=0).astype(np.intp))
    own, enough = np.zeros(len(area)), np.ones(len(area), bool)
    for cut in closing[np.argsort(area[closing], kind="stable")]:
        left = area[cut] - own[outline.between(first[cut], middle) < arc[cut]].sum()
        enough[cut] = left > least[cut]
        own[cut] = left * enough[cut]
    return enough


def needed_cuts(outline: Outline, corners: Corners, cuts: Cuts, scores: NDArray, tolerance: float) -> Cuts:
    """Local convexity: make each cut in turn if it splits an angle over `tolerance` radians beyond a straight one.

    The cuts come best first.
    """
    x, y = (outline.points[cuts.ends[:, ::-1]] - outline.points[cuts.ends]).transpose(2, 0, 1)
    opening = np.pi + corners.turn
    # Angles run through the inside, from the way that the outline leaves a corner to the way that it came.
    middle = outline.heading[corners.last] + opening / 2
    angles = (np.arctan2(y, x) - middle[cuts.corners] + np.pi) % (2 * np.pi) - np.pi + opening[cuts.corners] / 2
    widest = [[0.0, angle] for angle in opening]  # only one angle at a corner can be over a straight one
    latest = np.full(len(opening) + 1, np.inf)  # the score of each corner's latest cut; the extra is for no corner
    made: list[int] = []
    for cut in range(len(scores)):
        ends = [(widest[at], angle) for at, angle in zip(cuts.corners[cut], angles[cut], strict=True) if at >= 0]
        helps = any(
            high - low > np.pi + tolerance and low + _MIN_ANGLE < angle < high - _MIN_ANGLE
            for (low, high), angle in ends
        )
        # A cut that equals those at both its ends, as around the middle of a cross, is not left out by chance.
        ties = cuts.corners[cut].min() >= 0 and latest[cuts.corners[cut]].max() * _TIE < scores[cut]
        if helps or ties:
            made.append(cut)
            latest[cuts.corners[cut]] = scores[cut]
            for span, angle in ends:
                if span[0] < angle < span[1]:
                    span[int(angle - span[0] > span[1] - angle)] = angle
    return cuts[np.array(made, np.intp)]
