"""What the embeddings say of the originals, in one shard. A large collection has the file of an index beside it."""

import contextlib
import hashlib
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vedute.store.folder import Store
from vedute.store.shards import Shards

EMBEDDINGS = "embeddings"  # a channel with one field, "vector"


@dataclass(frozen=True, eq=False)
class EmbeddingTable:
    """A row for each original that has an embedding, unless noted."""

    contents: NDArray[np.int64]  # ascending
    vectors: NDArray[np.float32]  # of unit length
    theme: NDArray[np.int32]  # from 1, the largest first; 0 for none
    place: NDArray[np.int32]  # in its theme's order of views, from 0
    axes: NDArray[np.float32]  # (dimensions, 128): to the space of the index; empty without one

    def rows_of(self, contents: ArrayLike) -> NDArray[np.intp]:
        return rows_among(self.contents, contents)


def rows_among(ascending: NDArray[np.int64], contents: ArrayLike) -> NDArray[np.intp]:
    """Each content's row, or -1."""
    rows = np.searchsorted(ascending, contents).clip(max=len(ascending) - 1)
    return np.where(ascending[rows] == contents, rows, -1)


def load_embeddings(store: Store) -> EmbeddingTable | None:
    names = store.state.embedding_shards
    return read_embeddings(store.shards, names[0]) if names else None


def read_embeddings(shards: Shards, name: str) -> EmbeddingTable:
    try:
        meaning = EmbeddingTable(**shards.read(name))
    except TypeError:
        raise shards.damage(name) from None
    if not 0 <= meaning.theme.min() <= meaning.theme.max() <= len(meaning.theme):
        raise shards.damage(name)
    return meaning


def record_embeddings(
    store: Store, meaning: EmbeddingTable | None, save_index: Callable[[Path], None] | None = None
) -> None:
    names = [store.shards.write("meaning", vars(meaning))] if meaning else []
    if save_index:
        draft = store.folder / "shards" / f"{uuid.uuid4().hex}.partial"
        save_index(draft)
        names.append(_name_of(draft))
        with contextlib.suppress(PermissionError):  # on Windows, while a reader has the same bytes mapped
            draft.replace(draft.with_name(names[-1]))
    with store.catalogue.writing():
        store.state.embedding_shards = names


def is_index_intact(collection: Path, name: str) -> bool:
    path = collection / "shards" / name
    return path.is_file() and _name_of(path) == name


def _name_of(index: Path) -> str:
    """Like a shard's, an index's name is its checksum."""
    with index.open("rb") as file:
        return f"meaning-{hashlib.file_digest(file, 'sha256').hexdigest()[:32]}.index"
