"""Combining a photo's embedded metadata with that of the files beside it."""

from collections.abc import Callable, Sequence

from vedute.errors import UnreadablePhoto
from vedute.photos.decoding import read_file
from vedute.photos.json_sidecars import json_sidecar_metadata
from vedute.photos.metadata import Metadata, merged
from vedute.photos.xmp import MAX_XMP_BYTES, xmp_metadata

MAX_SIDECAR_BYTES = MAX_XMP_BYTES


def read_sidecars(
    paths: Sequence[str], embedded: Metadata, *, read: Callable[..., bytes] = read_file
) -> tuple[Metadata, list[tuple[str, str]]]:
    """Merge the sidecars, in the order given, over `embedded`; also returns (path, reason) for unreadable ones.

    Sidecars hold later corrections, so they win, except for the camera: they often leave out its serial number.
    """
    layers, unreadable = [], []
    for path in paths:
        try:
            parse = xmp_metadata if path.lower().endswith(".xmp") else json_sidecar_metadata
            layers.append(parse(read(path, most=MAX_SIDECAR_BYTES)))
        except (UnreadablePhoto, ValueError) as error:
            unreadable.append((path, str(error)))
    return merged(Metadata(camera=embedded.camera), *layers, embedded), unreadable
