"""A verified pair in COLMAP's terms."""

import copy
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vedute.exports.colmap_library import pycolmap

# What the mapper asks of its first pair, once it has relaxed its demands.
_STARTING_INLIERS = 50
_STARTING_ANGLE = math.radians(4)
_STARTING_FORWARD_MOTION = 0.95


@dataclass(frozen=True)
class Image:
    id: int
    camera: pycolmap.Camera
    points: NDArray[np.float32]  # (features, 2), in COLMAP's frame
    tolerance: float  # the collection's, in those pixels


def two_view_geometry(a: Image, b: Image, matches: NDArray[np.uint32]) -> pycolmap.TwoViewGeometry:
    """COLMAP's own E, F and H, and its verdict on which of them fits."""
    options = pycolmap.TwoViewGeometryOptions(detect_watermark=False)
    options.min_num_inliers = min(options.min_num_inliers, len(matches))
    options.ransac.max_error = max(options.ransac.max_error, 2 * a.tolerance, 2 * b.tolerance)
    options.ransac.random_seed = 0
    # The matches are verified already, so a model that fits most of them turns up within a few trials.
    options.ransac.min_num_trials, options.ransac.max_num_trials = 10, 50
    return pycolmap.estimate_two_view_geometry(a.camera, a.points, b.camera, b.points, matches, options)


def can_start_from(a: Image, b: Image, geometry: pycolmap.TwoViewGeometry) -> bool:
    """Whether the mapper, with its usual options, would take this for its first pair."""
    posed = copy.copy(geometry)
    return (
        len(geometry.inlier_matches) >= _STARTING_INLIERS
        and pycolmap.estimate_two_view_geometry_pose(a.camera, a.points, b.camera, b.points, posed)
        and posed.cam2_from_cam1 is not None
        and posed.tri_angle >= _STARTING_ANGLE
        and abs(posed.cam2_from_cam1.translation[2]) < _STARTING_FORWARD_MOTION
    )
