"""A zip of originals, made while it is sent."""

import io
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence

from vedute.errors import UnreadablePhoto
from vedute.exports.file_names import ranked_name
from vedute.ids import ContentId
from vedute.sources.originals import read_unchanged
from vedute.store.summary import Photo

_MISSING = "These originals have changed or could not be read, so their thumbnails stand in for them.\n\n"


class _Pipe(io.RawIOBase):
    """Cannot seek, so `zipfile` writes each byte once."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._parts.append(bytes(data))
        return len(data)

    def drain(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


def zipped(photos: Sequence[tuple[Photo, ContentId]], thumbnail: Callable[[Photo], bytes]) -> Iterator[bytes]:
    """Each photo comes with its content, and one is in memory at a time."""
    pipe, missing = _Pipe(), []
    with zipfile.ZipFile(pipe, "w") as archive:
        for rank, (photo, content) in enumerate(photos, 1):
            name = ranked_name(photo.photo, rank, len(photos))
            try:
                data = read_unchanged(photo.path, content)
            except UnreadablePhoto as error:
                missing.append(f"{photo.photo}: {error}\n")
                name, data = f"{name}.thumbnail.jpg", thumbnail(photo)
            archive.writestr(_entry(name), data)
            yield pipe.drain()
        if missing:
            archive.writestr(_entry("missing.txt"), (_MISSING + "".join(missing)).encode(errors="replace"))
    yield pipe.drain()


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name, time.localtime()[:6])
    entry.external_attr = 0o644 << 16
    return entry
