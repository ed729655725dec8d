"""The distance map and medial axis beside SciPy's and scikit-image's: python benchmarks/shapes_speed.py SILHOUETTE"""

import argparse
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import distance_transform_edt
from skimage import morphology

from vedute.shapes import as_mask, distance_map, medial_axis


def milliseconds(function: Callable, mask: np.ndarray) -> float:
    return 1000 * min(timeit.repeat(partial(function, mask), timer=time.process_time, number=1, repeat=3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("silhouette", type=Path)
    image = Image.fromarray(as_mask(Image.open(parser.parse_args().silhouette))).convert("L")
    print("side  equal  CPU ms: distance, SciPy    axis, scikit-image    axis ns/pixel")
    for side in (256, 512, 1024, 2048):
        mask = np.asarray(image.resize((side, side), Image.Resampling.BILINEAR)) > 127
        equal = np.array_equal(distance_map(mask).distance, distance_transform_edt(mask).astype(np.float32))
        methods = distance_map, distance_transform_edt, medial_axis, morphology.medial_axis
        times = [milliseconds(method, mask) for method in methods]
        print(f"{side:4}  {equal}", *(f"{taken:11.1f}" for taken in times), f"{1e6 * times[2] / side**2:14.1f}")


if __name__ == "__main__":
    main()
