"""Reading a photo's bytes, wherever they are."""

from pathlib import Path

from vedute.photos.decoding import read_file


def read_original(path: str) -> bytes:
    """The bytes behind a photo's `path`. Raises `UnreadablePhoto`."""
    return read_file(Path(path))
