"""Positions as points in space, where means and distances need no care at the poles or the 180th meridian."""

import numpy as np
from numpy.typing import ArrayLike

from vedute.views.graph import FloatArray

EARTH_RADIUS = 6_371_008.8  # metres. A sphere is within 0.6% of WGS 84 in every distance


def points_of(lat: ArrayLike, lon: ArrayLike) -> FloatArray:
    """Metres from the Earth's centre, shape (3, ...), of positions in degrees."""
    lat, lon = np.radians(lat), np.radians(lon)
    return EARTH_RADIUS * np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def degrees_of(points: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The latitude and longitude above points, shape (3, ...)."""
    x, y, z = points
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))


def squared_chords(a: FloatArray, b: FloatArray) -> FloatArray:
    """Squared straight distances between points. Within 100 km a chord is under a metre short of its arc."""
    apart = a - b
    return np.einsum("i...,i...->...", apart, apart)


def metres_between(lat_a: ArrayLike, lon_a: ArrayLike, lat_b: ArrayLike, lon_b: ArrayLike) -> FloatArray:
    """Great-circle distances. The arguments broadcast."""
    lat_a, lon_a, lat_b, lon_b = np.broadcast_arrays(lat_a, lon_a, lat_b, lon_b)
    chords = np.sqrt(squared_chords(points_of(lat_a, lon_a), points_of(lat_b, lon_b)))
    return 2 * EARTH_RADIUS * np.arcsin(np.minimum(chords / (2 * EARTH_RADIUS), 1))
