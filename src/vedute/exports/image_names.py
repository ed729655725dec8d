"""Photos as COLMAP and hloc name them: by their path below one folder of images."""

import os
from collections.abc import Sequence
from pathlib import PurePath

from vedute.photos.finding import display_name
from vedute.queries.snapshot import Snapshot
from vedute.store.files import sources
from vedute.store.summary import Photo


def image_names(snapshot: Snapshot, photos: Sequence[Photo]) -> tuple[str | None, list[str]]:
    """The common folder, and each photo's path below it as the disk spells it. Without one, the photos' own names."""
    folder = common_folder(snapshot, photos)
    if folder is None:
        return None, [photo.photo for photo in photos]
    names = [PurePath(photo.path).relative_to(folder).as_posix() for photo in photos]
    return folder, [name if _is_text(name) else display_name(name) for name in names]


def common_folder(snapshot: Snapshot, photos: Sequence[Photo]) -> str | None:
    """The folder that holds every source, unless some of the photos are in archives or at addresses."""
    if not all(os.path.isfile(photo.path) for photo in photos):  # noqa: PTH113 (raises for no name)
        return None
    # A folder's location ends in a separator. Sources that list photos elsewhere need the photos' own folders too.
    places = [source.location for source in sources(snapshot.store)] + [photo.path for photo in photos]
    try:
        return os.path.commonpath({os.path.dirname(place) for place in places}) or None  # noqa: PTH120
    except ValueError:  # no sources, or on different drives
        return None


def _is_text(name: str) -> bool:
    return not any("\ud800" <= character <= "\udfff" for character in name)
