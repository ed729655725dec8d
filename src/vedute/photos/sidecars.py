"""Combining a photo's embedded metadata with that of the files beside it."""

from collections.abc import Sequence
from pathlib import Path

from vedute.photos.json_sidecars import json_sidecar_metadata
from vedute.photos.metadata import Metadata, merged
from vedute.photos.xmp import MAX_XMP_BYTES, xmp_metadata

MAX_SIDECAR_BYTES = MAX_XMP_BYTES


def read_sidecars(paths: Sequence[str], embedded: Metadata) -> tuple[Metadata, list[tuple[str, str]]]:
    """Merge the sidecars, in the order given, over `embedded`; also returns (path, reason) for unreadable ones.

    Sidecars hold later corrections, so they win, except for the camera: they often leave out its serial number.
    """
    layers, unreadable = [], []
    for path in paths:
        try:
            layers.append(_read_sidecar(Path(path)))
        except OSError as error:
            unreadable.append((path, error.strerror or str(error)))
        except ValueError as error:
            unreadable.append((path, str(error)))
    return merged(Metadata(camera=embedded.camera), *layers, embedded), unreadable


def _read_sidecar(path: Path) -> Metadata:
    if path.stat().st_size > MAX_SIDECAR_BYTES:
        raise ValueError(f"larger than the limit of {MAX_SIDECAR_BYTES // 2**20} MiB")
    if not path.is_file():
        raise ValueError("not a regular file")
    read = xmp_metadata if path.suffix.lower() == ".xmp" else json_sidecar_metadata
    return read(path.read_bytes())
