"""The names of exported pictures."""

import posixpath
import re
import unicodedata
from collections.abc import Sequence
from pathlib import PurePosixPath

_NOT_PORTABLE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|[. ]$|^$')
_STEM_BYTES = 180  # leaves room for a prefix and suffixes, within the 255 that file systems allow
_ASCII_STEM = 120  # characters


def portable(name: str) -> str:
    """A name for one file or folder that every system accepts."""
    path = PurePosixPath(_NOT_PORTABLE.sub("_", name))
    return path.stem.encode()[:_STEM_BYTES].decode(errors="ignore") + path.suffix[:12]


def rank_prefix(rank: int, count: int) -> str:
    """It keeps names apart, and makes a file manager show `count` views in order."""
    return f"{rank:0{max(2, len(str(count)))}}-"


def ranked_name(photo: str, rank: int, count: int) -> str:
    return rank_prefix(rank, count) + portable(photo.rpartition("/")[2])


def ascii_names(photos: Sequence[str]) -> list[str]:
    """Names in ASCII with no folder, space or second dot, and distinct in any letter case.

    The reference implementation of Gaussian splatting decodes a name byte by byte, and some versions drop its folder.
    """
    common = PurePosixPath(posixpath.commonpath([posixpath.dirname(photo).lstrip("/") for photo in photos])).parts
    names, taken = [], set()
    for photo in (PurePosixPath(name.lstrip("/")) for name in photos):
        words = unicodedata.normalize("NFKD", "/".join([*photo.parent.parts[len(common) :], photo.stem]))
        plain = re.sub(r"[^\w-]+", "_", words.encode("ascii", "ignore").decode()).strip("_")[-_ASCII_STEM:] or "photo"
        stem, count = plain, 1
        while stem.lower() in taken:
            stem = f"{plain}-{(count := count + 1)}"
        taken.add(stem.lower())
        names.append(f"{stem}.jpg")
    return names
