"""The commands that show and measure local features."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from vedute.cli.output import Json, counted, print_json, print_table, say
from vedute.pipeline.progress import TerminalProgress
from vedute.settings import Settings

Kinds = Annotated[list[str] | None, typer.Option("--features", help="sift (default) or medial. Repeat it for both.")]
MaxFeatures = Annotated[int, typer.Option(help="Features of each kind to keep.")]


def features(
    photo: Annotated[Path, typer.Argument(help="A photo.")],
    kinds: Kinds = None,
    max_features: MaxFeatures = Settings.max_features,
    draw: Annotated[Path | None, typer.Option(metavar="PICTURE", help="Draw them in a PNG or JPEG file.")] = None,
    json: Json = False,
) -> None:
    """Find a photo's local features, and draw their ellipses."""
    from vedute.drawing.regions import draw_regions
    from vedute.drawing.saving import check_drawing_path, save_drawing
    from vedute.pipeline.run import announcing_compilation
    from vedute.queries.outsiders import Outsider

    if draw:
        check_drawing_path(draw)
    with announcing_compilation(TerminalProgress()):
        described = Outsider.describe(photo, Settings().changed(features=kinds or None, max_features=max_features))
    frames = described.features.frames
    if draw:
        save_drawing(draw_regions(described.picture.image, frames), draw)
    if json:
        print_json({"features": len(frames), "points": described.in_original(frames[:, :, 2]).round(2)})
    else:
        say(f"{counted(len(frames), 'feature')}.")


def detectors(
    sequence: Annotated[Path, typer.Argument(help="A folder of img1 to imgN, with H1toN.txt for each but the first.")],
    kinds: Kinds = None,
    max_features: MaxFeatures = Settings.max_features,
    json: Json = False,
) -> None:
    """Measure a detector's repeatability and matching score."""
    from vedute.evaluation.detectors import score_detector
    from vedute.features.extractors import extract_all

    settings = Settings().changed(features=kinds or None, max_features=max_features)
    scores = score_detector(partial(extract_all, settings=settings), sequence)
    if json:
        print_json(scores)
        return
    rows = (
        (s.picture, s.features, round(s.repeatability, 3), round(s.matching_score, 3), s.correct_matches)
        for s in scores
    )
    print_table(["picture", "features", "repeatability", "matching score", "correct matches"], rows)
