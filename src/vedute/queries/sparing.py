"""Which files of a stack can be deleted with nothing lost, and what that would free. People act on this list.

It goes by the disk as it is now, since files may have been moved, edited or deleted after they were mined.
"""

import io
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from PIL import Image

from vedute.errors import UnreadablePhoto
from vedute.photos.formats import HEIF_ENDINGS, boxes
from vedute.photos.jpeg_xl import JpegXl
from vedute.store.file_table import File

# Why a file is not among the rest.
Reason = Literal[
    "best",
    "pinned",
    "set apart",
    "raw",
    "frames",
    "linked",
    "unchecked",
    "changed",
    "unreachable",
    "best unavailable",
    "outside the subset",
]

_MAY_HAVE_FRAMES = ".gif", ".png", ".apng", ".tif", ".tiff", ".webp", ".avif"


class Candidate(NamedTuple):
    path: str
    file: File | None  # as it was mined; None if it has been found changed since
    is_raw: bool
    family: int  # the same for versions of one exposure
    reason: Reason | None  # if the caller has one


class Spared(NamedTuple):
    reasons: list[Reason | None]
    frees: int  # bytes


def spare(stack: Sequence[Candidate], twins: Sequence[str]) -> Spared:
    """The best comes first. `twins` are the paths of files outside the stack that have the bytes of one within it."""
    statuses = [_status(candidate.path) for candidate in stack]
    faults = list(map(_fault, stack, statuses))
    reasons = [candidate.reason or fault for candidate, fault in zip(stack, faults, strict=True)]
    if faults[0]:
        return Spared([reason or "best unavailable" for reason in reasons], 0)
    _keep_raw_files(stack, reasons, faults)
    contents = [own.file and own.file.content for own in stack]
    for at, own in enumerate(stack):
        if not reasons[at] and contents[at] != contents[0] and _has_more_frames(own.path):
            reasons[at] = "frames"
    # Links, linked folders and second mounts all give one file two paths. Deleting a link itself frees nothing.
    inodes = [_inode(candidate.path, status) for candidate, status in zip(stack, statuses, strict=True)]
    needed = {_inode(path, _status(path)) for path in twins}
    needed |= {inodes[at] for at, own in enumerate(stack) if reasons[at] or os.path.islink(own.path)}  # noqa: PTH114
    names, sizes = defaultdict(set), {}
    for at, (inode, status) in enumerate(zip(inodes, statuses, strict=True)):
        if inode in needed:
            reasons[at] = reasons[at] or "linked"
        elif status:
            names[inode].add(os.path.realpath(stack[at].path) if status.st_nlink > 1 else "")
            if len(names[inode]) >= status.st_nlink:  # the bytes go with the last hard link
                sizes[inode] = status.st_size
    return Spared(reasons, sum(sizes.values()))


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116 (a Path per file is slow)
    except (OSError, ValueError):  # also within an archive, or on a server
        return None


def _inode(path: str, status: os.stat_result | None) -> object:
    """Some network disks number no files."""
    return status and ((status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path))


def _fault(candidate: Candidate, status: os.stat_result | None) -> Reason | None:
    if not status:
        return "unreachable"
    file = candidate.file
    return None if file and (status.st_size, status.st_mtime_ns) == (file.size, file.modified_ns) else "changed"


def _has_more_frames(path: str) -> bool:
    """Only the first page or frame was compared. One that cannot be opened is taken to have more."""
    name = path.lower()
    try:
        if name.endswith(".jxl"):
            return JpegXl(io.BytesIO(Path(path).read_bytes())).may_be_animated
        if name.endswith(HEIF_ENDINGS):
            with Path(path).open("rb") as file:  # a library of phone photos is too large to read whole
                return b"msf1" in bytes(dict(boxes(file.read(256)))[b"ftyp"])  # the brand of a sequence
        if not name.endswith(_MAY_HAVE_FRAMES):
            return False
        with Image.open(path) as image:
            return getattr(image, "is_animated", False)
    except (OSError, LookupError, ValueError, EOFError, SyntaxError, UnreadablePhoto, Image.DecompressionBombError):
        return True


def _keep_raw_files(stack: Sequence[Candidate], reasons: list[Reason | None], faults: Sequence[Reason | None]) -> None:
    """One goes only for the very same bytes, or with all of its shot while the best shot keeps its own."""
    best = stack[0].family
    for at in sorted((at for at, own in enumerate(stack) if own.is_raw), key=lambda at: stack[at].family != best):
        if reasons[at] or not (file := (own := stack[at]).file):
            continue
        kept = [other for other, reason, fault in zip(stack, reasons, faults, strict=True) if reason and not fault]
        has_twin = any(other.file and other.file.content == file.content for other in kept)
        is_outdone = own.family not in {k.family for k in kept} and best in {k.family for k in kept if k.is_raw}
        if stem_of(own.path) in {stem_of(other.path) for other in kept} or not (has_twin or is_outdone):
            reasons[at] = "raw"


def stem_of(path: str) -> str:
    """What a camera's RAW file and its JPEG have in common."""
    return path.rpartition(".")[0].casefold()
