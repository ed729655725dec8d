"""The largest discs inside and outside a smooth outline. Their centres are its medial axes, free of any grid."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.shapes.outline import Outline
from vedute.simd.compiler import kernel, step
from vedute.simd.lanes import load, maximum, minimum, square_root, store

# As shares of the diameter:
REACH = 0.25  # the largest disc that probes the outside; gentler bends are not corners
_RESIDUE = 0.002  # the way along the outline between a disc's contacts must be this much longer than their chord
_MAX_DISCS = 12_000  # only an outline like a maze or a fine comb has more samples
_LANES = 16


class Discs(NamedTuple):
    centres: NDArray[np.float64]  # (discs, 2)
    radii: NDArray[np.float64]
    contacts: NDArray[np.intp]  # (discs, 2): the samples that each touches


def interior_discs(outline: Outline) -> Discs:
    return _largest(outline, outline.inwards, outline.diameter, stride=1)


def exterior_discs(outline: Outline) -> Discs:
    """They only mark corners, so every third sample is enough."""
    return _largest(outline, -outline.inwards, REACH * outline.diameter, stride=3)


def _largest(outline: Outline, normals: NDArray, limit: float, stride: int) -> Discs:
    """Grow a disc from each sample along its normal until it touches another, unless its radius passes `limit`."""
    stride *= 1 + len(normals) // _MAX_DISCS
    points, normals = np.ascontiguousarray(outline.points[::stride]), np.ascontiguousarray(normals[::stride])
    # Runs of samples are passed over whole when the circle around them misses the disc.
    run = max(int(np.sqrt(len(points)) / 2), 1)
    starts = np.arange(0, len(points), run)
    low, high = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
    circles = np.column_stack([(low + high) / 2, np.linalg.norm(high - low, axis=1) / 2])
    radii, other = np.empty(len(points)), np.empty(len(points), np.intp)
    _shrink(points, normals, circles, run, float(limit), radii, other)
    centres = points + radii[:, None] * normals
    # Smoothing can push the two faces of a hair or a slit through each other, and a disc then meets one from behind.
    found = np.flatnonzero((other >= 0) & (np.einsum("ij,ij->i", centres - points[other], normals[other]) > 0))
    a, b = stride * found, stride * other[found]
    kept = outline.apart(a, b) - outline.chord(a, b) > _RESIDUE * outline.diameter
    return Discs(centres[found[kept]], radii[found[kept]], np.column_stack([a[kept], b[kept]]))


@step
def _exclude(points: NDArray, normals: NDArray, at: int, other: int, radius: float, contact: int) -> tuple[float, int]:
    """A disc's radius and second contact once it leaves out another sample."""
    x, y = points[other, 0] - points[at, 0], points[other, 1] - points[at, 1]
    ahead = 2 * (x * normals[at, 0] + y * normals[at, 1])
    if x * x + y * y < radius * ahead:
        return (x * x + y * y) / ahead, other
    return radius, contact


@kernel
def _shrink(
    points: NDArray, normals: NDArray, circles: NDArray, run: int, limit: float, radii: NDArray, contacts: NDArray
) -> None:
    contact = -1
    for at in range(len(points)):
        radius, contact = _exclude(points, normals, at, max(contact, 0), limit, -1)  # the last contact is a good guess
        for circle in range(len(circles)):
            x = points[at, 0] + radius * normals[at, 0] - circles[circle, 0]
            y = points[at, 1] + radius * normals[at, 1] - circles[circle, 1]
            if x * x + y * y < (radius + circles[circle, 2]) ** 2:
                for other in range(circle * run, min((circle + 1) * run, len(points))):
                    radius, contact = _exclude(points, normals, at, other, radius, contact)
        radii[at], contacts[at] = radius, contact


def largest_near(discs: Discs, points: NDArray, reach: NDArray) -> NDArray[np.float32]:
    """The radius of the largest disc that fits with its centre within `reach` of each of the (points, 2) points."""
    asked = np.zeros((4, len(points) + _LANES), np.float32)
    asked[:2, : len(points)], asked[2, : len(points)] = points.T, reach
    # Neighbouring discs are nearly the same, so a share of them stands for all.
    every = 2 + len(discs.radii) // 4000
    _nearby(np.column_stack([discs.centres, discs.radii])[::every].astype(np.float32), *asked)
    return asked[3, : len(points)]


@kernel
def _nearby(discs: NDArray, xs: NDArray, ys: NDArray, reaches: NDArray, radii: NDArray) -> None:
    for at in range(0, len(xs) - _LANES, _LANES):
        x, y, reach = load(xs, at, _LANES), load(ys, at, _LANES), load(reaches, at, _LANES)
        best = load(radii, at, _LANES)
        for disc in range(len(discs)):
            across, down = x - discs[disc, 0], y - discs[disc, 1]
            spare = reach - square_root(across * across + down * down)
            # A disc that is moved towards the point still fits if it shrinks by as much.
            best = maximum(best, discs[disc, 2] + minimum(spare, 0))
        store(radii, at, best)
