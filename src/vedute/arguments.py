"""The forms in which callers may give photos and options."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, TypedDict

from vedute.methods import choose
from vedute.paths import PathInput, as_path
from vedute.queries.filters import FILTERS, Filters, Subset
from vedute.settings import Method

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from PIL.Image import Image

    from vedute.queries.snapshot import Opened


class PhotoRecord(Protocol):
    """A result that names a photo, such as a `Photo`, a `View` or a search's `Result`."""

    @property
    def photo(self) -> str: ...


Member: TypeAlias = PathInput | PhotoRecord  # a photo of the collection, by its name, its path or a record of it
Members: TypeAlias = "Member | Iterable[Members]"
AnyPhoto: TypeAlias = "Member | bytes | Image | NDArray[Any]"  # or one from outside
AnyPhotos: TypeAlias = "AnyPhoto | Sequence[AnyPhotos]"
Queries: TypeAlias = "AnyPhoto | Opened | Sequence[float] | Sequence[Queries]"  # a search by meaning takes vectors too


class OwnMethods(TypedDict, total=False):
    """The methods of your own that a collection was mined with, as `open` takes them.

    Attributes:
        features: What finds local features, or several such.
        predictor: What proposes pairs to verify.
        neighbours: What finds a descriptor's nearest.
        verifier: The geometric check.

    Examples:
        >>> from vedute.features.sift import sift
        >>> def fewer(grey, *, max_features):
        ...     return sift(grey, max_features=max_features // 2)
        >>> methods: vedute.OwnMethods = {"features": fewer}
        >>> vedute.mine("photos", "own.vedute", **methods).close()
        >>> collection = vedute.open("own.vedute", **methods)
    """

    features: Method | Sequence[Method] | None
    predictor: Method | None
    neighbours: Method | None
    verifier: Method | None


class SearchOptions(TypedDict, total=False):
    """How a search by geometry goes about it. None stands for the default.

    Attributes:
        kernel: The match kernel: "asmk*" (default), "asmk", "smk*", "smk", "he", "vlad" or "bow".
        alpha: The power of the kernel's selectivity.
        tau: Its threshold.
        words: Visual words for each of the query's descriptors, from 1 to 4.
        rerank: Re-rank by spatial matching before verifying: "hpm", "fsm" or "spectral".
        rerank_depth: Photos to re-rank.
        verifier: The geometric check; the collection's by default.
        shortlist: Check this many of the best scores. With 0, nothing is verified.
        expand: Follow the match graph from the photos that match.
        further_checks: Check this many of the photos to which the graph leads; `k` by default.
        second_look: How hard to try when little matches: "off", "quick" or "full". For a whole set it is "quick".

    Examples:
        >>> quick: vedute.SearchOptions = {"shortlist": 5, "expand": False}
        >>> [found] = collection.search("new.jpg", **quick)
    """

    kernel: str | None
    alpha: float | None
    tau: float | None
    words: int | None
    rerank: Method | None
    rerank_depth: int | None
    verifier: Method | None
    shortlist: int | None
    expand: bool | None
    further_checks: int | None
    second_look: str | None


class ExportOptions(Filters, total=False):
    """The `Filters`, and the options that some formats have.

    Attributes:
        cameras: For colmap, which photos share a camera: "exif" (default), "size" or "photo". For colmap-model, the
            default is "auto", which also shares where the photos turn out to fit one camera.
        beside: For xmp, write beside the photos. The path is then the folder that holds them.
        estimates: For xmp, geojson and gpx, estimate positions for photos that have none.
        links: For folder, make symbolic links in place of copies.
        embeddings: For parquet, add a column with each photo's embedding.
        stratify: For split, give each label its share: "folder", or a column of your table.
        stacks: For xmp, add keywords that tell the best of each stack from the rest.
        up_to: For rest and xmp, the loosest tie that makes a stack: "copies", "edits" or "retakes" (default).
        null: For rest, end each path with NUL in place of a line break.
        test: For split, the share of the photos to put in the test set; 0.2 by default.
        seed: For split, another number gives another split.
        title: For gallery, its title; the collection's name by default.
        pinned: For gallery, show only the pinned photos.
        side: For gallery, the pictures' longer side in pixels; 1,600 in one file and 2,000 in a folder. For
            colmap-model, 4,096.
        captions: For gallery, False leaves out titles, descriptions and dates, and keeps the credits.

    Examples:
        >>> options: vedute.ExportOptions = {"test": 0.3, "since": 2020}
        >>> split = collection.export("split", "split.csv", **options)
    """

    cameras: str
    beside: bool
    estimates: bool
    links: bool
    stacks: bool
    up_to: Literal["copies", "edits", "retakes"]
    null: bool
    embeddings: bool
    stratify: str
    test: float | str
    seed: int
    title: str
    pinned: bool
    side: int
    captions: bool


class RouteOptions(Filters, total=False):
    """The `Filters`, and how a route's photos become stops and legs.

    Attributes:
        reach: Photos within this many metres are one stop; 25 by default.
        pause: This many hours without a photo end a leg; 6 by default.
        gazetteer: A table of places that name the stops, with the columns title, lat and lon.
        wikipedia: Ask Wikipedia for names. This sends it rough positions.

    Examples:
        >>> by_car: vedute.RouteOptions = {"reach": 500, "pause": 12}
        >>> route = collection.route(**by_car)
    """

    reach: float
    pause: float
    gazetteer: PathInput | None
    wikipedia: bool


def as_subset(filters: Mapping[str, Any]) -> Subset:
    for name in filters:
        choose("condition", name, FILTERS)
    return Subset(**filters)


def split_filters(options: Mapping[str, Any]) -> tuple[Subset, dict[str, Any]]:
    """The subset that some options ask for, and the rest of them."""
    subset = Subset(**{name: value for name, value in options.items() if name in FILTERS})
    return subset, {name: value for name, value in options.items() if name not in FILTERS}


def with_mask(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, with their masks read and encoded."""
    if settings.get("mask") is None:
        return dict(settings)
    from vedute.photos.mask_files import read_masks

    return {**settings, "mask": read_masks(settings["mask"])}


def each_one(photos: Any) -> list[Any]:
    is_one = isinstance(photos, str | bytes) or not isinstance(photos, Iterable)
    return [photos] if is_one else [photo for item in photos for photo in each_one(item)]


def expanded(query: Any) -> Any:
    """A query, or lists of them, with ~ read as a shell would."""
    if isinstance(query, list | tuple):
        return list(map(expanded, query))
    return os.fspath(as_path(query)) if isinstance(query, str | os.PathLike) and str(query).startswith("~") else query


def original_of(photo: Any) -> Any:
    """Where stored features will not do, a record stands for its file."""
    return [*map(original_of, photo)] if isinstance(photo, list | tuple) else expanded(getattr(photo, "path", photo))


def as_texts(paths: PathInput | Iterable[PathInput]) -> list[str]:
    """Paths stay text, since a `Path` would fold the two slashes of an address into one."""
    return [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
