"""The filters that choose a subset of photos, for Python, the command and HTTP alike.

A filter is a field of `Subset` and a line of `Filters`, with its condition in `subsets.py`. That needs NumPy, which
--help must not wait for.
"""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, TypedDict

from vedute.errors import UsageError
from vedute.options import Option, declared
from vedute.paths import as_path
from vedute.settings import within

if TYPE_CHECKING:
    from vedute.queries.snapshot import Snapshot
    from vedute.views.graph import BoolArray

Box: TypeAlias = str | Sequence[float]
Time: TypeAlias = str | int | date
Labels: TypeAlias = str | Sequence[str]
Folders: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Listed: TypeAlias = str | os.PathLike[str] | Iterable[Any]  # a file that lists photos, or the photos
Conditions: TypeAlias = Labels | Mapping[str, Any]

_FROM_ONE = (1, math.inf)


class Name(str):
    """The name of a photo or a folder within the collection. It is never tried as a path, so a request may give it."""


@dataclass(frozen=True)
class Subset:
    """The photos that meet every condition given."""

    tags: Annotated[
        Labels | None, Option("Only photos with this tag. Repeat it to require several.", kind=list[str], flag="--tag")
    ] = ()
    bbox: Annotated[Box | None, Option("Only photos inside west,south,east,north, in degrees.", kind=str)] = None
    scene: Annotated[int | None, Option("Only photos of this scene.", _FROM_ONE)] = None
    component: Annotated[int | None, Option("Only photos of this connected component.", _FROM_ONE)] = None
    theme: Annotated[int | None, Option("Only photos of this theme.", _FROM_ONE)] = None
    owner: Annotated[
        Labels | None, Option("Only this owner's photos. Repeat it to allow several.", kind=list[str])
    ] = ()
    since: Annotated[Time | None, Option("Only photos from this year, month or day on, such as 2024-06.", kind=str)] = (
        None
    )
    until: Annotated[Time | None, Option("Only photos up to the end of this year, month or day.", kind=str)] = None
    min_size: Annotated[
        int | None, Option("Only photos of at least this many pixels on the longer side.", _FROM_ONE, metavar="PIXELS")
    ] = None
    under: Annotated[
        Folders | None,
        Option(
            "Only photos in this folder or below it. Repeat it to allow several.", kind=list[Path], metavar="FOLDER"
        ),
    ] = ()
    only: Annotated[
        Listed | None,
        Option("Only the photos in this list of names or paths; - is standard input.", kind=Path, metavar="LIST"),
    ] = None
    where: Annotated[
        Conditions | None,
        Option(
            "Only photos whose row in your table fits, such as label=cat or 'score>=0.5'. It can be repeated.",
            kind=list[str],
            metavar="CONDITION",
        ),
    ] = ()
    about: Annotated[
        str | None, Option("Only photos that fit these words. It needs mine --text-search.", metavar="TEXT")
    ] = None

    def __post_init__(self) -> None:
        if self.only is not None:  # a pipe or an iterator can be read only once
            object.__setattr__(self, "only", _names_in(self.only))
        for name, option in FILTERS.items():
            if option.limits and (value := getattr(self, name)) is not None:
                within(name, value, *option.limits)

    def of(self, snapshot: "Snapshot") -> "BoolArray":
        """Shape (photos,)."""
        from vedute.queries.subsets import photos_of

        return photos_of(snapshot, self)


def _names_in(listed: Listed) -> tuple[str, ...]:
    if hasattr(listed, "photo") and isinstance(listed.photo, str):
        listed = [listed]
    if not isinstance(listed, str | os.PathLike):
        if not isinstance(listed, Iterable):
            raise UsageError(f"only must be a list of photos, or a file that holds one, not {listed}")
        return tuple(each if isinstance(each, str) else str(getattr(each, "photo", each)) for each in listed)
    from vedute.metadata.name_lists import read_name_list
    from vedute.photos.formats import PHOTO_SUFFIXES

    path = as_path(listed)
    return (os.fspath(listed),) if path.suffix[1:].lower() in PHOTO_SUFFIXES else tuple(read_name_list(path))


FILTERS = declared(Subset, Option)


class Filters(TypedDict, total=False):
    """The options that choose a subset: the photos that meet every condition given.

    Attributes:
        tags: Photos with all these tags, in any letter case.
        bbox: West, south, east and north in degrees. West is the greater across the 180th meridian.
        scene: Photos of the scene with this number.
        component: Photos of the connected component with this number.
        theme: Photos of the theme with this number.
        owner: Photos by any of these owners.
        since: From the start of this year, month, day or moment, by the photo's local clock.
        until: To the end of this one.
        min_size: Photos of at least this many pixels on the longer side.
        under: Photos in any of these folders, or below them. Give a folder's path, or its path below its source.
        only: The photos in a list of names, paths or records, or in a file that lists them.
        where: Conditions on the columns of your tables, such as "label=cat", "score>=0.5" or {"label": ["cat", "dog"]}.
        about: Photos that fit these English words, in a collection that was mined with `text_search`.

    Examples:
        >>> for_print: vedute.Filters = {"tags": "bridge", "since": 2020, "min_size": 400}
        >>> views = collection.views(5, **for_print)
    """

    tags: Labels | None
    bbox: Box | None
    scene: int | None
    component: int | None
    theme: int | None
    owner: Labels | None
    since: Time | None
    until: Time | None
    min_size: int | None
    under: Folders | None
    only: Listed | None
    where: Conditions | None
    about: str | None
