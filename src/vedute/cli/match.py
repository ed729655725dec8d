"""The command that matches two photos."""

from pathlib import Path
from typing import Annotated, Any

import typer

import vedute
from vedute.cli.options import (
    Draw,
    Masks,
    Preset,
    matching_options,
)
from vedute.cli.output import (
    Json,
    print_json,
    running_kernels,
    say,
)
from vedute.wording import counted


@matching_options
def match(
    a: Annotated[Path, typer.Argument(help="A photo.")],
    b: Annotated[Path, typer.Argument(help="Another.")],
    method: Annotated[
        str | None, typer.Option(help="The geometric check: epipolar (default), ransac, hpm, fsm or spectral.")
    ] = None,
    draw: Draw = None,
    mask: Masks = None,
    preset: Preset = None,
    json: Json = False,
    *,
    matching: dict[str, Any],
) -> None:
    """Tell whether two photos show the same thing."""
    from vedute.drawing.saving import check_drawing_path, save_drawing

    if draw:
        check_drawing_path(draw)
    with running_kernels():
        found = vedute.match(a, b, method=method, mask=mask or None, preset=preset, **matching)
    if draw:
        save_drawing(found.draw(), draw)
    if json:
        print_json(found)
    else:
        say(f"They match, with {counted(found.inliers, 'inlier')}." if found else "They do not match.")
