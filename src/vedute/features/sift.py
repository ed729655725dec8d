"""SIFT's keypoint detector and the whole extractor (Lowe 2004; Yang 2011, ch. 3).

Keypoints are the extrema of the difference of Gaussians (DoG), in position and scale. `pyramid` builds the octaves, and
`descriptor` assigns orientations and descriptors.
"""

import numpy as np
from numpy.typing import NDArray

from vedute.features.descriptor import describe, orient
from vedute.features.local import LocalFeatures
from vedute.features.pyramid import BASE_BLUR, STEPS, WHITE, Pyramid, build_pyramid
from vedute.simd.compiler import kernel, step
from vedute.simd.filters import SPAN
from vedute.simd.lanes import Vector, bits, load, lowest_bit, maximum, store

_SPAN = 32
_KEPT = 6  # rows for each level, in `_take_row`
_BORDER = 5
_EDGE_RATIO = 10.0  # Lowe's r, between the principal curvatures; above it a keypoint slides along an edge
_PIXELS_PER_KEYPOINT = 16  # sizes the output; not even noise has as many keypoints

_CONTRAST_THRESHOLD = 0.003  # low, so that a dim photo has enough; a clear one keeps its strongest anyway


def detect_keypoints(pyramid: Pyramid, *, contrast: float) -> NDArray[np.float32]:
    """Shape (keypoints, 4): x, y and scale in the picture's pixels, and the DoG response as a share of white.

    A dark blob's response is positive, and a bright one's negative.
    """
    if not len(pyramid.octaves):
        return np.empty((0, 4), np.float32)
    keypoints = np.empty((len(pyramid.pixels) // (6 * _PIXELS_PER_KEYPOINT), 4), np.float32)
    return keypoints[: _detect(*pyramid, contrast * WHITE, keypoints)]


@step
def _magnitude(pixels: NDArray[np.int16], at: int, plane: int) -> Vector:
    dog = load(pixels, at + plane, SPAN) - load(pixels, at, SPAN)
    return maximum(dog, 0 - dog)


@step
def _take_row(pixels: NDArray[np.int16], row: int, y: int, width: int, plane: int, recent: NDArray[np.int16]) -> None:
    """Bring `recent` up to row y. For each level it has rows of the DoG's magnitude: itself in the last two rows; its
    greatest over three levels in the last three; and the greatest of those three."""
    length = recent.shape[2]
    own, newest, old, older = y % 2, 2 + y % 3, 2 + (y + 1) % 3, 2 + (y + 2) % 3
    for x in range(0, width, SPAN):
        below, here = _magnitude(pixels, row + x, plane), _magnitude(pixels, row + plane + x, plane)
        for level in range(STEPS):
            above, at = _magnitude(pixels, row + (level + 2) * plane + x, plane), level * _KEPT * length + _SPAN + x
            greatest = maximum(maximum(below, above), here)
            before = maximum(load(recent, at + old * length, SPAN), load(recent, at + older * length, SPAN))
            store(recent, at + own * length, here)
            store(recent, at + newest * length, greatest)
            store(recent, at + (_KEPT - 1) * length, maximum(before, greatest))
            below, here = here, above


@step
def _extrema(recent: NDArray[np.int16], level: int, y: int, left: int, threshold: int) -> int:
    """A bit for each of `_SPAN` pixels that has the greatest magnitude among its 26 neighbours.

    The DoG is smooth, so that is as good as testing for maxima and minima apart.
    """
    start = level * _KEPT * recent.shape[2] + _SPAN + left
    at = start + (_KEPT - 1) * recent.shape[2]
    beside = maximum(load(recent, at - 1, _SPAN), load(recent, at + 1, _SPAN))
    greatest = maximum(maximum(load(recent, at, _SPAN), threshold), beside)
    return bits(load(recent, start + y % 2 * recent.shape[2], _SPAN) >= greatest)


@step
def _refine(pixels: NDArray[np.int16], at: int, stride: int, plane: int) -> tuple[float, float, float, float]:
    """Subpixel refinement: the offset in x, y and level of the quadratic's peak, and its height, or 0 on an edge."""

    def value(offset: int) -> float:
        return float(pixels[np.uint64(at + offset + plane)] - pixels[np.uint64(at + offset)])

    def gradient(a: int) -> float:
        return (value(a) - value(-a)) / 2

    def second_derivative(a: int) -> float:
        return value(a) + value(-a) - 2 * value(0)

    def mixed_derivative(a: int, b: int) -> float:
        return (value(a + b) + value(-a - b) - value(a - b) - value(b - a)) / 4

    xx, yy, xy = second_derivative(1), second_derivative(stride), mixed_derivative(1, stride)
    determinant = xx * yy - xy * xy
    if (xx + yy) ** 2 * _EDGE_RATIO >= (_EDGE_RATIO + 1) ** 2 * determinant:
        return 0.0, 0.0, 0.0, 0.0
    gx, gy, gs = gradient(1), gradient(stride), gradient(plane)
    ss, xs, ys = second_derivative(plane), mixed_derivative(1, plane), mixed_derivative(stride, plane)
    # The 3 x 3 system, by eliminating x and y.
    px, py = (yy * xs - xy * ys) / determinant, (xx * ys - xy * xs) / determinant
    ds = -(gs - px * gx - py * gy) / (ss - px * xs - py * ys)
    ds = ds if abs(ds) < 1 else 0.0
    dx = -(yy * gx - xy * gy) / determinant - px * ds
    dy = -(xx * gy - xy * gx) / determinant - py * ds
    if max(abs(dx), abs(dy)) > 1.5:
        return 0.0, 0.0, 0.0, 0.0
    return dx, dy, ds, value(0) + (gx * dx + gy * dy + gs * ds) / 2


@kernel
def _detect(pixels: NDArray[np.int16], octaves: NDArray, threshold: float, keypoints: NDArray[np.float32]) -> int:
    count, recent = 0, np.zeros((STEPS, _KEPT, octaves[0, 3] + 2 * _SPAN), np.int16)
    for octave in range(len(octaves)):
        start, width, height, stride = octaves[octave]
        plane, pixel = height * stride, 2.0**octave / 2
        for y in range(_BORDER - 2, height - _BORDER):
            _take_row(pixels, start + (y + 1) * stride, y + 1, width, plane, recent)
            if y < _BORDER:
                continue
            for level in range(1, STEPS + 1):
                row = start + level * plane + y * stride
                for left in range(0, width - _BORDER, _SPAN):
                    found = _extrema(recent, level - 1, y, left, int(threshold) + 1)
                    found &= ~(found << 1)  # integer responses tie; keep one of each run
                    while found:
                        x = left + lowest_bit(found)
                        found &= found - 1
                        if not _BORDER <= x < width - _BORDER or count == len(keypoints):
                            continue
                        dx, dy, ds, response = _refine(pixels, row + x, stride, plane)
                        if abs(response) > threshold:
                            keypoints[count, 0] = (x + dx) * pixel - 0.25
                            keypoints[count, 1] = (y + dy) * pixel - 0.25
                            keypoints[count, 2] = BASE_BLUR * 2 ** ((level + ds) / STEPS) * pixel
                            keypoints[count, 3] = response / WHITE
                            count += 1
    return count


def sift(grey: NDArray[np.uint8], *, max_features: int = 1500, upright: bool = False) -> LocalFeatures:
    """The strongest features of a (height, width) picture. `upright` ones are not turned to face their gradient."""
    pyramid = build_pyramid(grey)
    keypoints = detect_keypoints(pyramid, contrast=_CONTRAST_THRESHOLD)
    strength = np.abs(keypoints[:, 3]) * np.sqrt(keypoints[:, 2])  # large keypoints are more often found again
    # Keypoints stay in the order found while they are sampled, which is the order of their pixels in memory.
    kept = _strongest(strength, max_features)
    keypoints = keypoints.take(kept, axis=0)
    frames = np.zeros((len(kept), 2, 3), np.float32)
    frames[:, :, 2] = keypoints[:, :2]
    frames[:, 0, 0] = frames[:, 1, 1] = keypoints[:, 2]
    frames, source = (frames, np.arange(len(kept))) if upright else orient(pyramid, frames)
    strongest = _strongest(strength[kept[source]], max_features)
    frames, is_dark = frames.take(strongest, axis=0), keypoints[source[strongest], 3] > 0
    dark_first = np.argsort(~is_dark, kind="stable")
    descriptors = describe(pyramid, frames).take(dark_first, axis=0)
    return LocalFeatures(frames.take(dark_first, axis=0), descriptors, dark=int(is_dark.sum()))


def _strongest(strength: NDArray[np.float32], count: int) -> NDArray[np.intp]:
    """The indices of the `count` greatest values, ascending. Ties go to the lower index."""
    if len(strength) <= count:
        return np.arange(len(strength))
    weakest = np.partition(strength, -count)[-count]
    is_kept = strength > weakest
    is_kept[np.flatnonzero(strength == weakest)[: count - np.count_nonzero(is_kept)]] = True
    return np.flatnonzero(is_kept)
