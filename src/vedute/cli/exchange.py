"""The commands that take results out, and bring photos in."""

from pathlib import Path
from typing import Annotated, Any

import typer

from vedute.cli.browse import open_collection
from vedute.cli.options import CollectionPath, Command, subset_options, view_options
from vedute.cli.output import Json, print_json, say


@subset_options
@view_options
def export(
    collection: CollectionPath,
    format: Annotated[str, typer.Option(help="edges or report.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")],
    json: Json = False,
    *,
    selection: dict[str, Any],
    subset: dict[str, Any],
) -> None:
    """Write the collection in another format."""
    open_collection(collection).export(format, output, **selection, **subset)
    print_json({"format": format, "path": str(output.absolute())}) if json else say(f"Wrote {output}")


COMMANDS: list[Command] = [export]
