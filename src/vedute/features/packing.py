"""Local features as they are stored: 64 bytes for one of SIFT's, which takes 88 in use."""

import numpy as np
from numpy.typing import NDArray

from vedute.features.local import LocalFeatures
from vedute.simd.compiler import kernel

FIELDS = "positions", "shapes", "descriptors", "geometry"


def pack_features(features: LocalFeatures, size: tuple[int, int]) -> dict[str, NDArray]:
    """Frames become 16-bit multiples of a unit, which is a fiftieth of a pixel in a 640 px photo.

    A round frame needs only its first column, and bytes in 0..127 only their seven bits.
    """
    unit = np.float32(np.abs(features.frames).max(initial=1) / (2**15 - 1))
    xx, xy, x, yx, yy, y = np.rint(features.frames / unit).astype(np.int16).reshape(-1, 6).T
    is_round = np.array_equal(xx, yy) and np.array_equal(xy, -yx)
    values = features.descriptors.ravel()
    if len(values) % 8 == 0 and values.max(initial=0) < 128:
        eighths = values.reshape(8, -1)
        values = (eighths[:7] | eighths[7] << np.arange(7, 0, -1, dtype=np.uint8)[:, None] & 128).ravel()
    return {
        "positions": np.column_stack([x, y]),
        "shapes": np.concatenate([xx, yx] if is_round else [xx, yx, xy, yy]),
        "descriptors": values,
        "geometry": np.array([*size, unit, features.descriptors.shape[1], features.dark], np.float32),
    }


def unpack_features(positions: NDArray, shapes: NDArray, descriptors: NDArray, geometry: NDArray) -> LocalFeatures:
    """Raises `ValueError` if the arrays do not fit together."""
    _, _, unit, dimensions, dark = geometry.tolist()
    count = len(positions)
    fits = positions.shape[1:] == (2,) and shapes.shape in ((2 * count,), (4 * count,)) and descriptors.ndim == 1
    if not (fits and 0 <= dark <= count and 0 < dimensions < 2**16):
        raise ValueError("not the features of one picture")
    if len(descriptors) != count * dimensions:
        descriptors = _eight_from_seven(descriptors.reshape(7, -1))
    return LocalFeatures(_frames(positions, shapes, unit), descriptors.reshape(count, int(dimensions)), None, int(dark))


@kernel
def _frames(positions: NDArray[np.int16], shapes: NDArray[np.int16], unit: float) -> NDArray[np.float32]:
    count, step = len(positions), np.float32(unit)
    frames = np.empty((count, 2, 3), np.float32)
    for feature in range(count):
        xx, yx = shapes[feature] * step, shapes[count + feature] * step
        xy, yy = -yx, xx
        if len(shapes) > 2 * count:
            xy, yy = shapes[2 * count + feature] * step, shapes[3 * count + feature] * step
        frames[feature, 0, 0], frames[feature, 0, 1], frames[feature, 0, 2] = xx, xy, positions[feature, 0] * step
        frames[feature, 1, 0], frames[feature, 1, 1], frames[feature, 1, 2] = yx, yy, positions[feature, 1] * step
    return frames


@kernel
def _eight_from_seven(packed: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The top bits of the seven rows spell the eighth."""
    values = np.empty((8, packed.shape[1]), np.uint8)
    last = values[7]
    last[:] = 0
    for row in range(7):
        source, target = packed[row], values[row]
        for at in range(len(last)):
            target[at] = source[at] & 127
            last[at] = (last[at] >> 1) | ((source[at] >> 1) & 64)
    return values
