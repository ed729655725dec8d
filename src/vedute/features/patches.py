"""Gradient patches around keypoints, resampled in each one's affine frame. Every lane holds a different keypoint."""

import math

import numpy as np
from numpy.typing import NDArray

from vedute.features.pyramid import BASE_BLUR, LEVELS, STEPS, Pyramid
from vedute.simd.compiler import kernel, step
from vedute.simd.lanes import (
    Vector,
    load,
    maximum,
    minimum,
    store,
    to_float,
    truncate,
    word_at,
)

GROUP = 16  # features handled at once


def place_patches(
    pyramid: Pyramid, frames: NDArray[np.float32], *, spacing: float, blur: float
) -> tuple[NDArray, NDArray]:
    """Say where to sample each frame, `spacing` apart, from the level nearest to `blur`; both in frame units.

    Returns, in groups of lanes, each patch's map into its level with that level's last column and row, shape
    (groups, 8, GROUP), and the level's offset and stride, shape (groups, 2, GROUP).
    """
    return _place(pyramid.octaves, np.ascontiguousarray(frames), spacing, blur)


@kernel
def _place(octaves: NDArray, frames: NDArray[np.float32], spacing: float, blur: float) -> tuple[NDArray, NDArray]:
    groups = (len(frames) + GROUP - 1) // GROUP
    maps, levels = np.zeros((groups, 8, GROUP), np.float32), np.zeros((groups, 2, GROUP), np.int32)
    for feature in range(len(frames)):
        frame, group, lane = frames[feature], feature // GROUP, feature % GROUP
        area = max(abs(frame[0, 0] * frame[1, 1] - frame[0, 1] * frame[1, 0]), 1e-9)
        steps = round(STEPS / 2 * math.log2(area * (2 * blur / BASE_BLUR) ** 2))
        octave = min(max(steps // STEPS, 0), len(octaves) - 1)
        level = min(max(steps - STEPS * octave, 0), LEVELS - 1)
        start, width, height, stride = octaves[octave]
        zoom = 2 / (1 << octave)
        for row in range(2):
            maps[group, 3 * row, lane] = frame[row, 0] * spacing * zoom
            maps[group, 3 * row + 1, lane] = frame[row, 1] * spacing * zoom
            maps[group, 3 * row + 2, lane] = (frame[row, 2] + 0.25) * zoom
        maps[group, 6, lane], maps[group, 7, lane] = width - 1.001, height - 1.001
        levels[group, 0, lane], levels[group, 1, lane] = start + level * height * stride, stride
    return maps, levels


@kernel
def sample_patches(pixels: NDArray[np.int16], maps: NDArray, levels: NDArray, patches: NDArray[np.float32]) -> None:
    """Fill `patches`, shape (side, side, GROUP), with one group's pixels, interpolated bilinearly."""
    side = len(patches)
    offsets, shares = np.empty((side, GROUP), np.uint32), np.empty((side, 2, GROUP), np.float32)
    corners, strides = np.empty((side, 2, GROUP), np.int32), levels[1].view(np.uint32)
    # A row at a time, in three loops: the middle one then has many of its scattered loads under way at once.
    # Gather instructions are slow on AMD and on patched Intel, and missing from NEON.
    for row in range(side):
        v = np.float32(row - (side - 1) / 2)
        across = load(maps, 2 * GROUP, GROUP) + load(maps, GROUP, GROUP) * v
        down = load(maps, 5 * GROUP, GROUP) + load(maps, 4 * GROUP, GROUP) * v
        for column in range(side):
            u = np.float32(column - (side - 1) / 2)
            x = minimum(maximum(across + load(maps, 0, GROUP) * u, 0), load(maps, 6 * GROUP, GROUP))
            y = minimum(maximum(down + load(maps, 3 * GROUP, GROUP) * u, 0), load(maps, 7 * GROUP, GROUP))
            left, top = truncate(x), truncate(y)
            store(
                offsets.view(np.int32), column * GROUP, load(levels, 0, GROUP) + top * load(levels, GROUP, GROUP) + left
            )
            store(shares, 2 * column * GROUP, x - to_float(left))
            store(shares, (2 * column + 1) * GROUP, y - to_float(top))
        for lane in range(GROUP):
            stride = strides[lane]
            for column in range(side):
                at = np.int64(offsets[column, lane])
                corners[column, 0, lane] = word_at(pixels, at)
                corners[column, 1, lane] = word_at(pixels, at + stride)
        for column in range(side):
            share = load(shares, 2 * column * GROUP, GROUP)
            upper = _between(load(corners, 2 * column * GROUP, GROUP), share)
            lower = _between(load(corners, (2 * column + 1) * GROUP, GROUP), share)
            value = upper + (lower - upper) * load(shares, (2 * column + 1) * GROUP, GROUP)
            store(patches, (row * side + column) * GROUP, value)


@step
def _between(two_pixels: Vector, share: Vector) -> Vector:
    first = to_float(two_pixels & 0xFFFF)
    return first + (to_float(two_pixels >> 16) - first) * share


@step
def gradient(patches: NDArray[np.float32], row: int, column: int) -> tuple[Vector, Vector]:
    """Twice the slopes in x and y, at the middle of the four pixels that start at a row and column."""
    at = (row * len(patches) + column) * GROUP
    below = at + len(patches) * GROUP
    falling = load(patches, below + GROUP, GROUP) - load(patches, at, GROUP)
    rising = load(patches, at + GROUP, GROUP) - load(patches, below, GROUP)
    return falling + rising, falling - rising


def gaussian_window(side: int, deviation: float) -> NDArray[np.float32]:
    """Along one axis."""
    return np.exp(-0.5 * ((np.arange(side) - (side - 1) / 2) / deviation) ** 2).astype(np.float32)
