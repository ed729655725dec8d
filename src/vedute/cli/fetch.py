"""The command that brings photos in."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

import vedute
from vedute.cli.options import (
    option_group,
)
from vedute.cli.output import (
    Json,
    note,
    note_skipped,
    print_json,
    say,
    warn,
)
from vedute.methods import choose
from vedute.wording import counted

_query_options = option_group(
    "query",
    "Search",
    tags=(list[str], ("--tag",), "Only photos with this tag. Repeat it to require several."),
    bbox=(str, ("--bbox",), "Only photos inside west,south,east,north, in degrees."),
    near=(str, ("--near",), "Only photos around latitude,longitude."),
    radius=(float, ("--radius",), "How far around, in kilometres (5)."),
    licences=(list[int], ("--licence", "--license"), "Only this licence, by Flickr's number. Repeat it for several."),
    limit=(int, ("--limit",), "The most photos to gather (12000)."),
)


@_query_options
def fetch(
    service: Annotated[str, typer.Argument(help="Where from: flickr. Its key is read from FLICKR_API_KEY.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to fill.")],
    words: Annotated[list[str] | None, typer.Argument(help="What titles, descriptions or tags must hold.")] = None,
    json: Json = False,
    *,
    query: dict[str, Any],
) -> None:
    """Download photos by keyword or area, with their metadata. Run it again to carry on."""
    fetch_from = choose("service", service, {"flickr": vedute.fetch_flickr})
    fetched = fetch_from(" ".join(words or ()), output, progress=True, **query)
    note_skipped(fetched.skipped)
    warn(fetched.warnings)
    if json:
        print_json(fetched)
        return
    if fetched.skipped:
        note(f"{counted(len(fetched.skipped), 'download')} failed. Run it again to retry.")
    say(f"{output} holds {counted(fetched.photos, 'photo')} ({fetched.downloaded:,} new) of {fetched.total:,} found.")
    if fetched.photos:
        say(f"Next: vedute mine {shlex.quote(str(output))} -o COLLECTION")
