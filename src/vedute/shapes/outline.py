"""One connected piece of a shape, as smooth curves of a standard size, so that its pixels stop mattering."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from vedute.shapes.axis import trace

_DIAMETER = 960  # samples across the piece; with half as many, where they happen to fall sways the choice of cuts
_MAX_ZOOM = 12
# As shares of the diameter:
_SMOOTHING = 0.02
_PINHOLE = 0.04  # a round hole of this width is filled, and so is a scratch of half of it
_PIXEL_SMOOTHING = 1.2  # in the given pixels; enough to level their staircase
_POSES = [np.diag([x, y])[rows] for x in (1.0, -1.0) for y in (1.0, -1.0) for rows in ([0, 1], [1, 0])]


@dataclass(frozen=True)
class Outline:
    """Closed curves sampled a unit apart, the outer one first, with the shape on their right as seen on screen."""

    pose: NDArray[np.float64]  # (2, 2), a zoom with any quarter turn or mirror: redrawn = pose @ given + offset
    offset: NDArray[np.float64]
    diameter: float
    points: NDArray[np.float64]  # (samples, 2): x and y
    starts: NDArray[np.intp]  # (curves + 1,)

    @cached_property
    def curve(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @cached_property
    def perimeter(self) -> NDArray[np.intp]:
        """The length of each sample's curve."""
        return np.diff(self.starts)[self.curve]

    @cached_property
    def heading(self) -> NDArray[np.float64]:
        """The direction of travel at each sample, in radians."""
        samples = np.arange(len(self.points))
        x, y = (self.points[self.advance(samples, 1)] - self.points[self.advance(samples, -1)]).T
        return np.arctan2(y, x)

    @cached_property
    def inwards(self) -> NDArray[np.float64]:
        """The unit normal at each sample, shape (samples, 2)."""
        return np.column_stack([-np.sin(self.heading), np.cos(self.heading)])

    @cached_property
    def bend(self) -> NDArray[np.float64]:
        """The turn from each sample to the next, in radians: positive where the shape is concave."""
        turn = self.heading - self.heading[self.advance(np.arange(len(self.points)), 1)]
        return (turn + np.pi) % (2 * np.pi) - np.pi

    @cached_property
    def swept(self) -> NDArray[np.float64]:
        """The shoelace formula's sum up to each sample, shape (samples + 1,). A hole takes its area away."""
        x, y = self.points.T
        following = self.advance(np.arange(len(x)), 1)
        return np.concatenate([[0], (x * y[following] - y * x[following]).cumsum() / 2])

    def advance(self, samples: NDArray | int, steps: NDArray | int) -> NDArray[np.intp]:
        first = self.starts[self.curve[samples]]
        return first + (samples - first + steps) % self.perimeter[samples]

    def between(self, start: NDArray | int, end: NDArray | int) -> NDArray[np.float64]:
        """The length going forward from one sample to another; infinite if they are on different curves."""
        return np.where(self.curve[start] == self.curve[end], (end - start) % self.perimeter[start], np.inf)

    def apart(self, first: NDArray, second: NDArray) -> NDArray[np.float64]:
        """The shorter way along the outline between two samples."""
        return np.minimum(self.between(first, second), self.between(second, first))

    def chord(self, start: NDArray, end: NDArray) -> NDArray[np.float64]:
        return np.linalg.norm(self.points[start] - self.points[end], axis=-1)

    def to_given(self, points: NDArray) -> NDArray[np.float64]:
        return (points - self.offset) @ np.linalg.inv(self.pose).T


def redraw(piece: NDArray[np.bool_], corner: tuple[int, int]) -> Outline:
    """The outline of a mask whose top left pixel is at `corner`, x and y, in the given picture.

    Its points are the same, bit for bit, after any quarter turn or mirror of the mask.
    """
    # Tracing the background keeps together pixels that only touch at a corner. Its first curve is the frame.
    boundary = trace(np.pad(~piece, 1, constant_values=True))
    curves = np.split(boundary.points + np.subtract(corner, 1), boundary.starts[1:-1])[1:]
    curves.sort(key=lambda curve: curve[:, 1].min())  # the outer one first
    pose = _standard_pose(curves[:1])
    diameter = 2 * cv2.minEnclosingCircle(_posed(curves[:1], pose)[0][0].astype(np.float32))[1]
    zoom = min(_DIAMETER / diameter, _MAX_ZOOM)
    if holes := [curve for curve in curves[1:] if _width(curve) >= max(_PINHOLE * diameter, 2)]:
        pose = _standard_pose([curves[0], *holes])  # the outer curve may be symmetric where they are not
    curves, origin = _posed([curves[0], *holes], pose)
    smooth = [_smoothed(curve * zoom, zoom, diameter) for curve in curves]
    starts = np.cumsum([0, *map(len, smooth)])
    return Outline(zoom * pose, -zoom * origin, diameter * zoom, np.concatenate(smooth), starts)


def _standard_pose(curves: list[NDArray]) -> NDArray[np.float64]:
    """The quarter turn or mirror that gives the same curves whichever way they came."""
    sides = np.concatenate(curves)
    return min(_POSES, key=lambda pose: np.sort(_places(*(pose @ sides.T))).tobytes())


def _posed(curves: list[NDArray], pose: NDArray) -> tuple[list[NDArray], NDArray]:
    """Curves around the background in a pose, made to run around the shape, and the origin that they are moved from.

    They are put in order and begin at their tops, because where samples fall depends on where a curve begins.
    """
    curves = [(curve @ pose.T)[:: -round(np.linalg.det(pose))] for curve in curves]
    origin = curves[0].min(axis=0)
    curves = [np.roll(curve, -_places(*curve.T).argmin(), axis=0) - origin for curve in curves]
    return sorted(curves, key=lambda curve: (curve[0, 1], curve[0, 0])), origin


def _places(x: NDArray, y: NDArray) -> NDArray[np.int64]:
    """A whole number for the middle of each pixel side, rising in reading order, wherever the set of them lies."""
    return (2 * (y - y.min())).astype(np.int64) << 32 | (2 * (x - x.min())).astype(np.int64)


def _width(curve: NDArray) -> float:
    """Four times the area over the perimeter: the width of a disc or a square, and twice that of a long strip."""
    points = curve.astype(np.float32)
    return 4 * cv2.contourArea(points) / cv2.arcLength(points, closed=True)


def _smoothed(sides: NDArray, zoom: float, diameter: float) -> NDArray[np.float64]:
    """A curve of pixel sides, smoothed and sampled a unit apart."""
    # Pixel sides crowd together on diagonals, so a light smoothing has to come before lengths are measured.
    curve = gaussian_filter1d(sides, _PIXEL_SMOOTHING, axis=0, mode="wrap")
    rest = zoom * np.sqrt(max((_SMOOTHING * diameter) ** 2 - _PIXEL_SMOOTHING**2, 1))
    # So do fine jags, which a smaller picture of the shape lacks. Variances add up.
    for share in (0.2, 0.8):
        curve = gaussian_filter1d(_evenly(curve), rest * np.sqrt(share), axis=0, mode="wrap")
    return _evenly(curve)


def _evenly(curve: NDArray) -> NDArray[np.float64]:
    closed = np.vstack([curve, curve[:1]])
    along = np.concatenate([[0], np.linalg.norm(np.diff(closed, axis=0), axis=1).cumsum()])
    samples = np.linspace(0, along[-1], max(round(along[-1]), 4), endpoint=False)
    return np.column_stack([np.interp(samples, along, axis) for axis in closed.T])
