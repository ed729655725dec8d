"""Statistics of a thumbnail's detail, tones, colours and borders, from which `appraisal` judges it."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from vedute.simd.compiler import kernel, step
from vedute.simd.lanes import Vector, bytes_to_float, load, splat, total, where

BORDER_STATISTICS = 21  # these come last

_TILE = 16
_SPACINGS = 1, 2, 4  # between the pixels that are compared, at each scale
_BORDER = 40  # pixels within which a frame may end
_GRID = 4
# Brightness, red against green, and yellow against blue. Colour varies far less than brightness
# between photos, so it is scaled up until a tint counts as much as a change of layout.
_OPPONENT = np.array([[0.299, 0.587, 0.114], [2.0, -2.0, 0.0], [0.5, 0.5, -1.0]], np.float32) / (255 * _GRID)


def picture_statistics(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    """For RGB pixels, shape (height, width, 3), with at least 48 along each side."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return np.concatenate([*_detail(grey), *_tones(pixels, grey), *_borders(grey)], dtype=np.float32)


def _ranked(values: NDArray, *shares: float) -> NDArray:
    """Quantiles along the last axis, without the overhead of NumPy's."""
    return np.sort(values)[..., [int(share * (values.shape[-1] - 1)) for share in shares]].ravel()


def _detail(grey: NDArray) -> list[NDArray]:
    """Grain shows in the quietest tiles, and focus in how much of the busiest tiles' contrast is at fine scales."""
    scales = []
    for spacing in _SPACINGS:
        scales.append(_tile_sums(grey, spacing))
        if spacing < _SPACINGS[-1]:
            grey = cv2.GaussianBlur(grey, (2 * spacing + 1,) * 2, 0.85 * spacing)
    sums = np.array(scales)  # (scales, measures, tiles)
    directions, slopes, speckle, fourth, level = sums[:, :4], *sums[:, 4:].swapaxes(0, 1)
    bends = (directions[:, 0] + directions[:, 1]) / 2
    busy = np.argsort(slopes[-1], kind="stable")[-max(1, slopes.shape[1] // 5) :]
    edges = np.log(directions[:, :, busy].mean(axis=2) + 1)
    steepness = np.log((bends[:-1] + 1) / (slopes[1:] + 10))[:, busy]
    return [
        np.log(_ranked(bends, 0.05, 0.25, 0.5, 0.8, 0.97) + 0.3),
        np.log(_ranked(speckle[:2], 0.1, 0.3, 0.6, 0.95) + 0.3),
        _ranked(steepness, 0.1, 0.5, 0.95),
        np.log(slopes.mean(axis=1) + 1),
        edges.min(axis=1),  # a shaken camera blurs one direction only
        np.ptp(edges, axis=1),
        edges[:, :2].mean(axis=1) - edges[:, 2:].mean(axis=1),
        np.log((fourth.mean(axis=1) + 1) / (bends.mean(axis=1) ** 2 + 1)),  # kurtosis: few strong edges, or many weak
        np.log((fourth[:, busy] + 1) / (bends[:, busy] ** 2 + 1)).mean(axis=1),
        level.mean(axis=1),
        level[:, busy].mean(axis=1),
    ]


@step
def _line(image: NDArray, at: int) -> Vector:
    return bytes_to_float(load(image, at, _TILE))


@step
def _bend(image: NDArray, at: int, apart: int) -> Vector:
    return _line(image, at - apart) + _line(image, at + apart) - 2 * _line(image, at)


@kernel
def _tile_sums(image: NDArray[np.uint8], spacing: int) -> NDArray[np.float32]:
    """Each tile's mean squared second difference in four directions, squared slope, squared noise (Immerkaer 1996),
    fourth power of the second difference, and share of level pixels. Shape (8, tiles)."""
    height, width = image.shape
    margin, down = _SPACINGS[-1], spacing * width
    rows, columns = (height - 2 * margin) // _TILE, (width - 2 * margin) // _TILE
    first = (height - rows * _TILE) // 2 * width + (width - columns * _TILE) // 2
    sums = np.empty((8, rows * columns), np.float32)
    for tile in range(rows * columns):
        across = upright = falling = rising = slopes = speckle = fourth = level = splat(np.float32(0), _TILE)
        for line in range(0, _TILE, spacing):
            at = first + (tile // columns * _TILE + line) * width + tile % columns * _TILE
            x, y = _bend(image, at, spacing), _bend(image, at, down)
            fall, rise = _bend(image, at, down + spacing), _bend(image, at, down - spacing)
            here, noise = _line(image, at), fall + rise - 2 * (x + y)
            right, below = _line(image, at + spacing) - here, _line(image, at + down) - here
            slope = right * right + below * below
            across, upright = across + x * x, upright + y * y
            falling, rising = falling + fall * fall, rising + rise * rise
            slopes, speckle = slopes + slope, speckle + noise * noise
            fourth += x * x * x * x + y * y * y * y
            level = where(slope < 0.5, level + 1, level)
        for measure, lanes in enumerate((across, upright, falling, rising, slopes, speckle, fourth, level)):
            sums[measure, tile] = total(lanes) * spacing / _TILE**2
    return sums


def _tones(pixels: NDArray, grey: NDArray) -> list[NDArray]:
    shares, colours = _histograms(pixels, grey)
    below, levels = shares.cumsum(axis=1), np.arange(256.0)
    colours = np.sort(colours[colours > 0])[::-1]
    # Without its commonest colour, a product on white is still a photo, and a drawing is still a few colours.
    rest = colours[1:] / max(1 - colours[0], 1e-3)
    variances = shares[:3] @ levels**2 - (shares[:3] @ levels) ** 2
    return [
        below[0].searchsorted([0.005, 0.05, 0.25, 0.5, 0.75, 0.95, 0.995]) / 255,
        np.sqrt(below[3].searchsorted([0.01, 0.2]) / 255),
        np.sqrt(below[4].searchsorted([0.1, 0.5, 0.9, 0.99]) / 255),
        np.sqrt([below[0, 7], below[0, 31], shares[0, 224:].sum(), shares[0, 252:].sum(), shares[5, 250:].sum()]),
        np.log(variances + 2),
        np.array([-(part @ np.log(part + 1e-9)) for part in (shares[0], colours, rest)]),
        np.array([colours[0], colours[:4].sum(), rest[:1].sum(), rest[:4].sum(), np.log(len(colours))]),
    ]


@kernel
def _histograms(pixels: NDArray, grey: NDArray) -> tuple[NDArray, NDArray]:
    """Of brightness, two opponent colours, the darkest channel, chroma and the brightest channel; and of 12-bit RGB."""
    shares, colours = np.zeros((6, 256)), np.zeros(4096)
    rows, columns = len(grey) // 4, grey.shape[1] // 4
    share = 1 / (rows * columns)
    for y in range(2, 4 * rows, 4):
        for x in range(2, 4 * columns, 4):
            red, green, blue = np.int64(pixels[y, x, 0]), np.int64(pixels[y, x, 1]), np.int64(pixels[y, x, 2])
            low, high = min(red, green, blue), max(red, green, blue)
            opponents = (red - green + 255) >> 1, (green - blue + 255) >> 1
            for row, level in enumerate((np.int64(grey[y, x]), opponents[0], opponents[1], low, high - low, high)):
                shares[row, level] += share
            colours[red >> 4 << 8 | green >> 4 << 4 | blue >> 4] += share
    return shares, colours


def _borders(grey: NDArray) -> list[NDArray]:
    """A frame is a plain margin that ends in a step along the whole side, as far in as on the opposite side."""
    depth = min(_BORDER, min(grey.shape) // 3)
    sides = grey[:depth], grey[: -depth - 1 : -1], grey[:, :depth].T, grey[:, : -depth - 1 : -1].T
    along = [np.arange(16, 112, 2) * side.shape[1] // 128 for side in sides]
    strips = np.array([side[:, places] for side, places in zip(sides, along, strict=True)], np.int32, order="C")
    steps = np.sort(np.abs(strips[:, 2:] - strips[:, :-2]))[:, :, [7, 24]]  # (sides, depth, two quantiles)
    roughness = np.abs(strips[:, :, 1:] - strips[:, :, :-1]).mean(axis=2)
    plain = np.log((steps + 2) / (np.maximum.accumulate(roughness, axis=1)[:, :-2, None] + 2))
    opposite = np.minimum(plain[::2], plain[1::2]).max(axis=1)
    return [
        np.sort(plain.max(axis=1), axis=0).ravel(),
        np.sort(opposite, axis=0).ravel(),
        np.log(np.sort(steps[:, :, 0].max(axis=1)) + 2),
        np.log(np.sort(roughness[:, 0]) + 0.3),
        np.log([np.ptp(strips[:, 0].mean(axis=1)) + 1]),
    ]


def colour_layout(thumbnail: ArrayLike) -> NDArray[np.float32]:
    """An RGB picture's opponent colours on a 4 x 4 grid, shape (48,). Black and white lie 1 apart."""
    sample = cv2.resize(np.asarray(thumbnail), (12 * _GRID, 12 * _GRID), interpolation=cv2.INTER_NEAREST_EXACT)
    cells = cv2.resize(sample, (_GRID, _GRID), interpolation=cv2.INTER_AREA).reshape(-1, 3)
    return (cells @ _OPPONENT.T).astype(np.float32).ravel()
