"""The dissertation's uses of views: compressing and scanning."""

from pathlib import Path
from typing import Annotated, Any

import typer

from vedute.cli.options import RANKINGS, CollectionPath, one_of, option_group
from vedute.cli.output import Json, note, open_collection, position, print_json, print_table, running_kernels, say, warn
from vedute.wording import counted

compression_options = option_group(
    "kept",
    "Views to keep",
    method=(str, ("--method",), f"How to choose: {one_of(['expected', *RANKINGS], ['expected'])}."),
    support=(int, ("--support",), "Other photos that a view must stand for (2, or 0 with --keep)."),
    keep=(float, ("--keep",), "Keep at most this share of the photos, such as 0.1."),
)


@compression_options
def compress(
    collection: CollectionPath,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="COLLECTION", help="The collection to make.")],
    located: Annotated[bool, typer.Option("--located", help="Choose among the photos that have a position.")] = False,
    json: Json = False,
    *,
    kept: dict[str, Any],
) -> None:
    """Make a small collection of only the views, to locate photos with."""
    made = open_collection(collection).compress(output, located=located, progress=True, **kept)
    if json:
        print_json(made)
    else:
        say(f"Kept {made.views:,} of {counted(made.photos, 'photo')} in {output}: {made.compression:.1%} fewer.")
    if 0 < made.without_position < made.views:
        note(f"{made.without_position:,} of the views have no position; --located chooses only photos that have one.")


def scan(
    collection: CollectionPath,
    photos: Annotated[list[str], typer.Argument(metavar="PHOTO...", help="The photos to locate.")],
    json: Json = False,
) -> None:
    """Locate photos by trying the likeliest views, as far as the first match. It suits a compressed collection."""
    with running_kernels():
        found = open_collection(collection).scan(*photos)
    if json:
        print_json(found)
    else:
        rows = ((s.query, position(s.lat, s.lon), s.photo, s.inliers, s.tried) for s in found)
        print_table(["photo", "position", "first match", "inliers", "tried"], rows)
    warn(scanned.error for scanned in found)
    if all(scanned.error for scanned in found):
        raise typer.Exit(1)
