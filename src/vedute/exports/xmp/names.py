"""Which sidecars an export writes, and for which photo each of them speaks.

digiKam and darktable write `IMG.CR2.xmp`. Lightroom and Capture One know only `IMG.xmp`, which files of one stem share.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from vedute.errors import VeduteError
from vedute.exports.colmap.pairs import common_folder
from vedute.exports.file_names import portable
from vedute.exports.formats import Export
from vedute.ids import PhotoNumber
from vedute.photos.formats import RAW_SUFFIXES
from vedute.sources.exclusions import folded
from vedute.sources.folders import list_sidecars
from vedute.store.summary import Photo

_MAX_NAME_BYTES = 255


@dataclass(frozen=True)
class Sidecar:
    path: Path
    number: PhotoNumber  # of the photo that it speaks for
    sharers: tuple[PhotoNumber, ...]  # its copies that have the same stem, such as a JPEG's RAW file
    start: Path | None  # what it is made from while it does not exist
    neighbours: tuple[Path, ...]  # the sidecars that the photo has beside it


def sidecars(export: Export, photos: Sequence[Photo], *, beside: bool) -> tuple[list[Sidecar], set[PhotoNumber]]:
    """The sidecars in the export's folder of all the collection's `photos`, and the photos that have or share one."""
    places = _places_beside(export, photos) if beside else _places_apart(export, photos)
    stems: dict[tuple[Path, str], list[PhotoNumber]] = defaultdict(list)
    for number, place in places.items():
        stems[place.parent, folded(place.stem)].append(number)
    index_of, node = cache(list_sidecars), export.snapshot.columns.node
    found: dict[Path, Sidecar] = {}
    served, chosen = set(), set(export.chosen.numbers.tolist())
    for group in stems.values():
        # Lightroom gives IMG.xmp to the RAW file. If that is a copy of the JPEG beside it, the two are one photo.
        owners = [number for number in group if _is_raw(places[number])] or group
        sharing = [number for number in group if all(node[number] == node[owner] for owner in owners)]
        speaker = min(sharing, key=lambda n: (n not in chosen, photos[n].duplicate_of is not None), default=group[0])
        for number in group:
            original = Path(photos[number].path)
            neighbours = [
                Path(p) for p in index_of(original.parent).of("", original.name) if p.lower().endswith(".xmp")
            ]
            for path, start, is_shared in _named(places[number], original, neighbours, number in sharing, beside):
                speaks_for = speaker if is_shared else number
                sharers = tuple(other for other in sharing if is_shared and other != speaker)
                found.setdefault(path, Sidecar(path, speaks_for, sharers, start, tuple(neighbours)))
                served.add(number)
    return list(found.values()), served


def _named(
    place: Path, original: Path, neighbours: Sequence[Path], may_share: bool, beside: bool
) -> Iterator[tuple[Path, Path | None, bool]]:
    """Each sidecar of one photo, what it starts from, and whether it is named after the stem."""
    own = next((path for path in neighbours if folded(path.stem) == folded(original.name)), None)
    shared = next((path for path in neighbours if path != own), None) if may_share else None
    own_name, shared_name = (own.name if own else f"{place.name}.xmp"), (shared.name if shared else f"{place.stem}.xmp")
    # A new sidecar of a photo's own would hide the shared one from darktable.
    has_own = own is not None or (_fits(own_name, original) and not (beside and shared))
    if has_own:
        yield place.with_name(own_name), own or shared, False
    if may_share and _fits(shared_name, original) and (_is_raw(place) or not has_own or (beside and shared)):
        yield place.with_name(shared_name), shared, True


def _is_raw(path: Path) -> bool:
    return path.suffix[1:].lower() in RAW_SUFFIXES


def _fits(name: str, original: Path) -> bool:
    """Some systems count characters and not bytes, so whatever the photo's own name takes is possible too."""
    return len(os.fsencode(name)) <= max(_MAX_NAME_BYTES, len(os.fsencode(original.name)))


def _places_beside(export: Export, photos: Sequence[Photo]) -> dict[PhotoNumber, Path]:
    folder, chosen = export.path.resolve(), export.chosen.numbers.tolist()
    below = {number: path for number, path in _paths(photos) if path.is_relative_to(folder)}
    if chosen and not below:
        raise VeduteError(f"none of the photos is below {export.path}; with --beside, name the folder that holds them")
    if loose := next((below[n] for n in chosen if n in below and not os.path.isfile(below[n])), None):  # noqa: PTH113
        raise VeduteError(f"{loose} is not a file on disk, so nothing can be written beside it")
    return below


def _places_apart(export: Export, photos: Sequence[Photo]) -> dict[PhotoNumber, Path]:
    """Laid out as the photos are, so that the folder can be copied over theirs."""
    if folder := common_folder(export.snapshot, export.chosen.photos):
        paths = _paths(photos)
        return {number: export.path / path.relative_to(folder) for number, path in paths if path.is_relative_to(folder)}
    # The name of an archive's member, or of an address, must not lead out of the folder, or to another's sidecar.
    places: dict[str, tuple[PhotoNumber, Path]] = {}
    for number, photo in enumerate(photos):
        place = export.path.joinpath(*map(portable, photo.photo.split("/")))
        places.setdefault(folded(str(place)), (PhotoNumber(number), place))
    return dict(places.values())


def _paths(photos: Sequence[Photo]) -> list[tuple[PhotoNumber, Path]]:
    return [(PhotoNumber(number), Path(photo.path)) for number, photo in enumerate(photos)]
