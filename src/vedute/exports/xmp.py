"""XMP sidecars with a rating, the scene's keyword and, when asked, an estimated position."""

import contextlib
import os
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from PIL.ExifTags import Base

from vedute.errors import VeduteError
from vedute.exports.chosen import original_bytes
from vedute.exports.formats import Export, Exported
from vedute.exports.image_names import common_folder
from vedute.exports.positions import estimated_positions
from vedute.exports.targets import all_or_nothing, files_below, portable
from vedute.exports.xmp_merging import has_users_position, merge_estimate, merge_keywords, merge_rating, users_rating
from vedute.exports.xmp_packet import Packet
from vedute.photos.embedded import read_embedded
from vedute.photos.exclusions import folded
from vedute.photos.finding import list_sidecars
from vedute.photos.metadata_blocks import metadata_blocks
from vedute.photos.sidecar_names import SidecarIndex
from vedute.photos.xmp import MAX_XMP_BYTES, holds_estimate, xmp_properties
from vedute.queries.locate import Location
from vedute.queries.scene_names import scene_names
from vedute.queries.views import USUAL_VIEWS
from vedute.store.summary import Photo


@dataclass(frozen=True)
class Sidecars(Exported):
    merged: int  # that were made from an existing sidecar
    ratings_kept: int  # the user's own
    estimates: int


def write(export: Export, *, beside: bool = False, estimates: bool = False) -> Sidecars:
    if not beside and (other := next((f for f in files_below(export.path) if f.suffix.lower() != ".xmp"), None)):
        raise VeduteError(
            f"{export.path} holds other files, such as {other.name}; name a folder for sidecars alone, "
            "or add --beside to write them beside the photos there"
        )
    sidecars_in = cache(list_sidecars)
    neighbours = {photo: _sidecar_of(photo, sidecars_in(Path(photo.path).parent)) for photo in export.chosen.photos}
    targets = _beside(export, neighbours) if beside else _apart(export)
    located = estimated_positions(export) if estimates else {}
    keywords = _scene_keywords(export)
    counts = Counter(merged=0, ratings_kept=0, estimates=0)

    with all_or_nothing(export.path) as stage:
        if not export.path.exists():
            stage(export.path).mkdir()
        for target, photo in targets.items():
            existing = {path: _read(path) for path in (target, neighbours[photo]) if path and path.exists()}
            packets = [packet for _, packet in existing.values()] or [Packet()]
            counts["merged"] += bool(existing)
            counts.update(_merge(packets, photo, _stars(export, photo), located.get(photo.photo)))
            merge_keywords(packets[0], keywords.get(photo.scene), photo.tags)
            # An untouched file spares the next mining run, and the user's photo manager, from reading it again.
            if (data := bytes(packets[0])) != existing.get(target, [None])[0]:
                stage(target).write_bytes(data)

    outside = sum(not Path(photo.path).is_relative_to(export.path.resolve()) for photo in neighbours) if beside else 0
    notes = [f"Left out {outside:,} of the photos, which are not below {export.path}."] * (outside > 0)
    record: dict[str, Any] = {**vars(export.done(len(targets), *notes)), **counts}
    return Sidecars(**record)


def _merge(packets: list[Packet], photo: Photo, stars: int, estimate: Location | None) -> dict[str, int]:
    """Edit the first packet. What the user has put in any of them, or in the photo's own file, comes before ours."""
    packet, original = packets[0], original_bytes(photo)
    rating = next(filter(None, (users_rating(other.as_read) for other in packets)), None) or _rating_within(original)
    merge_rating(packet, rating or str(stars))
    is_recorded = (
        photo.lat is not None
        or any(has_users_position(other.as_read) for other in packets)
        or read_embedded(original).lat is not None
    )
    if is_recorded and holds_estimate(packet.as_read):
        merge_estimate(packet, None)
    elif estimate and not is_recorded:
        merge_estimate(packet, estimate)
    return {"ratings_kept": rating is not None, "estimates": estimate is not None and not is_recorded}


def _stars(export: Export, photo: Photo) -> int:
    view, columns = export.chosen.ranked.get(photo.photo), export.snapshot.columns
    if view is None:  # a copy, or excluded
        return 1
    if export.chosen.is_views or view.pinned or (view.rank <= USUAL_VIEWS and view.covers > 1):
        return 5
    if photo.scene is None:
        return 2
    return 4 if columns.shown[columns.scene_views[photo.scene - 1]] == export.snapshot.number_of(photo) else 3


def _scene_keywords(export: Export) -> dict[int | None, str]:
    names = scene_names(export.snapshot, {photo.scene for photo in export.chosen.photos if photo.scene})
    return {scene: f"Scene {scene}" + (f": {named.name}" if named.name else "") for scene, named in names.items()}


def _rating_within(original: bytes) -> str | None:
    blocks = metadata_blocks(original)
    with contextlib.suppress(ValueError):
        if isinstance(blocks.xmp, bytes) and (rating := users_rating(xmp_properties(blocks.xmp))):
            return rating
    stars = blocks.exif.get(Base.Rating)
    return str(stars) if stars in range(1, 6) else None


def _sidecar_of(photo: Photo, index: SidecarIndex) -> Path | None:
    return next((Path(path) for path in index.of("", Path(photo.path).name) if path.lower().endswith(".xmp")), None)


def _beside(export: Export, neighbours: dict[Photo, Path | None]) -> dict[Path, Photo]:
    """A RAW file and its JPEG may share a sidecar, which then speaks for the one that is not the copy."""
    folder = export.path.resolve()
    below = [photo for photo in neighbours if Path(photo.path).is_relative_to(folder)]
    if neighbours and not below:
        raise VeduteError(f"none of the photos is below {export.path}; with --beside, name the folder that holds them")
    if loose := next((photo.path for photo in below if not os.path.isfile(photo.path)), None):  # noqa: PTH113
        raise VeduteError(f"{loose} is not a file on disk, so nothing can be written beside it")
    copies_first = sorted(below, key=lambda photo: photo.duplicate_of is None)
    return {neighbours[photo] or Path(f"{photo.path}.xmp"): photo for photo in copies_first}


def _apart(export: Export) -> dict[Path, Photo]:
    """Laid out as the photos are, so that the folder can be copied over theirs."""
    photos = export.chosen.photos
    folder = common_folder(export.snapshot, photos)
    targets: dict[str, tuple[Path, Photo]] = {}
    for photo in photos:
        name = Path(photo.path).relative_to(folder).as_posix() if folder else photo.photo
        # The name of an archive's member, or of an address, must not lead out of the folder.
        parts = name.split("/") if folder else [portable(part) for part in name.split("/")]
        target = export.path.joinpath(*parts[:-1], f"{parts[-1]}.xmp")
        key = str(target) if folder else folded(str(target))
        if key in targets:
            raise VeduteError(f"{photo.photo} and {targets[key][1].photo} would have the same sidecar, {target}")
        targets[key] = target, photo
    return dict(targets.values())


def _read(sidecar: Path) -> tuple[bytes, Packet]:
    try:
        if not sidecar.is_file():
            raise ValueError("not a regular file")
        with sidecar.open("rb") as file:
            data = file.read(MAX_XMP_BYTES + 1)
        return data, Packet(data)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise VeduteError(f"cannot merge into {sidecar}: {reason}. Mend or move it; nothing was written") from None
