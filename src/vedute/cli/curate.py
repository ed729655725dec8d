"""The commands that pin and exclude photos."""

from typing import TYPE_CHECKING, Annotated

import typer

import vedute
from vedute.cli.inputs import open_collection
from vedute.cli.options import (
    CollectionPath,
)
from vedute.cli.output import (
    Json,
    print_json,
    print_table,
    say,
)
from vedute.wording import counted

if TYPE_CHECKING:
    from vedute.queries.photo_details import Marks

Photos = Annotated[list[str], typer.Argument(metavar="PHOTO...", help="Names or paths of photos in the collection.")]


def pin(collection: CollectionPath, photos: Photos, json: Json = False) -> None:
    """Put photos first among the views, from now on."""
    _tell(vedute.open(collection).pin(photos), json)


def exclude(collection: CollectionPath, photos: Photos, json: Json = False) -> None:
    """Leave photos out of the views, from now on."""
    _tell(vedute.open(collection).exclude(photos), json)


def unmark(collection: CollectionPath, photos: Photos, json: Json = False) -> None:
    """Rank pinned or excluded photos as usual again."""
    _tell(vedute.open(collection).unmark(photos), json)


def _tell(now: "Marks", json: bool) -> None:
    print_json(now) if json else say(f"{counted(len(now.pinned), 'photo')} pinned, {len(now.excluded):,} excluded.")


def marks(collection: CollectionPath, json: Json = False) -> None:
    """List the pinned and the excluded photos."""
    found = open_collection(collection).marks()
    if json:
        print_json(found)
    elif found.pinned or found.excluded:
        print_table(["photo", "mark"], ((name, mark) for mark, names in vars(found).items() for name in names))
    else:
        say("No photo is pinned or excluded.")
