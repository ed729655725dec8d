"""The pictures, vectors and collections that features are timed on. Their attributes fill the blanks in table.py.

Each is worked out when it is first needed, and is None where the input has no such thing.
"""

import csv
import hashlib
import itertools
import shutil
from collections import Counter
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

import vedute
from benchmarks.harness.odd_photos import detailed_picture
from benchmarks.harness.synthetic import synthetic_collection
from benchmarks.harness.timing import VEDUTE, cost_of
from benchmarks.vectors.data import write as write_vectors
from vedute.simulation.render import take_shot

QUERIES, TRIP, DIMENSIONS = 100, 20, 384
PHOTOS_AN_OWNER = PHOTOS_A_THEME = 25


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
            f"vectors-{self.size}", lambda folder: write_vectors(self.bench.files, folder, self.size, 1000)
        )

    @cached_property
    def indexes(self):
        (folder := self.bench.vacant("indexes")).mkdir()
        return folder

    base = property(lambda self: self._folder / "base.npy")
    queries = property(lambda self: self._folder / "queries.npy")
    truth = property(lambda self: self._folder / "truth.npy")


class Mined(Given):
    """A collection that is there already. Whatever writes gets a copy."""

    source = labels = positions = archive = moved = trip = None

    def __init__(self, bench, title, path=None):
        super().__init__(bench, title)
        self._path, self.gazetteer = path, self._beside("gazetteer.csv")

    @cached_property
    def path(self):
        return self._path or self._made_by_this_code()

    @property
    def copy(self):
        """Shards never change, so links to them do. Its stacks have yet to be found."""

        def copy_file(old, new):
            Path(new).symlink_to(old) if Path(old).parent.name == "shards" else shutil.copy(old, new)

        return shutil.copytree(self.path, self.out, copy_function=copy_file, ignore=lambda *_: ["comparisons.npz"])

    @cached_property
    def photos(self):
        with vedute.open(self.path) as collection:
            return collection.photos()

    @property
    def size(self):
        return len(self.photos)

    @cached_property
    def has_originals(self):
        return Path(self.photos[0].path).exists() or None

    @cached_property
    def _queries(self):
        return itertools.cycle(np.random.default_rng(0).permutation(self.size)[:QUERIES])

    @property
    def name(self):
        """Another photo each time."""
        return self.photos[next(self._queries)].photo

    @property
    def query(self):
        """Another photo's file each time."""
        return self.has_originals and self.photos[next(self._queries)].path

    @cached_property
    def stranger(self):
        """A photo that matches nothing, so that a search tries all that it can."""
        path = self.bench.vacant("stranger") / "stranger.jpg"
        path.parent.mkdir()
        Image.fromarray(skimage.data.rocket()).save(path, quality=92)
        return self.has_originals and path

    @cached_property
    def words(self):
        with vedute.open(self.path) as collection:
            return "street" if collection.settings.text_search else None

    def prepare(self):
        return self.photos

    def start_feature(self):
        super().start_feature()
        vars(self).pop("_queries", None)

    @cached_property
    def _pair(self):
        with vedute.open(self.path) as collection:
            return next((view.members for view in collection.views() if len(view.members) > 1), (None, None))

    a = property(lambda self: self._pair[0])
    b = property(lambda self: self._pair[1])

    @cached_property
    def _tags(self):
        return Counter(tag for photo in self.photos for tag in photo.tags).most_common() or [(None, 0)]

    tag = property(lambda self: self._tags[0][0])
    rare_tag = property(lambda self: self._tags[-1][0])

    @cached_property
    def owner(self):
        return next((photo.owner for photo in self.photos if photo.owner), None)

    @cached_property
    def since(self):
        days = sorted(photo.taken[:10] for photo in self.photos if photo.taken)
        return days[len(days) // 2] if days else None

    @cached_property
    def bbox(self):
        """The western half of the photos."""
        longitudes = [photo.lon for photo in self.photos if photo.lon is not None]
        return f"-180,-85,{np.median(longitudes)},85" if longitudes else None

    @cached_property
    def embeddings(self):
        """Invented, in clusters."""
        random, path = np.random.default_rng(0), self.bench.vacant("embeddings") / "embeddings.npz"
        centres = random.standard_normal((max(2, self.size // PHOTOS_A_THEME), DIMENSIONS), np.float32)
        vectors = random.choice(centres, self.size) + random.standard_normal((self.size, DIMENSIONS), np.float32) / 2
        path.parent.mkdir()
        np.savez(path, names=[photo.photo for photo in self.photos], vectors=vectors)
        return self.has_originals and path

    @cached_property
    def with_meaning(self):
        if not self.embeddings:
            return None
        path = self.copy.rename(self.bench.vacant("with-meaning"))
        cost_of(*VEDUTE, "mine", "-o", path, "--embeddings", self.embeddings, "--predictor", "none")
        return path

    @cached_property
    def edges(self):
        path = self.bench.vacant("edges") / "edges.csv"
        path.parent.mkdir()
        cost_of(*VEDUTE, "export", self.path, "--format", "edges", "-o", path)
        return path

    @property
    def pin(self):
        (path := self.out).write_text('{"mark": "pinned"}')
        return path

    def _beside(self, name):
        return path if (path := self.bench.photos.parent / name).exists() else None

    def _made_by_this_code(self):
        """A kept collection may not be what a changed vedute would make, so its name holds a hash of the code."""
        code = b"".join(path.read_bytes() for path in sorted(Path(vedute.__file__).parent.rglob("*.py")))
        name = f"{self.title}-{hashlib.sha256(code).hexdigest()[:8]}.vedute"
        for earlier in (self.bench.work / "inputs").glob(f"{self.title}-*.vedute"):
            if earlier.name != name:
                shutil.rmtree(earlier)
        return self.bench.kept(name, self._make)


class Synthetic(Mined):
    """A catalogue of 100,000 photos with full metadata, but neither features nor originals."""

    def _make(self, folder):
        synthetic_collection(folder)


class Real(Mined):
    """PHOTOS or the first of them, with their positions, and with invented owners, times and tags."""

    def __init__(self, bench, title, count=None):
        super().__init__(bench, title)
        self._count = count

    def _first(self, count, name):
        def fill(folder):
            for path in self.bench.files[:count]:
                target = folder / path.relative_to(self.bench.photos)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, target)

        return self.bench.kept(f"{name}-{count}", fill)

    @cached_property
    def source(self):
        return self._first(self._count, "first") if self._count else self.bench.photos

    @cached_property
    def moved(self):
        return self._count and self._first(self._count, "moved")

    @cached_property
    def trip(self):
        return self._first(TRIP, "first")

    @cached_property
    def archive(self):
        return self._count and shutil.make_archive(self.bench.vacant("archive") / "photos", "zip", self.source)

    @cached_property
    def labels(self):
        def fill(folder):
            rows = [("photo", "owner", "taken", "tags")]
            for n, path in enumerate(self.bench.files[: self._count]):
                taken, tags = datetime(2020, 1, 1) + timedelta(hours=n), f"topic-{n % 20}" + ";city" * (n % 2)
                rows.append((path.relative_to(self.bench.photos), f"owner-{n // PHOTOS_AN_OWNER}", taken, tags))
            with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows(rows)

        return self.bench.kept(f"labels-{self.title}", fill) / "labels.csv"

    @property
    def positions(self):
        return self._beside("metadata.csv") or self.labels

    def _make(self, folder):
        cost_of(*VEDUTE, "mine", self.source, "-o", folder, "--metadata", self.labels, "--metadata", self.positions)
