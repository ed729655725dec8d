"""Shards: immutable, memory-mapped `.npy` files, each holding one record of named arrays.

A shard is named after the hash of its bytes. Writing one twice is harmless, and its name is its checksum.
"""

import contextlib
import functools
import gc
import hashlib
import io
import os
import re
import sys
import threading
import uuid
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from vedute.errors import DamagedCollection
from vedute.writing import write_whole

Arrays = Mapping[str, NDArray[Any]]

_FOLDER = "shards"
_FILES_WANTED = 10240  # the most that macOS grants
_SUFFIXES = (".npy", ".index", ".partial")
_PARSING = threading.Lock()


@functools.cache
def _mapped_at_once() -> int:
    """Each mapping holds a file descriptor, and matching a large collection reads all its shards in no order."""
    if sys.platform == "win32":
        return _FILES_WANTED // 2
    import resource

    allowed, most = (_FILES_WANTED if limit < 0 else limit for limit in resource.getrlimit(resource.RLIMIT_NOFILE))
    if allowed < (wanted := min(most, _FILES_WANTED)):
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
            allowed = wanted
    return min(allowed, _FILES_WANTED) * 2 // 5


def is_shard_name(name: str) -> bool:
    return re.fullmatch(r".+-[0-9a-f]{32}\.npy", name) is not None


class Shards:
    """The shards of one collection. It can be sent to another process, which maps them for itself."""

    def __init__(self, collection: Path) -> None:
        self.collection = collection
        self._folder = collection / _FOLDER
        self._opening = uuid.uuid4().hex
        # A bound method would make a reference cycle, which would keep the files mapped after their last use.
        self.read = functools.lru_cache(_mapped_at_once())(functools.partial(_map, collection, {}))

    def __reduce__(self) -> tuple[Any, ...]:
        return _in_this_process, (self.collection, self._opening)

    def write(self, kind: str, arrays: Arrays) -> str:
        """Store the arrays durably, and return the shard's name."""
        layout = np.dtype([(name, a.dtype, a.shape) for name, a in arrays.items()], align=True)
        header = io.BytesIO()
        np.lib.format.write_array_header_2_0(
            header, {"descr": np.lib.format.dtype_to_descr(layout), "fortran_order": False, "shape": ()}
        )
        # The record is written piece by piece, since a segment of the index is too large to hold twice.
        parts: list[Any] = [header.getvalue()]
        starts = [layout.fields[name][1] for name in arrays]  # type: ignore[index]
        for array, room in zip(arrays.values(), np.diff([*starts, layout.itemsize]), strict=True):
            parts += np.ascontiguousarray(array).reshape(-1).view(np.uint8).data, bytes(room - array.nbytes)
        digest = hashlib.sha256()
        for part in parts:
            digest.update(part)
        name = f"{kind}-{digest.hexdigest()[:32]}.npy"
        if not self.is_intact(name):
            write_whole(self._folder / name, *parts)
            _sync_names(self._folder)
        return name

    def damage(self, name: str) -> DamagedCollection:
        return _damage(self.collection, name)

    def is_intact(self, name: str) -> bool:
        try:
            with (self._folder / name).open("rb") as file:
                return name.endswith(f"-{hashlib.file_digest(file, 'sha256').hexdigest()[:32]}.npy")
        except FileNotFoundError:
            return False

    def anew(self) -> "Shards":
        """The same shards, mapped only while the result is held. A mapped file keeps its room when it is discarded."""
        return Shards(self.collection)

    def discard(self, names: Iterable[str]) -> None:
        """Delete shards that only carried work between tasks. Any that stay go with the next `keep_only`."""
        _undeletable([self._folder / name for name in names])

    def keep_only(self, names: Collection[str]) -> list[Path]:
        """Delete replaced shards, and whatever an interrupted run wrote but never recorded. Returns those that stay."""
        self.read.cache_clear()
        ours = (path for path in self._folder.glob("*") if path.suffix in _SUFFIXES)
        if left := _undeletable([path for path in ours if path.name not in names]):
            gc.collect()  # when Numba compiles a kernel, it leaves the call's arrays in a reference cycle
        return _undeletable(left)


def _map(collection: Path, layouts: dict[str, tuple[np.dtype, int]], name: str) -> Arrays:
    try:
        with (collection / _FOLDER / name).open("rb") as file:
            if name not in layouts:  # parsing the header costs more than mapping the file
                layouts[name] = _read_layout(file), file.tell()
            layout, offset = layouts[name]
            if layout.hasobject or not layout.names:
                raise ValueError("not a record of arrays")
            record = np.asarray(np.memmap(file, layout, "r", offset, (1,)))
    except PermissionError:
        raise
    except Exception as error:  # NumPy's header parser raises whatever Python's tokenizer does
        raise _damage(collection, name) from error
    return {field: record[field][0] for field in layout.names}


def _damage(collection: Path, name: str) -> DamagedCollection:
    return DamagedCollection(collection, f"the shard {name} is missing or damaged")


def _undeletable(paths: list[Path]) -> list[Path]:
    """Delete the files, and return those that stay."""
    for path in paths:
        with contextlib.suppress(OSError):  # on Windows, while a reader has it mapped
            path.unlink()
    return [path for path in paths if path.exists()]


@functools.lru_cache(1)
def _in_this_process(collection: Path, _opening: str) -> Shards:
    """The tasks of one update share their mappings, since each task reads from most of the shards."""
    return Shards(collection)


def _read_layout(file: BinaryIO) -> np.dtype:
    """NumPy parses the header with `ast`, which can fail when another thread parses too (CPython issue 106905)."""

    def read() -> np.dtype:
        file.seek(0)
        np.lib.format.read_magic(file)
        return np.lib.format.read_array_header_2_0(file)[2]

    with _PARSING:
        with contextlib.suppress(SystemError):  # the other thread need not be one of ours
            return read()
        return read()


def _sync_names(folder: Path) -> None:
    """Make a rename survive a power cut, before the catalogue relies on it. Windows and some network disks cannot."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
