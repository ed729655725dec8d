"""Embeddings that the user brings."""

import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vedute.errors import UsageError, VeduteError
from vedute.paths import as_path
from vedute.sources.folders import display_name
from vedute.sources.photo_names import PhotoNames
from vedute.store import file_table
from vedute.store.folder import Store
from vedute.vectors.batches import unit_vector

EmbeddingsInput = str | os.PathLike | Mapping[Any, ArrayLike]
_HOW_TO_SAVE = 'save it with numpy.savez("embeddings.npz", names=list(names), vectors=vectors)'


class Given(NamedTuple):
    names: list[str]
    vectors: NDArray[np.float32]  # (names, dimensions), of unit length


def read_embeddings(embeddings: EmbeddingsInput) -> Given:
    """From a mapping of photos' names to vectors, or an .npz file of `names` and `vectors`, or of such a mapping."""
    if isinstance(embeddings, str | os.PathLike):
        embeddings = _read_arrays(as_path(embeddings))
    if not isinstance(embeddings, Mapping) or not embeddings:
        raise UsageError("embeddings must be an .npz file, or a mapping from at least one photo's name to its vector")
    if "names" in embeddings or "vectors" in embeddings:
        names, vectors = np.asarray(embeddings.get("names")), np.asarray(embeddings.get("vectors"))
        if names.ndim != 1 or vectors.ndim < 2 or not 0 < len(names) == len(vectors):
            raise UsageError(
                "embeddings need names of shape (photos,) and vectors of shape (photos, dimensions), "
                f"not {names.shape or 'none'} and {vectors.shape or 'none'}"
            )
        return _checked(names.tolist(), vectors)
    return _checked(list(embeddings), list(embeddings.values()))


def _read_arrays(path: Path) -> dict[str, NDArray]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            return dict(arrays)
    except OSError as error:
        raise VeduteError(f"cannot read {path}: {error.strerror or error}") from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        problem = "holds pickled objects, which are never read" if "pickle" in str(error) else "is no sound .npz file"
        raise VeduteError(f"{path} {problem}; {_HOW_TO_SAVE}") from None


def _checked(keys: Sequence[Any], vectors: Sequence[Any] | NDArray) -> Given:
    named = [getattr(key, "photo", key) for key in keys]
    names = [os.fsdecode(name) if isinstance(name, bytes | os.PathLike) else str(name) for name in named]
    rows: dict[str, NDArray[np.float32]] = {}
    for name, vector in zip(names, vectors, strict=True):
        row = unit_vector(vector, f'the embedding of "{name}"')
        if rows and len(row) != (usual := len(rows[names[0]])):
            raise UsageError(f'the embedding of "{name}" has {len(row):,} dimensions, and the first has {usual:,}')
        if rows.setdefault(name, row) is not row and not np.array_equal(rows[name], row):
            raise UsageError(f'"{name}" has two different embeddings; name photos with their folders')
    return Given(list(rows), np.array(list(rows.values())))


def require_known_names(store: Store, given: Given) -> None:
    """Refuse embeddings of other photos altogether, before any of these are read."""
    files = {file.path: file.source.kind.name_of(file.relative) for file in file_table.files(store)}
    known = PhotoNames([(name, path) for path, name in files.items()])
    if files and all(known.find(name) is None for name in given.names):
        example = display_name(next(iter(files.values())))
        raise UsageError(f'no embedding names a photo: one is for "{given.names[0]}", and a photo is "{example}"')
