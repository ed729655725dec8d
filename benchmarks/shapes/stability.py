"""How often turning or scaling keeps the number of parts: python -m benchmarks.shapes.stability FOLDER [--sheet FILE]

FOLDER holds silhouettes as PNG files, such as those of MPEG-7 CE-Shape-1.
"""

import argparse
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from vedute.drawing.decomposition import draw_parts
from vedute.drawing.sheet import contact_sheet
from vedute.shapes import as_mask, decompose

CHANGES = [(17, 1), (45, 1), (200, 1), (0, 0.5), (0, 0.75), (0, 1.5), (0, 2)]  # degrees, scale
DRAWS = 4  # of a random turn and scale together, for each shape


def changed(mask: np.ndarray, degrees: float, scale: float) -> np.ndarray:
    image = ImageOps.expand(Image.fromarray(mask).convert("L"), 4)
    image = ImageOps.scale(image, scale, Image.Resampling.BILINEAR)
    return np.asarray(image.rotate(degrees, Image.Resampling.BILINEAR, expand=True)) > 127


def report(name: str, copies: Iterable[list[np.ndarray]], parts: np.ndarray) -> np.ndarray:
    """How far the number of parts of each shape's copies is from its own."""
    apart = np.abs([[decompose(copy).parts for copy in own] for own in copies] - parts[:, None])
    print(f"{name:32}{np.mean(apart == 0):6.1%}, within one {np.mean(apart <= 1):.1%}", flush=True)
    return apart


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sheet", type=Path, help="where to save a contact sheet of the parts")
    arguments = parser.parse_args()
    paths = sorted(arguments.folder.glob("*.png"))
    masks = [as_mask(Image.open(path)) for path in paths]
    decompose(masks[0])
    start = time.process_time()
    results = [decompose(mask) for mask in masks]
    print(f"{len(masks)} shapes, {1000 * (time.process_time() - start) / len(masks):.0f} CPU ms each")
    print(f"{np.mean([result.parts for result in results]):.1f} parts on average")
    if arguments.sheet:
        tiles = [ImageOps.pad(draw_parts(result), (200, 200), color="white") for result in results]
        contact_sheet(tiles, [path.stem for path in paths], width=2600).save(arguments.sheet)
    parts = np.array([result.parts for result in results])
    poses = [[np.rot90(face, turns) for face in (mask, mask.T) for turns in range(4)][1:] for mask in masks]
    report("quarter turns and mirrors", poses, parts)
    apart = [
        report(f"turned {degrees} degrees, scaled {scale}", ([changed(mask, degrees, scale)] for mask in masks), parts)
        for degrees, scale in CHANGES
    ]
    print(f"{'all of those':32}{np.mean(np.equal(apart, 0)):6.1%}, within one {np.mean(np.less_equal(apart, 1)):.1%}")
    uniform = np.random.default_rng(0).uniform
    drawn = ([changed(mask, uniform(0, 360), 2 ** uniform(-1, 1)) for _ in range(DRAWS)] for mask in masks)
    report("both at random", drawn, parts)


if __name__ == "__main__":
    main()
