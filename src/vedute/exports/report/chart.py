"""The geometry of the report's chart of coverage against the number of views."""

from collections.abc import Sequence
from dataclasses import dataclass

_MAX_STEPS = 4


@dataclass(frozen=True)
class CoverageChart:
    """Positions are percentages of the plot, from its top left corner.

    `points[k]` is (x, y) after k views, of which the first `shown` are on the page. A tick is (value, position).
    """

    points: list[tuple[float, float]]
    shown: int
    view_ticks: list[tuple[int, float]]
    photo_ticks: list[tuple[int, float]]


def coverage_chart(curve: Sequence[int], shown: int) -> CoverageChart:
    """Lay out a curve, in which `curve[i]` photos are covered by the first i + 1 views."""
    most = max(1, *curve)
    step = _round_step(most)
    top = -(-most // step) * step

    def x(views: int) -> float:
        return round(100 * views / len(curve), 2)

    def y(photos: int) -> float:
        return round(100 - 100 * photos / top, 2)

    return CoverageChart(
        points=[(x(views), y(photos)) for views, photos in enumerate([0, *curve])],
        shown=shown,
        view_ticks=[(views, x(views)) for views in range(0, len(curve) + 1, _round_step(len(curve)))],
        photo_ticks=[(photos, y(photos)) for photos in range(0, top + 1, step)],
    )


def _round_step(extent: int) -> int:
    """Find the smallest round number that spans an extent in a few steps."""
    steps = (factor * 10**power // 10 for power in range(1, 12) for factor in (1, 2, 2.5, 5))
    return next(int(step) for step in steps if step * _MAX_STEPS >= extent)
