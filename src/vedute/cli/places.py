"""The commands that tell where photos were taken."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from vedute.cli.browse import open_collection
from vedute.cli.options import CollectionPath, option_group, subset_options
from vedute.cli.output import Json, counted, first_few, note, print_json, print_table, say
from vedute.errors import UsageError

if TYPE_CHECKING:
    from vedute.collection import Collection
    from vedute.queries.doubts import Doubt
    from vedute.queries.locate import Location


article_options = option_group(
    "articles",
    "Articles",
    gazetteer=(Path, ("--gazetteer",), "A table of places, with the columns title, lat and lon."),
    wikipedia=(bool, ("--wikipedia",), "Ask Wikipedia for nearby articles. This sends it positions, to about 200 m."),
)


@article_options
def locate(
    collection: CollectionPath,
    photos: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PHOTO]...", help="With none, the collection's photos without a geotag."),
    ] = None,
    doubtful: Annotated[
        bool, typer.Option("--doubtful", help="List the geotags that the photos' own matches contradict.")
    ] = False,
    json: Json = False,
    *,
    articles: dict[str, Any],
) -> None:
    """Tell where photos were taken, from the geotags of the photos that they match."""
    if doubtful and (photos or articles):
        raise UsageError("--doubtful checks the collection's own geotags, and takes neither photos nor articles")
    opened = open_collection(collection)
    if doubtful:
        print_json(opened.doubts()) if json else _print_doubts(opened.doubts())
        return
    found = _locate(opened, photos or [], articles)
    print_json(found) if json else _print_locations(found)
    _warn(location.warning for location in found)
    if not photos and (count := len(opened.doubts())):
        note(f"The matches of {counted(count, 'photo')} contradict the recorded geotag. Add --doubtful to list them.")


def _locate(collection: "Collection", photos: Sequence[str], articles: dict[str, Any]) -> list["Location"]:
    if not photos:
        return collection.locate(**articles)
    from vedute.pipeline.progress import TerminalProgress
    from vedute.pipeline.run import announcing_compilation

    with announcing_compilation(TerminalProgress()):
        return collection.locate(*photos, **articles)


def _print_locations(found: Sequence["Location"]) -> None:
    if not found:
        say("No photo of the collection lacks a geotag.")
        return
    rows = []
    for place in found:
        about = {
            "tags": place.tags,
            "near": [article.title for article in place.articles],
            "outvoted": place.outvoted,
        }
        remarks = place.reason or "; ".join(f"{kind}: {first_few(names)}" for kind, names in about.items() if names)
        radius = place.radius_m and round(place.radius_m)
        rows.append((place.query, _position(place.lat, place.lon), radius, first_few(place.evidence) or None, remarks))
    print_table(["photo", "position", "radius (m)", "evidence", "remarks"], rows)


def _print_doubts(found: Sequence["Doubt"]) -> None:
    if not found:
        say("No geotag is contradicted.")
        return
    rows = (
        (
            *(doubt.photo, _position(doubt.recorded_lat, doubt.recorded_lon), _position(doubt.lat, doubt.lon)),
            *(round(doubt.distance_m), first_few(doubt.evidence)),
        )
        for doubt in found
    )
    print_table(["photo", "recorded", "belongs near", "off by (m)", "evidence"], rows)


@article_options
def explore(
    collection: CollectionPath,
    bbox: Annotated[str | None, typer.Option(help="Only scenes inside west,south,east,north, in degrees.")] = None,
    zoom: Annotated[
        float | None, typer.Option(help="A web map's zoom level, at which a scene hides the smaller ones next to it.")
    ] = None,
    k: Annotated[int, typer.Option("-k", help="How many scenes.")] = 30,
    json: Json = False,
    *,
    articles: dict[str, Any],
) -> None:
    """List the most photographed scenes of a map area, with their names."""
    sights = open_collection(collection).explore(bbox=bbox, zoom=zoom, k=k, **articles)
    if json:
        print_json(sights)
    elif sights:
        rows = ((s.scene, s.name, s.size, _position(s.lat, s.lon), s.view, s.hides) for s in sights)
        print_table(["scene", "name", "size", "position", "view", "hides"], rows)
    else:
        say("No scene has a position there." if bbox else "No scene has a position.")
    _warn(sight.warning for sight in sights)


@article_options
@subset_options
def route(
    collection: CollectionPath,
    trip: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[TRIP]...", help="Folders or photos of a trip. With none, the collection's own."),
    ] = None,
    outputs: Annotated[
        list[Path] | None, typer.Option("--output", "-o", help="A .geojson or .gpx file to write. Repeat it for both.")
    ] = None,
    reach: Annotated[float, typer.Option(help="Photos within this many metres are one stop.")] = 25,
    pause: Annotated[float, typer.Option(help="This many hours without a photo end a leg.")] = 6,
    json: Json = False,
    *,
    subset: dict[str, Any],
    articles: dict[str, Any],
) -> None:
    """Draw a trip's route: its photos located, ordered by time and merged into stops."""
    found = open_collection(collection).route(
        *trip or (), outputs=outputs or (), reach=reach, pause=pause, **subset, **articles
    )
    if json:
        print_json(found)
    elif found.legs:
        rows = (
            (number, stop.stop, stop.arrived, _position(stop.lat, stop.lon), len(stop.photos), stop.name)
            for number, leg in enumerate(found.legs, 1)
            for stop in leg.stops
        )
        print_table(["leg", "stop", "arrived", "position", "photos", "name"], rows)
    else:
        say("No route: no photo could be placed on one.")
    reasons: dict[str, list[str]] = {}
    for photo in found.left_out:
        reasons.setdefault(photo.reason, []).append(photo.photo)
    _warn([*(f"Left out {first_few(names)}: {reason}" for reason, names in reasons.items()), *found.warnings])
    for output in outputs or ():
        note(f"Wrote {output}")


def location(
    collection: CollectionPath,
    every: Annotated[int, typer.Option(help="Keep one geotagged photo in this many out, as a query.")] = 10,
    json: Json = False,
) -> None:
    """Measure how many photos are located, and how well, against their recorded geotags."""
    from vedute.evaluation.location import evaluate_location

    scores = open_collection(collection).ask(evaluate_location, every=every)
    if json:
        print_json(scores)
        return
    rows = ((name.replace("_", " "), *vars(score).values()) for name, score in vars(scores).items())
    print_table(["evidence", "queries", "answered", "median error (m)", "within radius", "median radius (m)"], rows)


def geotags(
    collection: CollectionPath,
    share: Annotated[float, typer.Option(help="The share of geotags to move.")] = 0.05,
    metres: Annotated[float, typer.Option(help="Each moves by this much to twice this much.")] = 1000,
    seed: int = 0,
    json: Json = False,
) -> None:
    """Measure how many wrong geotags are found, by moving some. The collection is not changed."""
    from vedute.evaluation.location import evaluate_doubts

    score = open_collection(collection).ask(evaluate_doubts, share=share, metres=metres, seed=seed)
    if json:
        print_json(score)
    else:
        print_table([name.replace("_", " ") for name in vars(score)], [list(vars(score).values())])


def _position(lat: float | None, lon: float | None) -> str | None:
    return None if lat is None else f"{lat:.5f}, {lon:.5f}"


def _warn(warnings: Iterable[str | None]) -> None:
    for warning in dict.fromkeys(filter(None, warnings)):
        note(warning)
