"""Finding the photo that a user means by a name."""

import os
import posixpath
from collections.abc import Iterator, Sequence

from vedute.photos.exclusions import folded
from vedute.photos.finding import display_name


class PhotoNames:
    """Resolves names as people write them, given each photo's name and absolute path."""

    def __init__(self, photos: Sequence[tuple[str, str]]) -> None:
        # From the strictest reading to the loosest. None marks a key that several photos share.
        self._exact: dict[str, int | None] = {}
        self._whole: dict[str, int | None] = {}
        self._endings: dict[str, int | None] = {}
        self._stems: dict[str, int | None] = {}
        for index, (name, path) in enumerate(photos):
            loose_name, loose_path = _loose(name), _loose(path)
            endings = {*_endings(loose_name), *_endings(loose_path)}
            for table, keys in (
                (self._exact, {display_name(name), display_name(path)}),
                (self._whole, {loose_name, loose_path}),
                (self._endings, endings),
                (self._stems, {posixpath.splitext(ending)[0] for ending in endings}),
            ):
                for key in keys:
                    table[key] = None if key in table else index

    def find(self, written: str) -> int | None:
        """The index of the one photo meant; None if there is none, or if several could be."""
        loose = _loose(written)
        readings = [
            (self._exact, display_name(written)),
            (self._whole, loose),
            (self._endings, loose),
            (self._stems, loose),
        ]
        for table, key in readings:
            if key in table:
                return table[key]
        if not (loose.startswith("/") or loose[1:3] == ":/"):
            return None
        if os.path.exists(written):  # noqa: PTH110 (unlike Path.exists, this raises for no name)
            return self._whole.get(_loose(os.path.realpath(written)))  # through a link, or else another file
        # A path from before the photos were moved, or from another computer, still ends in the photo's name.
        return next((self._whole[ending] for ending in _endings(loose) if ending in self._whole), None)


def _loose(name: str) -> str:
    return posixpath.normpath(folded(display_name(name.strip())).replace("\\", "/"))


def _endings(path: str) -> Iterator[str]:
    """The path, and what is left as one leading folder after another is taken away."""
    while path:
        yield path
        path = path.partition("/")[2]
