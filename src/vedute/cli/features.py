"""The command that shows a photo's local features."""

from pathlib import Path
from typing import Annotated

import typer

from vedute.cli.options import (
    Draw,
)
from vedute.cli.output import Json, print_json, running_kernels, say
from vedute.settings import Settings
from vedute.wording import counted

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
    from vedute.queries.outsiders import Outsider

    if draw:
        check_drawing_path(draw)
    with running_kernels():
        described = Outsider.describe(photo, Settings().changed(features=kinds or None, max_features=max_features))
    frames = described.features.frames
    if draw:
        save_drawing(draw_regions(described.picture.image, frames), draw)
    if json:
        print_json({"features": len(frames), "points": described.in_original(frames[:, :, 2]).round(2)})
    else:
        say(f"{counted(len(frames), 'feature')}.")
