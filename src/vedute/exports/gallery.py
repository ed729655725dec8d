"""A gallery to send on: the chosen views, large and captioned, in one HTML file or a static folder.

Its pictures are encoded from bare pixels, and the page has neither positions nor file names.
"""

import contextlib
import io
import json
import re
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from vedute.errors import UnreadablePhoto, UsageError, VeduteError
from vedute.exports.file_names import rank_prefix
from vedute.exports.formats import Export, Exported, original_bytes
from vedute.exports.report.page import templates
from vedute.exports.staging import all_or_nothing, files_below
from vedute.exports.targets import is_earlier_export, is_folder_export
from vedute.ids import ContentId
from vedute.metadata.captions import Caption, read_caption
from vedute.metadata.record import clean_text, clock_reading
from vedute.metadata.sidecars import MAX_SIDECAR_BYTES
from vedute.photos.decoding import decode, fitted, shrunk
from vedute.queries.snapshot import Snapshot
from vedute.queries.views import Selection, select, with_length
from vedute.settings import within
from vedute.simd.threads import usable_cores
from vedute.sources.folders import display_name
from vedute.sources.originals import content_of, read_original
from vedute.store.file_table import files_with
from vedute.store.summary import Photo
from vedute.writing import write_whole

MAX_IN_ONE_FILE = 300  # photos; a browser holds them all at once
SIDES = 320, 4096

_SIDE_IN_FILE, _SIDE_IN_FOLDER = 1600, 2000  # a phone's JPEG is then decoded at half its size
_PHONE_SIDE = 1200  # a folder has each picture at this size too
_QUALITY = 84
_MAIL_BYTES = 18_000_000  # an attachment grows by a third, and most services stop at 25 MB
_PICTURE_NAME = re.compile(r"\d+-([0-9a-f]{16})\.jpg")


@dataclass(frozen=True)
class Original:
    photo: Photo
    content: ContentId
    sidecars: Sequence[str]


@dataclass(frozen=True)
class Gallery:
    """All that is asked of the collection. The originals are read afterwards."""

    title: str
    originals: Sequence[Original]


@dataclass(frozen=True)
class Plate:
    """A photo as the page shows it."""

    sources: Sequence[tuple[str, int]]  # URLs and widths, the largest first
    width: int
    height: int
    tint: str  # shows until the picture has arrived
    caption: Caption
    month: str | None


def chosen_gallery(snapshot: Snapshot, selection: Selection, title: str | None, pinned: bool) -> Gallery:
    pins = snapshot.marked("pinned")
    wanted = replace(selection, k=selection.k or len(pins) or 1) if pinned else with_length(snapshot, selection)
    order, nodes = select(snapshot, wanted)
    numbers = nodes.photo_of_node[order[np.isin(order, pins)] if pinned else order]
    if not len(numbers):
        raise VeduteError(f"the gallery would be empty: no {'pinned ' * pinned}photo is left to show")
    contents = snapshot.columns.content[numbers].tolist()
    sidecars = {file.path: json.loads(file.sidecars) for file in files_with(snapshot.store, contents)}
    photos = zip(snapshot.photos(numbers), contents, strict=True)
    return Gallery(
        clean_text(title) or display_name(snapshot.store.folder.name.removesuffix(".vedute")),
        [Original(photo, content, sidecars.get(photo.path, ())) for photo, content in photos],
    )


def write(
    export: Export, *, title: str | None = None, pinned: bool = False, side: int | None = None, captions: bool = True
) -> Exported:
    gallery = chosen_gallery(export.snapshot, export.selection, title, pinned)
    if is_folder_export(export.format, export.path):
        _write_folder(export, gallery, side, captions)
        return export.done(len(gallery.originals))
    write_whole(export.path, page := in_one_file(gallery, side, captions))
    note = f"At {len(page) / 1e6:,.0f} MB, this is too large for most mail. A smaller --side makes it lighter."
    return export.done(len(gallery.originals), *[note] * (len(page) > _MAIL_BYTES))


def in_one_file(gallery: Gallery, side: int | None, captions: bool) -> bytes:
    if (count := len(gallery.originals)) > MAX_IN_ONE_FILE:
        raise UsageError(
            f"{count:,} photos are past the limit of {MAX_IN_ONE_FILE} for a gallery in one file; "
            "choose fewer, or export it to a folder"
        )
    sides = [_SIDE_IN_FILE if side is None else side]
    return _page(gallery, sides, captions, lambda _, jpeg: "data:image/jpeg;base64," + b64encode(jpeg).decode())


def _write_folder(export: Export, gallery: Gallery, side: int | None, captions: bool) -> None:
    earlier, written = _earlier_pictures(export), set()
    count = len(gallery.originals)
    with all_or_nothing(export.path) as stage:

        def keep(rank: int, jpeg: bytes) -> str:
            # The hash tells a later export that the file is ours and unedited, and lets a web server cache it.
            written.add(path := export.path / f"{rank_prefix(rank, count)}{content_of(jpeg):016x}.jpg")
            stage(path).write_bytes(jpeg)
            return path.name

        page = _page(gallery, [_SIDE_IN_FOLDER if side is None else side, _PHONE_SIDE], captions, keep)
        stage(export.path / "index.html").write_bytes(page)
    for path in earlier - written:  # a photo that was taken out must not be sent on with the rest
        try:
            path.unlink()
        except OSError as error:
            raise VeduteError(f"cannot delete {path}, which has left the gallery: {error.strerror}") from error


def _earlier_pictures(export: Export) -> set[Path]:
    """Those of an earlier gallery. A folder with any other file, or with a photo of the collection, is refused."""
    files, page = set(files_below(export.path)), export.path / "index.html"
    for path in sorted(files):
        is_ours = False
        with contextlib.suppress(OSError):
            if path == page:
                is_ours = is_earlier_export(export.snapshot, export.format, path)
            elif path.parent == export.path and (named := _PICTURE_NAME.fullmatch(path.name)):
                content = content_of(path.read_bytes())
                is_ours = content == int(named[1], 16) and content not in export.snapshot.node_contents
        if path.is_symlink() or not is_ours:
            raise VeduteError(
                f"{export.path} holds {path.name}, which is never overwritten; name a new or empty folder, "
                "an earlier gallery, or a file that ends in .html"
            )
    return files - {page}


def _page(gallery: Gallery, sides: Sequence[int], captions: bool, keep: Callable[[int, bytes], str]) -> bytes:
    """`keep` takes a photo's rank and a JPEG, and gives its URL. Only the first of the `sides` is always made."""
    within("side", sides[0], *SIDES)

    def plate(rank: int, original: Original) -> Plate:
        photo, data = original.photo, original_bytes(original.photo, original.content)
        try:
            image = decode(data, max_side=sides[0]).image
        except UnreadablePhoto as error:
            raise VeduteError(f"cannot read {photo.path}: {error}") from None
        smaller = [shrunk(image, fitted(image.size, side)) for side in sides[1:] if side < max(image.size)]
        caption = read_caption(photo.photo, photo.title, photo.owner, data, list(_sidecars(original)))
        taken = photo.taken or photo.taken_utc
        return Plate(
            [(keep(rank, _jpeg(each)), each.width) for each in (image, *smaller)],
            *image.size,
            "#" + image.reduce(image.size).convert("RGB").tobytes().hex(),
            caption if captions else replace(caption, title=None, description=None),
            f"{clock_reading(taken):{'%B %Y' if '-' in taken else '%Y'}}" if taken and captions else None,
        )

    pool = ThreadPoolExecutor(usable_cores(), "vedute-gallery")
    try:
        plates = list(pool.map(plate, range(1, len(gallery.originals) + 1), gallery.originals))
    finally:
        pool.shutdown(cancel_futures=True)
    # What all photos share is said once, under the title.
    months, credits = {each.month for each in plates}, {each.caption.credits for each in plates}
    html = (
        templates()
        .get_template("gallery-page.html")
        .render(
            title=gallery.title,
            plates=plates,
            month=months.pop() if len(months) == 1 else None,
            credits=credits.pop() if len(credits) == 1 else (),
        )
    )
    return html.encode(errors="replace")


def _sidecars(original: Original) -> Iterator[tuple[str, bytes]]:
    for path in original.sidecars:
        with contextlib.suppress(UnreadablePhoto):  # what mining read from it is still shown
            yield path, read_original(path, max_bytes=MAX_SIDECAR_BYTES)


def _jpeg(image: Image.Image) -> bytes:
    saved = io.BytesIO()
    image.save(saved, "JPEG", quality=_QUALITY, optimize=True)
    return saved.getvalue()
