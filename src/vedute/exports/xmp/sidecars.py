"""XMP sidecars with stars for the chosen views, keywords for the rest and, when asked, an estimated position."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from PIL.ExifTags import Base

from vedute.errors import UnreadablePhoto, VeduteError
from vedute.exports.formats import Export, Exported, original_bytes
from vedute.exports.geo import estimated_positions
from vedute.exports.staging import all_or_nothing, files_below
from vedute.exports.xmp.names import Sidecar, sidecars
from vedute.exports.xmp.packet import (
    Packet,
    has_users_position,
    merge_estimate,
    merge_keywords,
    merge_rating,
    users_rating,
)
from vedute.ids import Node, PhotoNumber
from vedute.metadata.embedded import metadata_blocks, read_embedded
from vedute.metadata.xmp import (
    MAX_XMP_BYTES,
    OWN_KEYWORD_ROOT,
    OWN_NAMESPACE,
    ROLE_KEYWORDS,
    STACK_KEYWORDS,
    holds_estimate,
    xmp_properties,
)
from vedute.photos.decoding import decode
from vedute.queries.places.explore import scene_names
from vedute.queries.places.locate import Location
from vedute.queries.snapshot import Snapshot
from vedute.queries.stacking import StackKind
from vedute.queries.stacks import stacks as find_stacks
from vedute.queries.views import DEFAULT_VIEWS
from vedute.sources.originals import content_of, read_original
from vedute.store.summary import Photo
from vedute.store.thumbnails import measure_thumbnail

_STARS = "5"
_WARNINGS = {
    "outside": "Left out {count:,} of the photos, which are not below {folder}.",
    "nameless": "Left out {count:,} of the photos, such as {name}, whose sidecar's name is too long or is another's.",
    "replaced": "Left out {count:,} of the photos, such as {name}, for having changed since mining; mine again.",
    "retagged": "{count:,} of the files, such as {name}, changed since mining, but still show the same picture.",
    "unread": "Kept the earlier sidecars of {count:,} of the other photos, such as {name}, which cannot be read.",
}


@dataclass(frozen=True)
class Sidecars(Exported):
    merged: int  # that were made from an existing sidecar
    ratings_kept: int  # the user's own
    estimates: int


@dataclass(frozen=True)
class _Verdict:
    stars: str | None = None
    keywords: Sequence[str] = ()
    estimate: Location | None = None


def write(
    export: Export,
    *,
    beside: bool = False,
    estimates: bool = False,
    stacks: bool = False,
    up_to: StackKind | None = None,
) -> Sidecars:
    if not beside and (other := next((f for f in files_below(export.path) if f.suffix.lower() != ".xmp"), None)):
        raise VeduteError(
            f"{export.path} holds other files, such as {other.name}; name a folder for sidecars alone, "
            "or add --beside to write them beside the photos there"
        )
    snapshot, chosen, photos = export.snapshot, set(export.chosen.numbers.tolist()), export.snapshot.photos()
    # What an earlier export said of photos that are no longer chosen is brought up to date too.
    targets: dict[PhotoNumber, list[Sidecar]] = defaultdict(list)
    planned, served = sidecars(export, photos, beside=beside)
    for sidecar in planned:
        if sidecar.number in chosen or _is_ours(sidecar.path):
            targets[sidecar.number].append(sidecar)
    verdicts = _verdicts(export, {number: photos[number] for number in targets}, estimates)
    roles = _roles_in_stacks(export, up_to or "retakes") if stacks or up_to else {}
    counts = Counter(merged=0, ratings_kept=0, estimates=0)
    noted: dict[str, list[PhotoNumber]] = {kind: [] for kind in _WARNINGS}
    for number in sorted(chosen - served):
        is_outside = beside and not Path(photos[number].path).is_relative_to(export.path.resolve())
        noted["outside" if is_outside else "nameless"].append(number)

    with all_or_nothing(export.path) as stage:
        if not export.path.exists():
            stage(export.path).mkdir()
        for number, own in targets.items():
            try:
                original = original_bytes(photos[number], None)
            except VeduteError:
                if number in chosen:
                    raise
                noted["unread"].append(number)
                continue
            if change := _change(snapshot, number, original):
                noted[change].append(number)
            if change == "replaced":
                own, verdicts[number] = [sidecar for sidecar in own if _is_ours(sidecar.path)], _Verdict()
            done: set[str] = set()
            for sidecar in own:
                originals = [original, *_readable([photos[other] for other in sidecar.sharers])]
                verdict = verdicts[number]
                if change != "replaced":
                    theirs = [roles.get(photos[other].photo) for other in (number, *sidecar.sharers)]
                    verdict = replace(verdict, keywords=[*verdict.keywords, *_stack_keywords(theirs)])
                data, edits = _merged(sidecar, photos[number], originals, verdict)
                done |= edits
                # An untouched file spares the next mining run, and the user's photo manager, from reading it again.
                if not sidecar.path.exists() or data != sidecar.path.read_bytes():
                    stage(sidecar.path).write_bytes(data)
            counts.update(done if number in chosen else ())
        # An IMG.xmp that different photos share speaks for none of them.
        unclaimed = {path for sidecar in planned for path in sidecar.neighbours} - {sidecar.path for sidecar in planned}
        for path in filter(_is_ours, unclaimed if beside else ()):
            merge_rating(packet := _read(path), None)
            stage(path).write_bytes(bytes(packet))

    warnings = [
        _WARNINGS[kind].format(count=len(numbers), name=photos[numbers[0]].photo, folder=export.path)
        for kind, numbers in noted.items()
        if numbers
    ]
    written = chosen.difference(noted["outside"], noted["nameless"], noted["replaced"])
    record: dict[str, Any] = {**vars(export.done(len(written), *warnings)), **counts}
    return Sidecars(**record)


def _verdicts(export: Export, photos: dict[PhotoNumber, Photo], estimates: bool) -> dict[PhotoNumber, _Verdict]:
    snapshot, columns = export.snapshot, export.snapshot.columns
    located = estimated_positions(export) if estimates else {}
    names = scene_names(snapshot, {photo.scene for photo in photos.values() if photo.scene})
    faces = snapshot.scene_faces()
    excluded, scene_views = set(snapshot.marked("excluded").tolist()), set(columns.node[faces[faces >= 0]].tolist())

    def verdict(photo: Photo, node: Node) -> _Verdict:
        view = export.chosen.ranked.get(photo.photo)
        leads = view and view.rank <= DEFAULT_VIEWS and len(view.members) > 1
        is_chosen = view and (export.chosen.is_views or view.pinned or leads)
        roles = {
            "chosen": is_chosen,
            "excluded": node in excluded,
            "copy": photo.duplicate_of,
            "scene view": node in scene_views,
            "alone": not photo.scene,
        }
        keywords = [ROLE_KEYWORDS[role] for role, holds in roles.items() if holds][:1]
        if photo.scene:
            name = names[photo.scene].name
            keywords.append(f"Scene {photo.scene}" + (f": {name}" if name else ""))
        return _Verdict(_STARS if is_chosen else None, keywords, located.get(photo.photo))

    return {number: verdict(photo, snapshot.node_of(number)) for number, photo in photos.items()}


def _roles_in_stacks(export: Export, up_to: StackKind) -> dict[str, tuple[int, str]]:
    """By name, the number of a photo's stack and a key of `STACK_KEYWORDS`."""
    found = find_stacks(export.snapshot, up_to, export.selection.subset, export.progress)
    return {
        file.photo: (number, "best" if file.kept == "best" else "kept" if file.kept else "rest")
        for number, stack in enumerate(found, 1)
        for file in stack.files
    }


def _stack_keywords(roles: Sequence[tuple[int, str] | None]) -> list[str]:
    """For the files that share a sidecar. A photo manager deletes them together, so all must be among the rest."""
    if not (known := [role for role in roles if role]):
        return []
    held = {role[1] if role else "kept" for role in roles}
    return [f"Stack {known[0][0]}", next(keyword for role, keyword in STACK_KEYWORDS.items() if role in held)]


def _change(snapshot: Snapshot, number: PhotoNumber, original: bytes) -> str | None:
    """Photo managers write their ratings and keywords into JPEGs, so other bytes need not be another picture."""
    if content_of(original) == snapshot.columns.content[number]:
        return None
    with contextlib.suppress(UnreadablePhoto):
        picture = decode(original, max_side=snapshot.store.settings.max_side)
        if measure_thumbnail(picture.image)["jpeg"].tobytes() == snapshot.thumbnail(number):
            return "retagged"
    return "replaced"


def _merged(sidecar: Sidecar, photo: Photo, originals: list[bytes], verdict: _Verdict) -> tuple[bytes, set[str]]:
    """The new sidecar, and which counts it adds to. The user's values, in any sidecar or in the photo, come first."""
    start = sidecar.path if sidecar.path.exists() else sidecar.start
    packet = _read(start) if start else Packet()
    known = [packet.as_read, *(_read(path).as_read for path in sidecar.neighbours if path != start)]
    rating = next(filter(None, [*map(users_rating, known), *map(_rating_within, originals)]), None)
    merge_rating(packet, rating or verdict.stars)
    merge_keywords(packet, verdict.keywords, photo.tags)
    is_recorded = (
        photo.lat is not None
        or any(map(has_users_position, known))
        or any(read_embedded(original).lat is not None for original in originals)
    )
    estimate = None if is_recorded else verdict.estimate
    # No keywords means another picture, to which an earlier estimate does not apply.
    if estimate or (holds_estimate(packet.as_read) and (is_recorded or not verdict.keywords)):
        merge_estimate(packet, estimate)
    edits = {"merged": start, "ratings_kept": rating, "estimates": estimate}
    return bytes(packet), {name for name, value in edits.items() if value}


def _readable(photos: Sequence[Photo]) -> Iterator[bytes]:
    for photo in photos:
        with contextlib.suppress(UnreadablePhoto):
            yield read_original(photo.path)


def _rating_within(original: bytes) -> str | None:
    blocks = metadata_blocks(original)
    with contextlib.suppress(ValueError):
        if isinstance(blocks.xmp, bytes) and (rating := users_rating(xmp_properties(blocks.xmp))):
            return rating
    stars = blocks.exif.get(Base.Rating)
    return str(stars) if stars in range(1, 6) else None


def _is_ours(sidecar: Path) -> bool:
    """Whether an export has written into it."""
    with contextlib.suppress(OSError, ValueError):
        data = _bytes_of(sidecar)
        return OWN_NAMESPACE.encode() in data or OWN_KEYWORD_ROOT.encode() in data
    return False


def _read(sidecar: Path) -> Packet:
    try:
        return Packet(_bytes_of(sidecar))
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise VeduteError(f"cannot merge into {sidecar}: {reason}. Mend or move it; nothing was written") from None


def _bytes_of(sidecar: Path) -> bytes:
    if not sidecar.is_file():
        raise ValueError("not a regular file")
    with sidecar.open("rb") as file:
        return file.read(MAX_XMP_BYTES + 1)
