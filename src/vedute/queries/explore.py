"""The most photographed scenes of a map area."""

import math
from dataclasses import dataclass

import numpy as np

from vedute.places.gazetteer import Article
from vedute.queries.articles import Articles, GazetteerInput
from vedute.queries.scene_names import atlas_of, name_scene
from vedute.queries.snapshot import Snapshot
from vedute.queries.subsets import Box, in_box
from vedute.settings import within
from vedute.views.graph import FloatArray, IntArray

USUAL_SIGHTS = 30
ICON_PIXELS = 64

_TILE_PIXELS = 256
_LAST_LATITUDE = 85.0511  # of a web map


@dataclass(frozen=True)
class Sight:
    scene: int
    name: str | None
    view: str
    lat: float  # where its photos were taken
    lon: float
    radius_m: float
    size: int  # photos, copies included
    hides: int  # smaller scenes under its icon at this zoom
    article: Article | None
    warning: str | None  # why articles are missing


def explore(
    snapshot: Snapshot,
    *,
    bbox: Box | None = None,
    zoom: float | None = None,
    k: int = USUAL_SIGHTS,
    gazetteer: GazetteerInput = None,
    wikipedia: bool = False,
) -> list[Sight]:
    """The k most photographed scenes in an area, or anywhere. Copies do not count towards that.

    At a web map's `zoom`, where the world is 256 x 2^zoom pixels wide, no two of their icons overlap.
    """
    k = within("k", k, 1, math.inf)
    atlas, articles = atlas_of(snapshot), Articles(gazetteer, wikipedia)
    rows = np.flatnonzero(np.isfinite(atlas.lat) if bbox is None else in_box(bbox, atlas.lat, atlas.lon))
    rows = rows[np.argsort(-atlas.shots[rows], kind="stable")]
    if zoom is None:
        chosen = dict.fromkeys(rows[:k].tolist(), 0)
    else:
        chosen = _spaced_out(rows, atlas.lat[rows], atlas.lon[rows], within("zoom", zoom, 0.0, 30.0), k)
    columns, sights = snapshot.columns, []
    views = snapshot.names(columns.shown[columns.scene_views[list(chosen)]])
    for (row, hides), view in zip(chosen.items(), views, strict=True):
        named = name_scene(snapshot, row + 1, articles)
        lat, lon, radius = (float(column[row]) for column in (atlas.lat, atlas.lon, atlas.radius))
        size = int(atlas.size[row])
        sights.append(Sight(row + 1, named.name, view, lat, lon, radius, size, hides, named.article, named.warning))
    return sights


def _spaced_out(rows: IntArray, lat: FloatArray, lon: FloatArray, zoom: float, k: int) -> dict[int, int]:
    """The first k rows whose icons are clear of those before them, each with the number that it hides."""
    icon = ICON_PIXELS / (_TILE_PIXELS * 2**zoom)  # in widths of the world, as x and y are
    x, y = lon / 360, np.arcsinh(np.tan(np.radians(lat.clip(-_LAST_LATITUDE, _LAST_LATITUDE)))) / (2 * np.pi)
    chosen: dict[int, int] = {}
    while len(rows) and len(chosen) < k:
        across = np.abs(x - x[0])
        is_clear = (np.minimum(across, 1 - across) >= icon) | (np.abs(y - y[0]) >= icon)
        chosen[int(rows[0])] = len(rows) - int(is_clear.sum()) - 1
        rows, x, y = rows[is_clear], x[is_clear], y[is_clear]
    return chosen
