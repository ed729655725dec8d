"""Compressing a collection to its views, which become a small collection of their own (Yang 2011, ch. 6)."""

import os
from dataclasses import dataclass

import numpy as np

from vedute.arguments import as_path
from vedute.errors import VeduteError
from vedute.mining.check import check
from vedute.pipeline.progress import Progress
from vedute.queries.kept_views import Compression, kept_views
from vedute.queries.reading import CollectionInput, reading
from vedute.queries.scanning import positioned
from vedute.queries.subsets import Subset, nodes_of
from vedute.store.copying import copy_photos, pin_contents
from vedute.store.folder import is_collection, open_for_writing


@dataclass(frozen=True)
class Compressed:
    path: str
    photos: int  # that the views were chosen from; copies count once
    views: int
    compression: float  # the share of the photos left out
    without_position: int  # views that can locate nothing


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
    if is_collection(folder):
        raise VeduteError(f"{folder} is already a collection; name a new or empty folder")
    with reading(collection) as snapshot:
        if folder.resolve().is_relative_to(snapshot.store.folder):
            raise VeduteError(f"{folder} lies inside the collection; name a folder outside it")
        among = positioned(snapshot) if located else nodes_of(snapshot, Subset()).among
        views = kept_views(snapshot.crowd, compression, among=among, pinned=snapshot.marked("pinned"))
        if not len(views):
            raise VeduteError("no view would be left; lower --support or raise --keep")
        numbers = snapshot.columns.shown[views]
        with open_for_writing(folder) as store, store.catalogue.writing():
            copy_photos(snapshot.store, store, numbers)
            # No two views match, so nothing else would hold them in order.
            pin_contents(store, zip(snapshot.columns.content[numbers].tolist(), snapshot.names(numbers), strict=True))
        photos, unplaced = int(among.sum()), int(np.isnan(snapshot.columns.lat[numbers]).sum())
    check(folder, progress=progress or Progress())  # this also indexes and publishes
    return Compressed(str(folder.resolve()), photos, len(views), round(1 - len(views) / photos, 4), unplaced)
