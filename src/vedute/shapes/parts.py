"""From an outline and its cuts to the part that each of the given pixels lies in."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vedute.shapes.distance import distance_map
from vedute.shapes.outline import Outline

_SCALE = 0.5  # pixels of the canvas for each unit of the outline
_MARGIN = 4  # pixels
_CLEARANCE = 1.2  # pixels outside the outline at which the canvas is cleared
_SLIVER = 0.025  # of the diameter: what has less area than a square of this side is not a part
_SUBPIXEL_BITS = 6


def components(mask: NDArray, connectivity: int) -> tuple[NDArray, NDArray]:
    """Labels, and each one's left, top, width, height and area. Those of the background, label 0, are all 0."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=connectivity)
    stats[0] = 0
    return labels, stats


def split(outline: Outline, ends: NDArray[np.intp], box: NDArray) -> tuple[NDArray, NDArray[np.bool_]]:
    """The nearest part to each given pixel in a box, and which cuts part something: a lone cut to a hole does not.

    `ends` is the (cuts, 2) samples that the cuts join, and `box` is left, top, width and height.
    """
    points, outwards = outline.points * _SCALE + _MARGIN, -outline.inwards
    canvas = _filled(points, outwards, outline.starts[1:-1])
    # The pixels stand a little outside the outline, so each cut is carried on straight out of the shape.
    cuts, beyond = points[ends], points[ends] + 2.5 * outwards[ends]
    paths = np.concatenate([beyond[:, :1], cuts, beyond[:, 1:]], axis=1)
    cv2.polylines(canvas, list(np.rint(paths).astype(np.int32)), False, 0)
    parts, stats = components(canvas, connectivity=4)
    areas = stats[:, cv2.CC_STAT_AREA]
    sliver = areas < min((_SLIVER * _SCALE * outline.diameter) ** 2, areas.max())
    parts = parts[tuple(distance_map(sliver.take(parts)).source)]
    along = cuts[:, 1] - cuts[:, 0]
    aside = 2 * along[:, ::-1] * (1, -1) / np.linalg.norm(along, axis=1, keepdims=True)
    left, right = (parts[tuple(np.rint(cuts.mean(axis=1) + way * aside).astype(np.intp).T[::-1])] for way in (1, -1))
    stray = ~np.isin(np.arange(len(areas)), [left, right])
    if (stray & ~sliver).any():  # the canvas broke at a neck too thin for it, where there is no cut
        parts = parts[tuple(distance_map(stray.take(parts)).source)]
    warp = np.column_stack([_SCALE * outline.pose, _SCALE * (outline.pose @ box[:2] + outline.offset) + _MARGIN])
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(parts, warp, box[2:].tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE), left != right


def _filled(points: NDArray, outwards: NDArray, starts: NDArray) -> NDArray[np.uint8]:
    canvas = np.zeros(np.ceil(points.max(axis=0)[::-1]).astype(int) + _MARGIN, np.uint8)
    fixed = np.rint(points * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.fillPoly(canvas, np.split(fixed, starts), 1, cv2.LINE_4, _SUBPIXEL_BITS)
    hairs = cv2.morphologyEx(canvas, cv2.MORPH_TOPHAT, np.ones((3, 3), np.uint8))
    # Filling closes narrow slits, and a cut that ended in one would part nothing. Clearing reopens them, sparing hairs.
    around = np.rint(points + _CLEARANCE * outwards).astype(np.int32)
    cv2.polylines(canvas, np.split(around, starts), True, 0, 1, cv2.LINE_4)
    return canvas | hairs
