"""The commands that match two photos and search by image or by words."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import vedute
from vedute.cli.options import (
    CollectionPath,
    Draw,
    Preset,
    one_of,
    option_group,
    setting_option,
    settings_of,
)
from vedute.cli.output import (
    Json,
    open_collection,
    print_json,
    print_table,
    require_an_answer,
    running_kernels,
    say,
    warn,
)
from vedute.errors import UsageError, VeduteError
from vedute.settings import SETTINGS, Stage
from vedute.wording import counted, first_few

if TYPE_CHECKING:
    from vedute.queries.search.results import Search


_matching = {name: option for name, option in settings_of(Stage.DESCRIBE, Stage.VERIFY).items() if name != "verifier"}


@option_group("matching", "Matching", **_matching)
def match(
    a: Annotated[Path, typer.Argument(help="A photo.")],
    b: Annotated[Path, typer.Argument(help="Another.")],
    method: Annotated[str | None, typer.Option(help=setting_option("verifier").help)] = None,
    draw: Draw = None,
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
        found = vedute.match(a, b, method=method, preset=preset, **matching)
    if draw:
        save_drawing(found.draw(), draw)
    if json:
        print_json(found)
    else:
        say(f"They match, with {counted(found.inliers, 'inlier')}." if found else "They do not match.")


search_options = option_group(
    "options",
    "Method",
    kernel=(str, ("--kernel",), "The match kernel: asmk* (default), asmk, smk*, smk, he, vlad or bow."),
    alpha=(float, ("--alpha",), "The power of the kernel's selectivity (3)."),
    tau=(float, ("--tau",), "Its threshold (0.25)."),
    words=(int, ("--words",), "Visual words for each of the query's descriptors, from 1 to 4 (3)."),
    rerank=(str, ("--rerank",), "Re-rank by spatial matching before verifying: hpm, fsm or spectral."),
    rerank_depth=(int, ("--rerank-depth",), "Photos to re-rank (1000)."),
    verifier=(str, ("--verifier",), f"The geometric check: {one_of(SETTINGS['verifier'].names)} (the collection's)."),
    shortlist=(int, ("--shortlist",), "Check this many of the best scores (40). With 0, nothing is verified."),
    expand=(bool, ("--expand/--no-expand",), "Follow the match graph from the photos that match (on)."),
    further_checks=(int, ("--further-checks",), "Check this many of the photos to which the graph leads (k)."),
    second_look=(str, ("--second-look",), "How hard to try when little matches: off, quick (for a set) or full."),
)


@search_options
def search(
    collection: CollectionPath,
    photos: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PHOTO]...", help="Files, folders, other collections, or the names of its own photos."),
    ] = None,
    text: Annotated[
        str | None, typer.Option(help="Words in quotes, in place of a photo. It needs mine --text-search.")
    ] = None,
    k: Annotated[int, typer.Option("-k", help="Results for each photo.")] = 20,
    by: Annotated[
        Literal["geometry", "meaning"],
        typer.Option(help="Meaning needs a collection mined with --deep or --embeddings."),
    ] = "geometry",
    box: Annotated[
        str | None, typer.Option(help="Search for one part: left,top,right,bottom in pixels of the upright photo.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write all results as one CSV table.")] = None,
    draw: Draw = None,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Find the photos that show the same thing as a photo or a box within it, or that fit some words."""
    from vedute.drawing.saving import check_drawing_path, save_drawing

    photos = photos or []
    if text is None and not photos:
        raise UsageError('name a photo to search for, or give words with --text "boats at night"')
    if text is not None and photos:
        raise UsageError('give either photos or --text, and put several words in quotes: --text "boats at night"')
    if draw:
        check_drawing_path(draw)
        if len(photos) > 1 or any(map(os.path.isdir, photos)):
            raise UsageError("--draw shows the results for one photo at a time")
    with running_kernels():
        found = open_collection(collection).search(
            photos, text=text, by=by, k=k, box=box, output=output, progress=True, **options
        )
    if json:
        print_json(found)
    elif output:
        warn(f"{answer.query}: cannot be used: {answer.error}" for answer in found if answer.error and len(found) > 1)
        matched = sum(any(result.verified for result in answer.results) for answer in found)
        verified = f", {matched:,} with a verified match" * (by == "geometry" and text is None)
        say(f"Wrote {output}: {counted(len(found), 'query', 'queries')}{verified}.")
    elif text is not None:
        _print_fitting(found[0])
    elif len({answer.error for answer in found}) == 1 and found[0].error:  # as when words are not in quotes
        raise VeduteError(f"cannot use {first_few(photos)}: {found[0].error}")
    else:
        _print_searches(found, by)
    require_an_answer(found)
    if draw:
        save_drawing(found.draw(), draw)


def _print_fitting(found: "Search") -> None:
    if found.results:
        rows = ((rank, result.photo, f"{result.score:.3f}") for rank, result in enumerate(found.results, 1))
        print_table(["rank", "photo", "score"], rows)
    else:
        say(f'No photo fits "{found.query}".')


def _print_searches(found: Sequence["Search"], by: str) -> None:
    for place, answer in enumerate(found):
        if place:
            say("")
        if answer.error:
            if len(found) > 1:
                say(f"{answer.query}: cannot be used: {answer.error}")
            continue
        verified = sum(result.verified for result in answer.results)
        verdict = counted(verified, "verified match", "verified matches") if verified else "no match"
        say(f"{answer.query}: {verdict if by == 'geometry' else 'alike in meaning'}")
        rows = [
            (
                *(rank, result.photo, f"{result.score:.3f}", result.inliers or None),
                result.region and ",".join(f"{corner:.0f}" for corner in result.region),
                "verified" if result.verified else f"via {result.via}" if result.via else "unverified",
            )
            for rank, result in enumerate(answer.results, 1)
        ]
        if rows:
            print_table(["rank", "photo", "score", "inliers", "region", "found"], rows)
