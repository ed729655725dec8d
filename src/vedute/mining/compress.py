"""Compressing a collection to its views, which become a small collection of their own (Yang 2011, ch. 6)."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vedute.errors import VeduteError
from vedute.mining.check import check
from vedute.paths import as_path
from vedute.places.geodesy import points_of
from vedute.progress import Progress
from vedute.queries.places.scan import nodes_with_position
from vedute.queries.snapshot import CollectionInput, Snapshot, reading
from vedute.queries.subsets import Subset, nodes_of
from vedute.store.copying import copy_photos
from vedute.store.folder import Store, is_collection, open_for_writing, start_afresh
from vedute.store.marks import Marked, copy_to_catalogue
from vedute.views.compression import Compression, kept_views
from vedute.views.graph import IntArray


@dataclass(frozen=True)
class Compressed:
    """What `Collection.compress` made.

    Attributes:
        path: The new collection's absolute path.
        photos: How many photos the views were chosen from. Copies count once.
        views: How many were kept.
        compression: The share of the photos left out.
        without_position: Views that can locate nothing.

    Examples:
        >>> made = collection.compress("small.vedute", support=1)
        >>> made.views, made.photos
        (2, 6)
    """

    path: str
    photos: int
    views: int
    compression: float
    without_position: int


def compress(
    collection: CollectionInput,
    path: str | os.PathLike,
    *,
    located: bool = False,
    progress: Progress | None = None,
    method: str = Compression.method,
    support: int | None = None,
    keep: float | None = None,
) -> Compressed:
    """Make a new collection at `path`. The originals may be offline.

    With `located`, views are chosen among the photos that have a position. The rest are as in `Compression`.
    """
    compression, folder = Compression(method, support, keep), as_path(path)
    if is_collection(folder) and not _is_unfinished(folder):
        raise VeduteError(f"{folder} is already a collection; name a new or empty folder")
    with reading(collection) as snapshot:
        if folder.resolve().is_relative_to(snapshot.store.folder):
            raise VeduteError(f"{folder} lies inside the collection; name a folder outside it")
        among = nodes_with_position(snapshot) if located else nodes_of(snapshot, Subset()).among
        photo_of_node, lat, lon = snapshot.columns.photo_of_node, snapshot.columns.lat, snapshot.columns.lon
        points, pinned = points_of(lat[photo_of_node], lon[photo_of_node]), snapshot.marked("pinned")
        views = kept_views(snapshot.ranking_inputs, compression, among=among, pinned=pinned, points=points)
        if not len(views):
            raise VeduteError("no view would be left; lower --support or raise --keep")
        copy_views(snapshot, views, folder)
        photos, unplaced = int(among.sum()), int(np.isnan(lat[photo_of_node[views]]).sum())
    check(folder, progress=progress or Progress())  # this also indexes and publishes
    return Compressed(str(folder.resolve()), photos, len(views), round(1 - len(views) / photos, 4), unplaced)


def copy_views(snapshot: Snapshot, views: IntArray, folder: Path) -> None:
    """Start a collection of these nodes, which `check` then finishes."""
    numbers = snapshot.columns.photo_of_node[views]
    # Few views match each other, so only pins would hold them in order.
    named = zip(snapshot.columns.content[numbers].tolist(), snapshot.names(numbers), strict=True)
    with open_for_writing(folder) as store:
        store.close()
        start_afresh(folder)  # an interrupted run may have had other options
        with store.catalogue.writing():
            copy_photos(snapshot.store, store, numbers)
            copy_to_catalogue(store, [Marked(content, name, "pinned") for content, name in named])
            store.state.is_compressing = True


def _is_unfinished(folder: Path) -> bool:
    """Whether the collection there is only what an interrupted `compress` left."""
    with contextlib.closing(Store(folder)) as store:
        return store.state.is_compressing or not store.catalogue.rows(
            "SELECT 1 FROM sources UNION SELECT 1 FROM forgotten"
        )
