"""Parts against people's: python -m benchmarks.shapes.parts FOLDER

FOLDER holds shapes/NAME.json and majority/NAME.json from the 2D Shape Structure dataset (Carlier et al. 2016).
Errors are cross-validated by class. The last line is the weights fitted to all shapes, for vedute/shapes/salience.py.
"""

import argparse
import json
from collections import defaultdict
from functools import partial
from itertools import compress
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components
from scipy.stats import sem

from benchmarks.shapes.limbs import example, fit
from vedute.evaluation.partitions import compare_partitions
from vedute.shapes import decompose
from vedute.shapes.salience import limbs

SIDE = 400
FOLDS = 5
DEPTHS = (0.01, 0.02, 0.03, 0.04, 0.06, 0.09, 0.13)


def read_labels(folder: Path, name: str) -> np.ndarray:
    """People's parts as a label image. A part is a connected run of triangles that the majority gave one level."""
    shape = json.loads((folder / "shapes" / name).read_text())
    levels = np.array(json.loads((folder / "majority" / name).read_text())["majority"])
    points = np.array([(point["x"], point["y"]) for point in shape["points"]])
    points = (points - points.min(axis=0)) * (SIDE - 20) / np.ptp(points, axis=0).max() + 10
    triangles = np.array([list(triangle.values()) for triangle in shape["triangles"]])
    shared_vertices = (triangles[:, None, :, None] == triangles[None, :, None, :]).sum(axis=(2, 3))
    parts = connected_components((shared_vertices == 2) & (levels[:, None] == levels))[1]
    labels = np.zeros((SIDE, SIDE), np.uint8)
    for triangle, part in zip(triangles, parts, strict=True):
        cv2.fillConvexPoly(labels, np.rint(points[triangle] * 16).astype(np.int32), int(part) + 1, shift=4)
    return labels


def by_defects(mask: np.ndarray, depth: float) -> np.ndarray:
    """The baseline: join each deep convexity defect to the nearest other one that it can see."""
    canvas = mask.astype(np.uint8)
    contour = max(cv2.findContours(canvas, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len).reshape(-1, 2)
    defects = cv2.convexityDefects(contour, np.sort(cv2.convexHull(contour, returnPoints=False), axis=0))
    defects = np.empty((0, 4), int) if defects is None else defects.reshape(-1, 4)
    deep = contour[defects[defects[:, 3] / 256 > depth * SIDE, 2]]
    for point in deep:
        for other in sorted(deep, key=lambda other: np.linalg.norm(other - point))[1:]:
            x, y = np.rint(np.linspace(point, other, 50)).astype(int).T
            if mask[y, x].mean() > 0.95:
                cv2.line(canvas, point.tolist(), other.tolist(), 0, 2)
                break
    nearest = ndimage.distance_transform_edt(canvas == 0, return_distances=False, return_indices=True)
    return ndimage.label(canvas)[0][tuple(nearest)] * mask


def errors(labels: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    found = compare_partitions(labels, truth)
    return found.rand, found.hamming


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    names = sorted(path.name for path in (folder / "shapes").glob("*.json"))
    examples = [example(read_labels(folder, name)) for name in names]
    # No camel is fitted to while another is scored.
    folds = np.unique([name.split("-")[0] for name in names], return_inverse=True)[1] % FOLDS
    defects = np.array(
        [[errors(by_defects(each.truth > 0, depth), each.truth) for depth in DEPTHS] for each in examples]
    )
    rows = defaultdict(list)
    for fold in range(FOLDS):
        weights = fit(list(compress(examples, folds != fold)))
        best = defects[folds != fold, :, 0].mean(axis=0).argmin()
        print(f"fold {fold}: depth {DEPTHS[best]}, weights {weights.tolist()}")
        rows["convexity defects"].extend(defects[folds == fold, best])
        for each in compress(examples, folds == fold):
            rows["left whole"].append(errors(each.truth > 0, each.truth))
            for name, salience in {
                "limbs": partial(limbs, weights=weights),
                "short-cut": "short-cut",
                "people's choice of our cuts": lambda _, each=each: each.raw_agreement,
                "limbs as it ships, not held out": "limbs",
            }.items():
                rows[name].append(errors(decompose(each.truth > 0, salience=salience).labels, each.truth))
    print(
        f"{len(names)} shapes: Rand and Hamming errors, and their differences from the baseline's with standard errors"
    )
    for name, row in rows.items():
        gaps = np.subtract(row, rows["convexity defects"])
        columns = zip(np.mean(row, axis=0), gaps.mean(axis=0), sem(gaps), strict=True)
        print(f"{name:32}" + "    ".join("{:.3f} ({:+.3f} ± {:.3f})".format(*column) for column in columns))
    print(f"LIMB_WEIGHTS = {tuple(fit(examples).tolist())}")


if __name__ == "__main__":
    main()
