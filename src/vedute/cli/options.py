"""Arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

CollectionPath = Annotated[Path, typer.Argument(metavar="COLLECTION", help="A folder made by `vedute mine`.")]
Preset = Annotated[str | None, typer.Option(help="A named set of settings: default or yang2011.")]
Masks = Annotated[
    list[str] | None,
    typer.Option(
        "--mask",
        metavar="BOX|PICTURE",
        help="Ignore part of every photo: left,top,right,bottom from 0 to 1, or a picture that is black there.",
    ),
]

Draw = Annotated[Path | None, typer.Option(metavar="PICTURE", help="Draw what was found in a PNG or JPEG file.")]

Command = Callable[..., None]


def option_group(name: str, panel: str, **options: tuple[Any, tuple[str, ...], str]) -> Callable[[Command], Command]:
    """Give a command some options, each as its type, flags and help. Those used reach it as one dict, `name`."""
    added = [
        inspect.Parameter(
            option,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                kind | None, typer.Option(*flags, help=help, rich_help_panel=panel, show_default=False)
            ],
        )
        for option, (kind, flags, help) in options.items()
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_options(**arguments: Any) -> None:
            given = {option: value for option in options if (value := arguments.pop(option)) not in (None, [])}
            command(**arguments, **{name: given})

        signature = inspect.signature(command)
        kept = [parameter for parameter in signature.parameters.values() if parameter.name != name]
        with_options.__signature__ = signature.replace(parameters=[*kept, *added])  # type: ignore[attr-defined]
        with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in (*kept, *added)}
        return with_options

    return decorate


subset_options = option_group(
    "subset",
    "Subset",
    tags=(list[str], ("--tag",), "Only photos with this tag. Repeat it to require several."),
    bbox=(str, ("--bbox",), "Only photos inside west,south,east,north, in degrees."),
    scene=(int, ("--scene",), "Only photos of this scene."),
    theme=(int, ("--theme",), "Only photos of this theme."),
    owner=(list[str], ("--owner",), "Only this owner's photos. Repeat it to allow several."),
    since=(str, ("--since",), "Only photos from this year, month or day on, such as 2024-06."),
    until=(str, ("--until",), "Only photos up to the end of this year, month or day."),
)

view_options = option_group(
    "selection",
    "Views",
    k=(int, ("-k",), "How many views; 20 unless --cover or --connected decides."),
    method=(str, ("--method",), "The ranking: coverage (default), canonical, representative, simon or input."),
    cover=(float, ("--cover",), "As many views as cover this share of the matched photos, such as 0.9."),
    connected=(bool, ("--connected",), "Few photos that keep each component's overlap, for 3D reconstruction."),
)

matching_options = option_group(
    "matching",
    "Matching",
    features=(
        list[str],
        ("--features",),
        "The kind of local feature: sift (default) or medial. Repeat it to combine kinds.",
    ),
    max_side=(int, ("--max-side",), "Reduce photos to this many pixels before describing them (640)."),
    max_features=(int, ("--max-features",), "Features of each kind to keep in a photo (1500)."),
    neighbours=(str, ("--neighbours",), "How nearest descriptors are found: exact (default) or kdtree."),
    ratio=(float, ("--ratio",), "The ratio test's threshold (0.9)."),
    tolerance=(float, ("--tolerance",), "How far an inlier may miss, in pixels of the reduced photo (2)."),
    min_inliers=(int, ("--min-inliers",), "Inliers that make two photos a match (16)."),
)

article_options = option_group(
    "articles",
    "Articles",
    gazetteer=(Path, ("--gazetteer",), "A table of places, with the columns title, lat and lon."),
    wikipedia=(bool, ("--wikipedia",), "Ask Wikipedia for nearby articles. This sends it positions, to about 200 m."),
)
