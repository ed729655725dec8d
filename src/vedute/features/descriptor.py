"""A keypoint's orientation, and its RootSIFT descriptor reduced to the 64 lowest frequencies.

Both are histograms of the gradients in an affine frame, so they serve DoG keypoints and medial regions alike.
"""

import math

import numpy as np
from numpy.typing import NDArray

from vedute.features.patches import GROUP, gaussian_window, gradient, place_patches, sample_patches
from vedute.features.pyramid import Pyramid
from vedute.simd.compiler import kernel, step
from vedute.simd.dot import BYTE_LIMIT
from vedute.simd.lanes import Vector, absolute, load, maximum, minimum, splat, square_root, store, to_bytes, where

# Orientation assignment.
_HISTOGRAM_BINS = 24
_VOTE_WIDTH = 0.09  # in turns; it smooths the histogram
_SECOND_PEAK = 0.65  # a peak this high beside the highest gives a second keypoint
_ORIENTATION_SPACING, _ORIENTATION_BLUR = 1.0, 0.7  # in units of the keypoint's scale
_ORIENTATION_WINDOW = gaussian_window(9, 2.0)

# The descriptor.
DIMENSIONS = 64
_CELLS, _ORIENTATIONS = 4, 8
_BINS = _CELLS * _CELLS * _ORIENTATIONS
_DIAGONAL = math.sqrt(0.5)
_SIDE = 15  # gradients across the patch
# In units of the keypoint's scale. Cells wider and pixels sharper than Lowe's (3 and 1) both give more correct matches.
_CELL, _SPACING, _BLUR = 4.0, 1.15, 0.55


def orient(pyramid: Pyramid, frames: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    """Orientation assignment: up to two rotated frames for each one given, and the index that each came from."""
    placed = place_patches(pyramid, frames, spacing=_ORIENTATION_SPACING, blur=_ORIENTATION_BLUR)
    return _turn(np.ascontiguousarray(frames), _peaks(pyramid.pixels, *placed, _ORIENTATION_WINDOW))


@kernel
def _turn(frames: NDArray[np.float32], turns: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    turned, source = np.empty((2 * len(frames), 2, 3), np.float32), np.empty(2 * len(frames), np.intp)
    count = 0
    for feature in range(len(frames)):
        for turn in turns[feature // GROUP, :, feature % GROUP]:
            if not math.isnan(turn):
                cosine, sine = math.cos(np.float32(math.tau) * turn), math.sin(np.float32(math.tau) * turn)
                for row in range(2):
                    along, across, centre = frames[feature, row]
                    turned[count, row, 0] = along * cosine + across * sine
                    turned[count, row, 1] = across * cosine - along * sine
                    turned[count, row, 2] = centre
                source[count] = feature
                count += 1
    return turned[:count], source[:count]


@kernel
def _peaks(pixels: NDArray, maps: NDArray, levels: NDArray, window: NDArray) -> NDArray[np.float32]:
    """Shape (groups, 2, GROUP): the orientation histogram's two peaks in turns, NaN where there is none."""
    turns = np.empty((len(maps), 2, GROUP), np.float32)
    patches = np.empty((len(window) + 1, len(window) + 1, GROUP), np.float32)
    polar = np.empty((len(window) ** 2, 2, GROUP), np.float32)
    histogram = np.empty((_HISTOGRAM_BINS, GROUP), np.float32)
    for group in range(len(maps)):
        sample_patches(pixels, maps[group], levels[group], patches)
        _sum_votes(polar, _to_polar(patches, window, polar), histogram)
        first = second = splat(np.float32(0), GROUP)
        first_turn = second_turn = splat(np.float32(np.nan), GROUP)
        for direction in range(_HISTOGRAM_BINS):
            before = load(histogram, (direction - 1) % _HISTOGRAM_BINS * GROUP, GROUP)
            here, after = (
                load(histogram, direction * GROUP, GROUP),
                load(histogram, (direction + 1) % _HISTOGRAM_BINS * GROUP, GROUP),
            )
            peak = where((here > before) & (here >= after), here, 0)
            turn = ((before - after) / ((before - here * 2 + after) * 2) + direction) / _HISTOGRAM_BINS
            second_turn = where(peak > first, first_turn, where(peak > second, turn, second_turn))
            first_turn = where(peak > first, turn, first_turn)
            first, second = maximum(first, peak), maximum(second, minimum(first, peak))
        store(turns, 2 * group * GROUP, first_turn)
        store(turns, (2 * group + 1) * GROUP, where(second < first * _SECOND_PEAK, np.nan, second_turn))
    return turns


@step
def _turns(y: Vector, x: Vector) -> Vector:
    """The angle of (x, y) as a share of a full turn, in 0..1, to a quarter of a degree."""
    across, up = absolute(x), absolute(y)
    slope = minimum(across, up) / maximum(maximum(across, up), 1e-9)
    turn = slope * (0.125 + 0.04345 * (1 - slope))
    turn = where(up > across, 0.25 - turn, turn)
    turn = where(x < 0, 0.5 - turn, turn)
    return where(y < 0, 1 - turn, turn)


@step
def _to_polar(patches: NDArray[np.float32], window: NDArray[np.float32], polar: NDArray[np.float32]) -> Vector:
    """Write each gradient's weighted length and its angle, and return the sum of the lengths."""
    lengths = splat(np.float32(0), GROUP)
    for row in range(len(window)):
        for column in range(len(window)):
            x, y = gradient(patches, row, column)
            at, length = 2 * (row * len(window) + column) * GROUP, square_root(x * x + y * y)
            length *= window[row] * window[column]
            lengths += length
            store(polar, at, length)
            store(polar, at + GROUP, _turns(y, x))
    return lengths


@step
def _sum_votes(polar: NDArray[np.float32], lengths: Vector, histogram: NDArray[np.float32]) -> None:
    """Soft binning: a vote fades to nothing `_VOTE_WIDTH` away. One distance serves two opposite bins."""
    half = _HISTOGRAM_BINS // 2
    for first in range(0, half, 2):
        this = opposite = following = its_opposite = splat(np.float32(0), GROUP)
        direction, next_direction = np.float32(first / _HISTOGRAM_BINS), np.float32((first + 1) / _HISTOGRAM_BINS)
        for at in range(0, polar.size, 2 * GROUP):
            length, turn = load(polar, at, GROUP), load(polar, at + GROUP, GROUP)
            away = absolute(absolute(turn - direction) - 0.5)  # from the opposite direction
            this += length * maximum(away, 0.5 - _VOTE_WIDTH)
            opposite += length * minimum(away, _VOTE_WIDTH)
            away = absolute(absolute(turn - next_direction) - 0.5)
            following += length * maximum(away, 0.5 - _VOTE_WIDTH)
            its_opposite += length * minimum(away, _VOTE_WIDTH)
        store(histogram, first * GROUP, this - lengths * (0.5 - _VOTE_WIDTH))
        store(histogram, (first + 1) * GROUP, following - lengths * (0.5 - _VOTE_WIDTH))
        store(histogram, (first + half) * GROUP, lengths * _VOTE_WIDTH - opposite)
        store(histogram, (first + half + 1) * GROUP, lengths * _VOTE_WIDTH - its_opposite)


def _pooling() -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Each row or column of gradients lies between two cells, of which the outermost may not exist.

    Gives where those between each two begin, shape (cells + 2,), and their weights for the two, shape (side, 2).
    """
    cell = (np.arange(_SIDE) - (_SIDE - 1) / 2) * _SPACING / _CELL + (_CELLS - 1) / 2
    shares = np.column_stack([1 - cell % 1, cell % 1]) * gaussian_window(_SIDE, 2 * _CELL / _SPACING)[:, None]
    return np.searchsorted(cell, np.arange(-1, _CELLS + 1)), shares.astype(np.float32)


def _basis() -> tuple[NDArray[np.float32], NDArray[np.intp], NDArray[np.float32]]:
    """A Fourier basis around the orientations, times a DCT across the cells.

    These waves are close to RootSIFT's principal axes, and need no training. Keeping the half that vary most,
    partly whitened, matches as well as all 128 bins do. Gives the harmonics, shape (orientations, orientations);
    which of them each dimension takes; and its weights for the cells, shape (dimensions, cells).
    """
    cells, turn = np.arange(_CELLS), np.arange(_ORIENTATIONS) * 2 * np.pi / _ORIENTATIONS
    cosines = np.cos(np.pi * np.outer(cells, cells + 0.5) / _CELLS)
    harmonics = np.array([np.cos(k * turn) for k in range(5)] + [np.sin(k * turn) for k in range(1, 4)])
    # How much each wave varies in photos. The first is constant, and says nothing about a vector of unit length.
    spread = np.kron(0.72 ** np.add.outer(cells, cells).ravel(), [0.65, 1, 0.95, 0.45, 0.45, 0.8, 0.65, 0.35])
    spread[0] = 0
    kept = np.argsort(-spread, kind="stable")[:DIMENSIONS]
    kept = np.concatenate([kept[::2], kept[1::2]])  # a product vocabulary wants two halves of equal variance
    waves = np.kron(cosines, cosines)[kept // _ORIENTATIONS]
    gain = 110 / np.sqrt(spread[kept]) / np.linalg.norm(waves, axis=1)  # fills a byte and seldom clips
    harmonics /= np.linalg.norm(harmonics, axis=1, keepdims=True)
    return harmonics.astype(np.float32), kept % _ORIENTATIONS, (waves * gain[:, None]).astype(np.float32)


_POOLING, _BASIS = _pooling(), _basis()


def describe(pyramid: Pyramid, frames: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Shape (frames, DIMENSIONS), with bytes in 0..127."""
    placed = place_patches(pyramid, frames, spacing=_SPACING, blur=_BLUR)
    return _describe(pyramid.pixels, *placed, *_POOLING, *_BASIS)[: len(frames)]


def mirror_descriptors(descriptors: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """What `describe` would give if each patch were mirrored about its direction. The odd waves change their signs."""
    harmonics, taken, cells = _BASIS
    waves = cells.reshape(-1, _CELLS, _CELLS, 1) * harmonics[taken, None, None]
    is_odd = (waves * waves[:, ::-1, :, -np.arange(_ORIENTATIONS)]).sum(axis=(1, 2, 3)) < 0
    return descriptors ^ (is_odd * BYTE_LIMIT).astype(np.uint8)


@step
def _pool(patches: NDArray, starts: NDArray, shares: NDArray, work: tuple, histogram: NDArray) -> None:
    """Spatial binning: sum the gradients by cell and orientation, along each row and then down the cells.

    A gradient is split between the two nearest of the eight directions as a vector is, which needs no angle: a
    direction gets what the gradient has along it, less what it has across.
    """
    slopes, line = work
    histogram[:] = 0
    for band in range(_CELLS + 1):
        for row in range(starts[band], starts[band + 1]):
            for column in range(_SIDE):
                x, y = gradient(patches, row, column)
                for axis, slope in enumerate((x, (x + y) * _DIAGONAL, y, (y - x) * _DIAGONAL)):
                    store(slopes, (axis * _SIDE + column) * GROUP, slope)
            for axis in range(_ORIENTATIONS // 2):
                _pool_row(slopes, axis, starts, shares, line)
            for side in range(band == 0, 2 - (band == _CELLS)):
                start, share = (band + side - 1) * _CELLS * _ORIENTATIONS * GROUP, shares[row, side]
                for at in range(0, _CELLS * _ORIENTATIONS * GROUP, GROUP):
                    more = load(line, _ORIENTATIONS * GROUP + at, GROUP) * share
                    store(histogram, start + at, load(histogram, start + at, GROUP) + more)


@step
def _pool_row(slopes: NDArray, axis: int, starts: NDArray, shares: NDArray, line: NDArray) -> None:
    """Both directions of an axis. `line` has shape (1 + cells, orientations, GROUP), with a spare cell first."""
    forth = back = splat(np.float32(0), GROUP)
    for band in range(_CELLS + 1):
        next_forth = next_back = splat(np.float32(0), GROUP)
        for column in range(np.uint64(starts[band]), np.uint64(starts[band + 1])):
            along = load(slopes, (axis * _SIDE + np.int64(column)) * GROUP, GROUP)
            across = absolute(load(slopes, ((axis ^ 2) * _SIDE + np.int64(column)) * GROUP, GROUP))
            ahead, behind = maximum(along - across, 0), minimum(along + across, 0)
            forth, next_forth = forth + ahead * shares[column, 0], next_forth + ahead * shares[column, 1]
            back, next_back = back - behind * shares[column, 0], next_back - behind * shares[column, 1]
        store(line, (band * _ORIENTATIONS + axis) * GROUP, forth)
        store(line, (band * _ORIENTATIONS + axis + _ORIENTATIONS // 2) * GROUP, back)
        forth, back = next_forth, next_back


@step
def _hellinger_map(histogram: NDArray) -> None:
    """RootSIFT: L1-normalise each histogram, then take square roots."""
    total = splat(np.float32(1e-9), GROUP)
    for at in range(0, _BINS * GROUP, GROUP):
        total += load(histogram, at, GROUP)
    share = 1 / total
    for at in range(0, _BINS * GROUP, GROUP):
        store(histogram, at, square_root(load(histogram, at, GROUP) * share))


@kernel
def _describe(
    pixels: NDArray,
    maps: NDArray,
    levels: NDArray,
    starts: NDArray,
    shares: NDArray,
    harmonics: NDArray,
    taken: NDArray,
    waves: NDArray,
) -> NDArray:
    descriptors = np.empty((len(maps) * GROUP, DIMENSIONS), np.uint8)
    patches = np.empty((_SIDE + 1, _SIDE + 1, GROUP), np.float32)
    work = np.empty((4, _SIDE, GROUP), np.float32), np.empty((1 + _CELLS, _ORIENTATIONS, GROUP), np.float32)
    histogram, spectra = np.empty(_BINS * GROUP, np.float32), np.empty(_BINS * GROUP, np.float32)
    rounded = np.empty((DIMENSIONS, GROUP), np.uint8)
    for group in range(len(maps)):
        sample_patches(pixels, maps[group], levels[group], patches)
        _pool(patches, starts, shares, work, histogram)
        _hellinger_map(histogram)
        for harmonic in range(_ORIENTATIONS):
            for cell in range(0, _BINS * GROUP, _ORIENTATIONS * GROUP):
                total = load(histogram, cell, GROUP) * harmonics[harmonic, 0]
                for direction in range(1, _ORIENTATIONS):
                    total += load(histogram, cell + direction * GROUP, GROUP) * harmonics[harmonic, direction]
                store(spectra, cell + harmonic * GROUP, total)
        for dimension in range(DIMENSIONS):
            total = splat(np.float32((BYTE_LIMIT + 1) / 2), GROUP)
            for cell in range(_CELLS * _CELLS):
                total += (
                    load(spectra, (cell * _ORIENTATIONS + taken[dimension]) * GROUP, GROUP) * waves[dimension, cell]
                )
            store(rounded, dimension * GROUP, to_bytes(minimum(maximum(total, 0), BYTE_LIMIT)))
        for lane in range(GROUP):
            for dimension in range(DIMENSIONS):
                descriptors[group * GROUP + lane, dimension] = rounded[dimension, lane]
    return descriptors
