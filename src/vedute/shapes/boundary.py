"""The closed curves around a set of pixels, as the sides of those pixels in order."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.simd.compiler import kernel, step


class Boundary(NamedTuple):
    """Curves keep the pixels on their right as seen on screen, and part pixels that only touch at a corner."""

    points: NDArray[np.float32]  # (sides, 2): x and y of the middle of each side
    starts: NDArray[np.int32]  # (curves + 1,): where each curve begins in `points`
    place: NDArray[np.int32]  # (height, width, 4): where a pixel's right, lower, left or upper side is in `points`


def trace(shape: NDArray[np.bool_]) -> Boundary:
    """The boundary of a (height, width) mask. The picture's edge closes a shape that reaches it."""
    framed = np.pad(shape, 1)
    sides = np.count_nonzero(framed[1:] != framed[:-1]) + np.count_nonzero(framed[:, 1:] != framed[:, :-1])
    boundary = Boundary(
        np.empty((sides, 2), np.float32), np.zeros(sides // 4 + 1, np.int32), np.empty((*shape.shape, 4), np.int32)
    )
    curves = _trace(framed, np.zeros(shape.shape, np.bool_), *boundary)
    return boundary._replace(starts=boundary.starts[: curves + 1])


@step
def _follow(framed: NDArray, seen: NDArray, points: NDArray, index: NDArray, top: int, left: int, count: int) -> int:
    """Walk the curve through one pixel's upper side. Returns the number of points with this curve's added."""
    y, x, side = top, left, 3
    out_y, out_x = -1, 0
    while True:
        points[count, 0], points[count, 1] = x + out_x / 2, y + out_y / 2
        index[y, x, side] = count
        seen[y, x] |= side == 3
        count += 1
        on_y, on_x = out_x, -out_y
        if not framed[y + on_y + 1, x + on_x + 1]:
            side, out_y, out_x = (side + 1) & 3, on_y, on_x
        elif framed[y + on_y + out_y + 1, x + on_x + out_x + 1]:
            y, x = y + on_y + out_y, x + on_x + out_x
            side, out_y, out_x = (side + 3) & 3, -on_y, -on_x
        else:
            y, x = y + on_y, x + on_x
        if (y == top) & (x == left) & (side == 3):
            return count


@kernel
def _trace(framed: NDArray, seen: NDArray, points: NDArray, starts: NDArray, index: NDArray) -> int:
    curves = 0
    for y in range(seen.shape[0]):
        for x in range(seen.shape[1]):
            if framed[y + 1, x + 1] & ~framed[y, x + 1] & ~seen[y, x]:
                starts[curves + 1] = _follow(framed, seen, points, index, y, x, int(starts[curves]))
                curves += 1
    return curves
