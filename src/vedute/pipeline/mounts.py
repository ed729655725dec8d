"""Disks mounted below a source.

Once such a disk is unplugged, its mount point looks just like a folder whose photos were deleted. So the folders on
other disks are noted while they can be told apart.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from vedute.photos.finding import Listing
from vedute.store.files import Source


def find_mounts(source: Source, listing: Listing, before: Sequence[str]) -> tuple[list[str], list[str]]:
    """The folders below a source where another disk begins: those that hold photos, and those now unplugged."""
    if not source.is_folder:
        return [], []
    inmost = {PurePosixPath(folder) for folder in {found.relative.rpartition("/")[0] for found in listing.files}}
    folders = {folder for path in inmost for folder in (path, *path.parents)}
    disks = {folder: _disk_of(source, str(folder)) for folder in folders}
    plugged = sorted(str(folder) for folder, disk in disks.items() if disk != disks[folder.parent])
    empty = [path for path in map(PurePosixPath, before) if path not in folders]
    unplugged = [p for p in empty if _disk_of(source, str(p)) in (None, _disk_of(source, str(p.parent)))]
    return plugged, [str(path) for path in unplugged]


def _disk_of(source: Source, folder: str) -> int | None:
    with suppress(OSError):
        return Path(source.path_of(folder)).stat().st_dev
    return None
