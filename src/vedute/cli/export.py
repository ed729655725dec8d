"""The command that takes results out."""

from pathlib import Path
from typing import Annotated, Any

import typer

from vedute.cli.inputs import open_collection
from vedute.cli.options import CollectionPath, option_group, subset_options, view_options
from vedute.cli.output import Json, print_json, say, warn
from vedute.wording import counted

_format_options = option_group(
    "options",
    "Formats",
    cameras=(str, ("--cameras",), "colmap: which photos share a camera: exif (default), size or photo."),
    beside=(bool, ("--beside",), "xmp: write beside the photos; -o then names the folder that holds them."),
    estimates=(bool, ("--estimates",), "xmp, geojson, gpx: estimate positions for photos that have none."),
    links=(bool, ("--links",), "folder: symbolic links in place of copies."),
    test=(float, ("--test",), "split: the share of the photos to put in the test set (0.2)."),
    seed=(int, ("--seed",), "split: another number gives another split (0)."),
)


@_format_options
@subset_options
@view_options
def export(
    collection: CollectionPath,
    format: Annotated[
        str,
        typer.Option(help="colmap, pairs, xmp, geojson, gpx, graphml, edges, csv, parquet, folder, split or report."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write, or for xmp and folder a folder.")],
    json: Json = False,
    *,
    selection: dict[str, Any],
    subset: dict[str, Any],
    options: dict[str, Any],
) -> None:
    """Write the collection, a subset or the chosen views in another format."""
    exported = open_collection(collection).export(format, output, **selection, **subset, **options)
    warn(exported.warnings)
    if json:
        print_json(exported)
        return
    say(f"Wrote {output}: {counted(exported.photos, 'photo')}")
    for name, value in vars(exported).items():
        if name not in ("format", "path", "photos", "warnings") and value is not None:
            say(f"  {name.replace('_', ' ')}: {round(value, 3) if isinstance(value, float) else value}")
