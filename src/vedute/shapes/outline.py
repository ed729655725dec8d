"""One connected piece of a shape, redrawn smooth and at a standard size so that its pixels stop mattering."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from vedute.shapes.axis import MedialAxis, medial_axis
from vedute.shapes.boundary import trace

_DIAMETER = 480  # pixels across the redrawn piece
_LARGEST_ZOOM = 6
# As shares of the diameter:
REACH = 0.25  # the largest disc that probes the outside; gentler bends are not corners
_SMOOTHING = 0.014
_PINHOLE = 0.04  # holes with less area than a square of this side are filled
_PIXEL_SMOOTHING = 1.2  # in the given pixels; enough to level their staircase
_FACING = 2.0  # pixels
_SUBPIXEL_BITS = 6


@dataclass(frozen=True)
class Outline:
    """Closed curves sampled a pixel apart, the outer one first, with the shape on their right as seen on screen."""

    mask: NDArray[np.bool_]  # the redrawn piece, with room around it
    zoom: float  # redrawn = given * zoom + offset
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
    def bend(self) -> NDArray[np.float64]:
        """The turn from each sample to the next, in radians: positive where the shape is concave."""
        turn = self.heading - self.heading[self.advance(np.arange(len(self.points)), 1)]
        return (turn + np.pi) % (2 * np.pi) - np.pi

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

    def axis(self, *, inside: bool) -> tuple[MedialAxis, NDArray[np.intp]]:
        """The interior or exterior axis, and the two samples that each of its points touches, shape (points, 2)."""
        axis = medial_axis(self.mask if inside else ~self.mask, residue=1.0)
        touched, which = np.unique(axis.contacts, return_inverse=True)
        sides, way = axis.boundary.points, 1 if inside else -1
        # The direction of travel tells the two faces of a thin limb or slit apart.
        travel = way * np.gradient(sides, axis=0)[touched]
        samples = self._tree.query(np.hstack([sides[touched], _FACING * travel]))[1]
        return axis, samples[which.reshape(-1, 2)]

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(np.column_stack([self.points, _FACING * np.cos(self.heading), _FACING * np.sin(self.heading)]))

    def to_given(self, points: NDArray) -> NDArray[np.float64]:
        return (points - self.offset) / self.zoom


def redraw(piece: NDArray[np.bool_], corner: tuple[int, int]) -> Outline:
    """The outline of a mask whose top left pixel is at `corner`, x and y, in the given picture."""
    # Tracing the background keeps together pixels that only touch at a corner. Its first curve is the frame.
    boundary = trace(np.pad(~piece, 1, constant_values=True))
    curves = np.split(boundary.points + np.subtract(corner, 1), boundary.starts[1:-1])[1:]
    curves.sort(key=lambda curve: curve[:, 1].min())  # the outer one first
    diameter = 2 * cv2.minEnclosingCircle(curves[0].astype(np.float32))[1]
    zoom = min(_DIAMETER / diameter, _LARGEST_ZOOM)
    margin = REACH * diameter * zoom + 4
    offset = margin - curves[0].min(axis=0) * zoom
    width, height = np.ceil(curves[0].max(axis=0) * zoom + offset + margin).astype(int)
    pinhole = (max(_PINHOLE * diameter, 2) * zoom) ** 2
    holes = [curve for curve in curves[1:] if cv2.contourArea(curve.astype(np.float32)) * zoom**2 >= pinhole]
    smooth = [_smoothed(curve * zoom + offset, zoom, diameter) for curve in (curves[0], *holes)]
    canvas = np.zeros((height, width), np.uint8)
    fixed = [np.rint(curve * 2**_SUBPIXEL_BITS).astype(np.int32) for curve in smooth]
    cv2.fillPoly(canvas, fixed, 1, cv2.LINE_4, _SUBPIXEL_BITS)
    starts = np.cumsum([0, *map(len, smooth)])
    return Outline(canvas > 0, zoom, offset, diameter * zoom, np.concatenate(smooth), starts)


def _smoothed(sides: NDArray, zoom: float, diameter: float) -> NDArray[np.float64]:
    """A curve around the background, smoothed, sampled a pixel apart and reversed to run around the shape."""
    # Pixel sides crowd together on diagonals, so a light smoothing has to come before lengths are measured.
    light = gaussian_filter1d(sides[::-1], _PIXEL_SMOOTHING, axis=0, mode="wrap")
    rest = zoom * np.sqrt(max((_SMOOTHING * diameter) ** 2 - _PIXEL_SMOOTHING**2, 1))
    return _evenly(gaussian_filter1d(_evenly(light), rest, axis=0, mode="wrap"))


def _evenly(curve: NDArray) -> NDArray[np.float64]:
    closed = np.vstack([curve, curve[:1]])
    along = np.concatenate([[0], np.linalg.norm(np.diff(closed, axis=0), axis=1).cumsum()])
    samples = np.linspace(0, along[-1], max(round(along[-1]), 4), endpoint=False)
    return np.column_stack([np.interp(samples, along, axis) for axis in closed.T])
