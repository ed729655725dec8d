"""A trip's photos in order of time: filling the gaps between geotags, and merging photos into stops."""

import numpy as np

from vedute.places.geodesy import degrees_of, metres_between, points_of, squared_chords
from vedute.views.graph import FloatArray, IntArray

LONGEST_GAP = 15 * 60  # seconds between two geotags, beyond which nothing is assumed of the way between them
WALKING_SPEED = 1.4  # metres a second
GPS_ERROR = 15.0  # metres
SAME_SCENE = 150.0  # metres; further apart, shots of one scene are views of it from different stops


def interpolate(seconds: FloatArray, lat: FloatArray, lon: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Latitude, longitude and radius for photos taken shortly after one geotag and before another, else NaN.

    Each array has shape (photos,), in order of time. The radius allows for a walk away from the nearer geotag.
    """
    placed = np.full((3, len(seconds)), np.nan)
    known, unknown = np.flatnonzero(np.isfinite(lat)), np.flatnonzero(np.isnan(lat))
    following = np.searchsorted(known, unknown)
    inside = (following > 0) & (following < len(known))
    photos, before, after = unknown[inside], known[following[inside] - 1], known[following[inside]]
    gap, since = seconds[after] - seconds[before], seconds[photos] - seconds[before]
    # Photos with a date but no time of day share one reading, which says nothing of where they lie between the two.
    share = np.divide(since, gap, out=np.full(len(gap), 0.5), where=gap > 0)
    between = points_of(lat[before], lon[before]) * (1 - share) + points_of(lat[after], lon[after]) * share
    apart = metres_between(lat[before], lon[before], lat[after], lon[after])
    radius = GPS_ERROR + np.minimum(share, 1 - share) * (apart + WALKING_SPEED * gap)
    is_brief = (gap > 0) & (gap <= LONGEST_GAP)
    placed[:, photos[is_brief]] = np.array([*degrees_of(between), radius])[:, is_brief]
    return placed[0], placed[1], placed[2]


def find_stops(lat: FloatArray, lon: FloatArray, scene: IntArray, *, reach: float) -> list[range]:
    """Runs of photos that stay within `reach` metres of their middle, or are guessed at and show one scene.

    `scene` is 0 where a photo has none, or where its position is sure enough to decide alone.
    """
    points = points_of(lat, lon)
    starts, total = [0], np.zeros(3)
    for photo, point in enumerate(points.T):
        if count := photo - starts[-1]:
            limit = max(reach, SAME_SCENE) if scene[photo] and scene[photo] == scene[photo - 1] else reach
            if squared_chords(point, total / count) > limit**2:
                starts.append(photo)
                total = np.zeros(3)
        total += point
    return list(map(range, starts, [*starts[1:], len(lat)]))


def middle(lat: FloatArray, lon: FloatArray) -> tuple[float, float]:
    centre = degrees_of(points_of(lat, lon).mean(axis=1))
    return float(centre[0]), float(centre[1])
