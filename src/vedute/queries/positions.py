"""Where the photos are, in enough detail to draw a map from them alone."""

from dataclasses import dataclass

import numpy as np

from vedute.queries.remembered import remembered
from vedute.queries.snapshot import Snapshot
from vedute.queries.subsets import Subset

MOST_POSITIONS = 6000

_STRAYS = 3  # percent on each side, since one wrong geotag would otherwise shrink a city to a dot


@dataclass(frozen=True)
class Positions:
    photos: int  # with a geotag
    points: list[list[float]]  # lat, lon; an even sample where there are many


def positions(snapshot: Snapshot, subset: Subset) -> Positions:
    columns = snapshot.columns
    located = np.flatnonzero(subset.of(snapshot) & np.isfinite(columns.lat))
    sample = located[:: 1 + len(located) // MOST_POSITIONS]
    return Positions(len(located), np.column_stack([columns.lat[sample], columns.lon[sample]]).round(6).tolist())


@remembered
def usual_area(snapshot: Snapshot) -> list[list[float]] | None:
    """The south-west and north-east corners, as lat and lon, around most geotags. None if there are none."""
    columns = snapshot.columns
    points = np.column_stack([columns.lat, columns.lon])[np.isfinite(columns.lat)]
    return np.percentile(points, [_STRAYS, 100 - _STRAYS], axis=0, method="nearest").tolist() if len(points) else None
