"""Concave corners and their extent, read off the exterior medial axis."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vedute.shapes.discs import REACH, Discs
from vedute.shapes.outline import Outline

_ROUND_HOLE = 0.85  # a disc that touches this share of a hole's rim fills it, and has found no corner


@dataclass(frozen=True)
class Corners:
    """Arcs of an outline. Every array has shape (corners,)."""

    first: NDArray[np.intp]  # samples
    last: NDArray[np.intp]
    apex: NDArray[np.intp]
    length: NDArray[np.float64]
    turn: NDArray[np.float64]  # radians by which the interior angle exceeds a straight one
    depth: NDArray[np.float64]  # how far below the mouth of the deepest bay that it is the bottom of


def find_corners(outline: Outline, discs: Discs) -> Corners:
    """Each free end of the axis marks a corner, given its discs.

    The arcs between contacts nest as the axis branches, so a free end is an arc that holds no other, and its branch
    is the arcs that hold no other free end.
    """
    first, length = _pockets(outline, discs)
    last = outline.advance(first, length)
    branches = []
    unclaimed, free_ends = np.ones(len(first), bool), np.zeros(len(first), int)
    while unclaimed.any():
        end = unclaimed.argmax()
        holds = outline.between(first, outline.advance(first[end], length[end] // 2)) <= length
        branches.append(np.flatnonzero(holds))
        free_ends += holds
        unclaimed &= ~holds
    turned = np.concatenate([[0], outline.bend.cumsum()])
    whole_turn = np.diff(turned[outline.starts])[outline.curve[first]]
    turn = turned[last] - turned[first] + (last < first) * whole_turn
    # A corner extends along its branch for as long as the outline keeps bending faster than the largest disc.
    gain = turn - length / (REACH * outline.diameter)
    alone = [branch[(free_ends[branch] == 1) | (branch == branch[0])] for branch in branches]
    best = np.array([branch[gain[branch].argmax()] for branch in alone], np.intp)
    bent = np.flatnonzero(gain[best] > 0)
    best = best[bent]
    apex = np.array([_apex(outline, first[arc], length[arc]) for arc in best], np.intp)
    depth = _depths(outline.points[first], outline.points[last], outline.points[apex], [branches[at] for at in bent])
    return Corners(first[best], last[best], apex, length[best].astype(float), turn[best], depth)


def _depths(starts: NDArray, ends: NDArray, apexes: NDArray, branches: list[NDArray]) -> NDArray[np.float64]:
    """How far each apex lies below the chords on its branch, counting only those that it is the furthest below."""
    inwards = (ends - starts)[:, ::-1] * (-1, 1)
    inwards /= np.maximum(np.linalg.norm(inwards, axis=1, keepdims=True), 1e-9)
    below = [((apex - starts[arcs]) * inwards[arcs]).sum(axis=1) for apex, arcs in zip(apexes, branches, strict=True)]
    deepest = np.zeros(len(starts))
    for arcs, own in zip(branches, below, strict=True):
        deepest[arcs] = np.maximum(deepest[arcs], own)
    return np.array([own[own >= deepest[arcs]].max(initial=0) for arcs, own in zip(branches, below, strict=True)])


def _pockets(outline: Outline, discs: Discs) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first sample and the length of each arc that an exterior disc closes off, shortest first."""
    a, b = discs.contacts.T
    forward, backward = outline.between(a, b), outline.between(b, a)
    length = np.minimum(forward, backward)
    kept = np.flatnonzero(np.isfinite(length) & (2 * np.pi * discs.radii < _ROUND_HOLE * outline.perimeter[a]))
    kept = kept[np.argsort(length[kept], kind="stable")]
    return np.where(forward <= backward, a, b)[kept].astype(np.intp), length[kept].astype(np.intp)


def _apex(outline: Outline, first: int, length: int) -> int:
    steps = np.arange(length)
    sharpness = np.maximum(outline.bend[outline.advance(first, steps)], 0) ** 2
    return int(outline.advance(first, round(np.average(steps, weights=sharpness))))
