"""Reading a collection from the layers below `Collection`, which cannot import it."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol, TypeAlias

from vedute.queries.snapshot import Snapshot, Snapshots
from vedute.store.folder import Store


class Opened(Protocol):
    @property
    def path(self) -> Path: ...


CollectionInput: TypeAlias = Opened | str | os.PathLike  # a `Collection`, or its folder


@contextlib.contextmanager
def reading(collection: CollectionInput) -> Iterator[Snapshot]:
    """Writers wait until the block ends, so long work belongs after it."""
    folder = Path(collection).expanduser() if isinstance(collection, str | os.PathLike) else collection.path
    with contextlib.closing(Store(folder)) as store, Snapshots(store).latest() as snapshot:
        yield snapshot
