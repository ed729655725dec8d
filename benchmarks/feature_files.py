"""The pictures and vectors that features are timed on. Their attributes fill the blanks in feature_table.py."""

import itertools
from functools import cached_property

import numpy as np
import skimage.data
import vectors_data
from odd_photos import detailed_picture
from PIL import Image

from vedute.simulation.camera import take_shot


class Given:
    size = 0  # photos or vectors

    def __init__(self, bench, title):
        self.bench, self.title = bench, title

    def prepare(self):
        """Make what every feature needs, unless an earlier run kept it."""
        return self._folder

    def start_feature(self):
        folder = self.bench.vacant("out")
        folder.mkdir()
        self._outputs = (folder / str(number) for number in itertools.count())

    @property
    def out(self):
        """Another free path each time."""
        return next(self._outputs)


class Pictures(Given):
    """Two shots of one photo, and the silhouette of a horse."""

    def __init__(self, bench, photo_side, shape_side):
        super().__init__(bench, f"{photo_side} px photos, {shape_side} px shape")
        self._sides = photo_side, shape_side

    @cached_property
    def _folder(self):
        photo_side, shape_side = self._sides

        def fill(folder):
            for seed, name in enumerate(("a.jpg", "b.jpg")):
                take_shot(detailed_picture(self.bench.files), seed, side=photo_side).save(folder / name, quality=92)
            horse = Image.fromarray(~skimage.data.horse()).convert("L").resize((shape_side, shape_side))
            Image.fromarray(np.asarray(horse) > 127).save(folder / "shape.png")

        return self.bench.kept(f"pictures-{photo_side}-{shape_side}", fill)

    a = property(lambda self: self._folder / "a.jpg")
    b = property(lambda self: self._folder / "b.jpg")
    shape = property(lambda self: self._folder / "shape.png")


class Vectors(Given):
    """OpenCV's SIFT descriptors of PHOTOS, with 1,000 queries from other photos."""

    def __init__(self, bench, size):
        super().__init__(bench, f"{size:,} vectors")
        self.size, self.clusters, self.cells = size, size // 50, size // 768

    @cached_property
    def _folder(self):
        return self.bench.kept(
            f"vectors-{self.size}", lambda folder: vectors_data.write(self.bench.files, folder, self.size, 1000)
        )

    @cached_property
    def indexes(self):
        (folder := self.bench.vacant("indexes")).mkdir()
        return folder

    base = property(lambda self: self._folder / "base.npy")
    queries = property(lambda self: self._folder / "queries.npy")
    truth = property(lambda self: self._folder / "truth.npy")
