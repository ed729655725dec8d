"""A COLMAP database of cameras, keypoints and verified matches, ready for its mapper."""

import itertools
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vedute.errors import VeduteError
from vedute.exports.colmap.bindings import Image, can_start_from, pycolmap, two_view_geometry, write_camera, write_image
from vedute.exports.colmap.cameras import SHARING, StoredFrame, focal_prior
from vedute.exports.colmap.components import Components
from vedute.exports.colmap.pairs import image_names
from vedute.exports.colmap.sparse import MIN_PHOTOS
from vedute.exports.formats import Export, Exported, original_bytes
from vedute.exports.staging import all_or_nothing
from vedute.ids import ContentId
from vedute.methods import choose
from vedute.simd.threads import usable_cores
from vedute.store import pair_table
from vedute.store.features import FeatureReader
from vedute.store.summary import Photo
from vedute.wording import counted, first_few

_PAIRS_AT_ONCE = 256


@dataclass(frozen=True)
class ColmapDatabase(Exported):
    cameras: int
    pairs: int
    image_path: str | None  # the folder that the images' names are below


def write(export: Export, *, cameras: str = "exif") -> ColmapDatabase:
    choose("way of sharing cameras", cameras, SHARING)
    if any(Path(f"{export.path}-{journal}").exists() for journal in ("wal", "journal")):
        raise VeduteError(f"{export.path} is open in another program; close it, or name another file")
    snapshot, components = export.snapshot, Components.of(export)
    photos = components.photos
    frames = {
        content: StoredFrame.of(original_bytes(photo, content), (photo.width, photo.height))
        for content, photo in photos.items()
    }
    folder, names, notes = image_names(snapshot, list(photos.values()))
    edges = [edge for edge in pair_table.stored_edges(snapshot.store, photos) if edge.a in photos and edge.b in photos]

    with all_or_nothing(export.path) as stage:
        partial = stage(export.path)
        partial.touch()  # COLMAP's own failure to make it would not say why
        try:
            with pycolmap.Database.open(partial) as database, pycolmap.DatabaseTransaction(database):
                writer = _Writer(database, FeatureReader.of(snapshot.store), snapshot.store.settings.tolerance)
                for (content, photo), name in zip(photos.items(), names, strict=True):
                    writer.add_image(content, photo, name, frames[content], cameras)
                started = writer.add_matches(edges, components.number_of)
        except RuntimeError as error:
            raise VeduteError(f"cannot write {export.path}: {error}") from error

    if not edges:
        notes.append("No two of these photos match: there is nothing to build.")
    # A lone pair is worth a warning only where there is nothing else.
    least = min(MIN_PHOTOS, max(map(len, components.members), default=0))
    if stuck := [
        group for number, group in enumerate(components.members) if number not in started and len(group) >= least
    ]:
        which = first_few([f"{photos[group[0]].photo} ({counted(len(group), 'photo')})" for group in stuck])
        notes.append(
            f"In the component{'s' * (len(stuck) > 1)} of {which}, no pair has the sideways baseline that COLMAP's "
            "mapper wants to start from, as on a walk straight ahead. If it makes no model of them, give it "
            "--Mapper.init_max_forward_motion 1 --Mapper.init_min_tri_angle 2, or use the format colmap-model."
        )
    if unreadable := sum(frame.needs_converting for frame in frames.values()):
        notes.append(
            f"COLMAP cannot open {unreadable:,} HEIF, AVIF, JPEG XL or RAW photos; their keypoints are upright."
        )
    done = export.done(len(photos), *notes)
    return ColmapDatabase(**vars(done), cameras=len(writer.cameras), pairs=len(edges), image_path=folder)


class _Writer:
    def __init__(self, database: pycolmap.Database, features: FeatureReader, tolerance: float) -> None:
        self._database, self._features, self._tolerance = database, features, tolerance
        self._images: dict[int, Image] = {}
        self.cameras: dict[Hashable, pycolmap.Camera] = {}

    def add_image(self, content: ContentId, photo: Photo, name: str, frame: StoredFrame, sharing: str) -> None:
        key = frame.width, frame.height, SHARING[sharing](photo, frame)
        if key not in self.cameras:
            self.cameras[key] = write_camera(self._database, key[:2], focal_prior(photo, content, frame))
        camera, size = self.cameras[key], self._features.size(content)
        keypoints = frame.keypoints(self._features[content].frames, size)
        image = write_image(self._database, name, camera, keypoints)
        tolerance = self._tolerance * max(frame.width, frame.height) / max(size)
        self._images[content] = Image(image, camera, keypoints[:, :2].copy(), tolerance)

    def add_matches(self, edges: Sequence[pair_table.StoredEdge], component_of: Mapping[ContentId, int]) -> set[int]:
        """Returns the components in which the mapper has a pair to start from."""

        def geometry_of(edge: pair_table.StoredEdge) -> pycolmap.TwoViewGeometry:
            return two_view_geometry(self._images[edge.a], self._images[edge.b], edge.features.astype(np.uint32))

        started: set[int] = set()
        with ThreadPoolExecutor(usable_cores()) as threads:
            batches = (edges[start : start + _PAIRS_AT_ONCE] for start in range(0, len(edges), _PAIRS_AT_ONCE))
            geometries = itertools.chain.from_iterable(threads.map(geometry_of, batch) for batch in batches)
            for edge, geometry in zip(edges, geometries, strict=True):
                a, b = self._images[edge.a], self._images[edge.b]
                if component_of[edge.a] not in started and can_start_from(a, b, geometry):
                    started.add(component_of[edge.a])
                self._database.write_matches(a.id, b.id, edge.features.astype(np.uint32))
                self._database.write_two_view_geometry(a.id, b.id, geometry)
        return started
