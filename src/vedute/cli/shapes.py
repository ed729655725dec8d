"""The commands that show one picture's local features, or cut its shape into parts."""

import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from vedute.cli.options import (
    Draw,
)
from vedute.cli.output import (
    Json,
    print_json,
    print_table,
    running_kernels,
    say,
)
from vedute.errors import UsageError, VeduteError
from vedute.settings import Settings
from vedute.wording import counted
from vedute.writing import prepare_output, starts_with, write_whole

Kinds = Annotated[list[str] | None, typer.Option("--features", help="sift (default) or medial. Repeat it for both.")]
MaxFeatures = Annotated[int, typer.Option(help="Features of each kind to keep.")]


def features(
    photo: Annotated[Path, typer.Argument(help="A photo.")],
    kinds: Kinds = None,
    max_features: MaxFeatures = Settings.max_features,
    draw: Draw = None,
    json: Json = False,
) -> None:
    """Find a photo's local features, and draw their ellipses."""
    from vedute.drawing.regions import draw_regions
    from vedute.drawing.saving import check_drawing_path, save_drawing
    from vedute.queries.query_image import QueryImage

    if draw:
        check_drawing_path(draw)
    with running_kernels():
        described = QueryImage.describe(photo, Settings().changed(features=kinds or None, max_features=max_features))
    frames = described.features.frames
    if draw:
        save_drawing(draw_regions(described.picture.image.resize(described.described.size), frames), draw)
    if json:
        print_json({"features": len(frames), "points": described.in_original(frames[:, :, 2]).round(2)})
    else:
        say(f"{counted(len(frames), 'feature')}.")


_MAX_POLYGON_BYTES = 32 * 2**20

Step = Literal["exterior-axis", "corners", "interior-axis", "raw-cuts", "distinct-cuts", "parts", "all"]


def shape(
    image: Annotated[Path, typer.Argument(help="A mask, a cut-out with transparency, or a polygon in JSON or CSV.")],
    labels: Annotated[Path | None, typer.Option(metavar="PNG", help="Save each pixel's part number.")] = None,
    svg: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the parts, or a step, as SVG.")] = None,
    step: Annotated[Step, typer.Option(help="What the SVG shows.")] = "parts",
    foreground: Annotated[Literal["auto", "light", "dark"], typer.Option(help="Which tone is the shape.")] = "auto",
    salience: Annotated[str, typer.Option(help="How cuts are chosen: limbs or short-cut.")] = "limbs",
    tolerance: Annotated[float, typer.Option(help="Degrees of concavity that a part may keep.")] = 15.0,
    json: Json = False,
) -> None:
    """Cut a silhouette into its parts."""
    from vedute.drawing.decomposition import decomposition_svg, label_image
    from vedute.drawing.saving import save_drawing
    from vedute.photos.decoding import read_file
    from vedute.photos.opening import open_mask
    from vedute.shapes.decomposition import decompose
    from vedute.shapes.masks import SUFFIXES, as_mask, fill_polygon, parse_rings

    _check_outputs(image, labels, svg, step)
    try:
        data = read_file(image)
        is_polygon = image.suffix.lower() in SUFFIXES
        if is_polygon and len(data) > _MAX_POLYGON_BYTES:
            raise VeduteError(f"a polygon's file can have at most {_MAX_POLYGON_BYTES // 2**20} MiB")
        polygon = fill_polygon(parse_rings(data)) if is_polygon else None
        mask = polygon.mask if polygon else as_mask(open_mask(data), foreground=foreground)
    except VeduteError as error:
        raise VeduteError(f"{image}: {error}") from error
    with running_kernels():
        found = decompose(mask, salience=salience, tolerance=tolerance)
        if labels:
            save_drawing(label_image(found), labels)
        if svg:
            write_whole(svg, decomposition_svg(found, step).encode())
    cuts = (polygon.to_polygon(found.cuts) if polygon else found.cuts.round(2)).tolist()
    if json:
        print_json({"parts": found.parts, "cuts": cuts})
        return
    say(f"{counted(found.parts, 'part')}, {counted(len(cuts), 'cut')}." if found.parts else "The mask is empty.")
    if cuts:
        print_table(["x0", "y0", "x1", "y1"], ([float(f"{value:.8g}") for value in cut] for cut in cuts))


def _check_outputs(image: Path, labels: Path | None, svg: Path | None, step: str) -> None:
    from vedute.drawing.decomposition import SVG_OPENING
    from vedute.drawing.saving import check_drawing_path

    if step != "parts" and not svg:
        raise UsageError("--step says what the SVG shows, so it needs --svg FILE")
    for path, suffix in ((labels, ".png"), (svg, ".svg")):
        if path and path.suffix.lower() != suffix:
            raise UsageError(f"the name {path.name} must end in {suffix}")
        if path and path.exists() and image.exists() and path.samefile(image):
            raise UsageError(f"{path} is the input; name another file")
    if labels:
        check_drawing_path(labels)
    if svg:
        prepare_output(svg, "drawn", starts_with(re.escape(SVG_OPENING).encode()))
