"""A trip's photos, located, ordered by time and merged into stops."""

import itertools
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from vedute.errors import UnreadablePhoto, UsageError
from vedute.metadata.file_names import with_time_in_name
from vedute.metadata.record import Metadata, clock_reading, names_a_day
from vedute.paths import as_path
from vedute.places.gazetteer import Article
from vedute.places.geodesy import metres_between
from vedute.places.stops import find_stops, interpolate, middle
from vedute.places.tags import frequent_tags
from vedute.queries.places.articles import Articles, GazetteerInput
from vedute.queries.places.explore import SceneName, choose_name, name_scene
from vedute.queries.places.locate import Location, locate, locate_members, or_recorded
from vedute.queries.snapshot import Snapshot
from vedute.queries.subsets import Subset
from vedute.settings import within
from vedute.store.folder import is_collection
from vedute.store.summary import Photo, seconds_of

DEFAULT_REACH = 25.0  # metres
DEFAULT_PAUSE = 6.0  # hours


@dataclass(frozen=True)
class Waypoint:
    """A photo on a route.

    Attributes:
        photo: The photo's name.
        taken: Its local time.
        taken_utc: The same moment in UTC.
        lat: In WGS 84 degrees.
        lon: Likewise.
        source: What placed it: its geotag ("recorded"), those of its "matches", or those just before and after it in
            "time".
        radius_m: How far off an estimate may be, in metres.

    Examples:
        >>> leg = collection.route(owner="owner-2").legs[0]
        >>> leg.stops[0].photos[0].source
        'recorded'
    """

    photo: str
    taken: str | None
    taken_utc: str | None
    lat: float
    lon: float
    source: Literal["recorded", "matches", "time"]
    radius_m: float | None


@dataclass(frozen=True)
class Stop:
    """Photos that were taken one after another at one place.

    Attributes:
        stop: Its number, from 1, through all legs.
        name: Its name, from tags or from an article.
        lat: In WGS 84 degrees.
        lon: Likewise.
        arrived: Its first photo's local time, or else its UTC time.
        left: The same for its last photo.
        scene: The scene that it shows, if any.
        article: The article that named it.
        photos: Its photos, in order.

    Examples:
        >>> leg = collection.route(owner="owner-2").legs[0]
        >>> leg.stops[0].arrived
        '2024-06-01T10:02:00'
    """

    stop: int
    name: str | None
    lat: float
    lon: float
    arrived: str | None
    left: str | None
    scene: int | None
    article: Article | None
    photos: tuple[Waypoint, ...]


@dataclass(frozen=True)
class Leg:
    """One person's way between two long pauses.

    Attributes:
        owner: Whose way it is, if that is known.
        length_m: Its length from stop to stop, in metres.
        stops: Its stops, in order.

    Examples:
        >>> leg = collection.route(owner="owner-2").legs[0]
        >>> len(leg.stops)
        2
    """

    owner: str | None
    length_m: float
    stops: tuple[Stop, ...]


@dataclass(frozen=True)
class LeftOut:
    """A photo that has no place on a route.

    Attributes:
        photo: The photo's name.
        reason: Why, such as that it has no time.

    Examples:
        >>> reasons = {left.photo: left.reason for left in collection.route().left_out}
    """

    photo: str
    reason: str


@dataclass(frozen=True)
class Route:
    """A trip's photos, located, ordered by time and merged into stops.

    Attributes:
        legs: Its legs.
        left_out: The photos that could not be placed.
        warnings: What else went amiss.

    Examples:
        >>> metres = sum(leg.length_m for leg in collection.route().legs)
    """

    legs: tuple[Leg, ...]
    left_out: tuple[LeftOut, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class _Shot:
    name: str
    known: Metadata | Photo
    scene: int | None = None
    estimate: Location | None = None  # if it has no geotag


def route(
    snapshot: Snapshot,
    sources: Sequence[str | os.PathLike] = (),
    *,
    subset: Subset | None = None,
    reach: float = DEFAULT_REACH,
    pause: float = DEFAULT_PAUSE,
    gazetteer: GazetteerInput = None,
    wikipedia: bool = False,
    max_undated_stops: float = math.inf,
) -> Route:
    """The route of the photos in some folders or files, or with none given, of a subset of the collection.

    Photos within `reach` metres are one stop, and `pause` hours without a photo end a leg.
    """
    reach, pause = within("reach", reach, 0.0, math.inf), within("pause", pause, 0.0, math.inf)
    articles, subset = Articles(gazetteer, wikipedia), subset or Subset()
    if sources and subset != Subset():
        raise UsageError("a subset chooses among the collection's own photos; give either that or a trip's folder")
    left_out: list[LeftOut] = []
    warnings: list[str] = []
    shots = _outsiders(snapshot, sources, left_out, warnings) if sources else _members(snapshot, subset)
    dated = [shot for shot in shots if _is_dated(shot.known)]
    if dated:
        left_out += [LeftOut(shot.name, "it has no time") for shot in shots if not _is_dated(shot.known)]
    elif shots:
        warnings.append("No photo has a time, so the route follows their names.")
    legs, numbers = [], itertools.count(1)
    names = cache(lambda scene: name_scene(snapshot, scene, articles))
    for run, seconds in _runs(dated, pause * 3600, warnings) if dated else [_by_name(shots)]:
        if placed := list(_place(run, seconds, left_out)):
            runs = _stops(placed, reach)
            if not dated and len(runs) > max_undated_stops:  # before they are named, which is most of the work
                raise UsageError("these photos have no times, and too many stops to draw in order of name")
            legs.append(_leg(placed, runs, numbers, names, articles, warnings))
    return Route(tuple(legs), tuple(left_out), tuple(dict.fromkeys(warnings)))


def _is_dated(known: Metadata | Photo) -> bool:
    return names_a_day(known.taken or known.taken_utc or "")


def _members(snapshot: Snapshot, subset: Subset) -> list[_Shot]:
    """One photo of each group of copies: by preference one with a time, then with a geotag, then the original."""
    columns = snapshot.columns
    numbers = np.flatnonzero(subset.of(snapshot))
    is_copy = columns.photo_of_node[columns.node[numbers]] != numbers
    numbers = numbers[np.lexsort((is_copy, np.isnan(columns.lat[numbers]), np.isnan(columns.seconds[numbers])))]
    numbers = numbers[np.unique(columns.node[numbers], return_index=True)[1]]
    lost = numbers[np.isnan(columns.lat[numbers])]
    estimates = {found.query: or_recorded(found) for found in locate_members(snapshot, lost, Articles())}
    return [_Shot(photo.photo, photo, photo.scene, estimates.get(photo.photo)) for photo in snapshot.photos(numbers)]


def _outsiders(
    snapshot: Snapshot, sources: Sequence[str | os.PathLike], left_out: list[LeftOut], warnings: list[str]
) -> list[_Shot]:
    from vedute.metadata.embedded import read_embedded
    from vedute.metadata.sidecars import read_sidecars
    from vedute.photos.decoding import read_file
    from vedute.sources.folders import display_name, find_photos, list_sidecars

    shots: dict[Path, _Shot] = {}
    sidecars_in = cache(list_sidecars)
    for source in (as_path(source) for source in sources):
        listing = find_photos(source, pass_over=is_collection, sidecars_in=sidecars_in)
        left_out += [LeftOut(display_name(str(source / folder)), reason) for folder, reason in listing.unreadable]
        for file in listing.files:
            path = source / file.relative if source.is_dir() else source
            name = display_name(file.relative if len(sources) == 1 else path.as_posix())
            try:
                known, problems = read_sidecars(file.sidecars, read_embedded(read_file(path)))
            except UnreadablePhoto as error:
                left_out.append(LeftOut(name, f"it cannot be read: {error}"))
            else:
                shots[path.absolute()] = _Shot(name, with_time_in_name(known, file.relative))
                warnings += [f"{sidecar}: {problem}" for sidecar, problem in problems]
    lost = [path for path, shot in shots.items() if shot.known.lat is None]
    for path, found in zip(lost, locate(snapshot, lost) if lost else (), strict=True):
        shots[path] = replace(shots[path], scene=found.scene, estimate=or_recorded(found))
    return list(shots.values())


def _runs(shots: Sequence[_Shot], pause: float, warnings: list[str]) -> list[tuple[list[_Shot], np.ndarray]]:
    """Each owner's shots in order of time, with their seconds, cut at long pauses."""
    by_owner: dict[str | None, list[_Shot]] = {}
    for shot in shots:
        by_owner.setdefault(shot.known.owner, []).append(shot)
    runs = []
    for own in by_owner.values():
        # A local clock runs backwards on a westward flight, so UTC decides where every photo has it.
        times = [shot.known.taken_utc for shot in own]
        if not all(times):
            times = [shot.known.taken or shot.known.taken_utc for shot in own]
            if not all(shot.known.taken for shot in own):
                warnings.append("Some photos have only a local time and others only UTC, so their order may be wrong.")
        seconds = np.array([seconds_of(clock_reading(time or "")) for time in times])
        order = np.argsort(seconds, kind="stable")
        for part in np.split(order, np.flatnonzero(np.diff(seconds[order]) > pause) + 1):
            runs.append(([own[i] for i in part], seconds[part]))
    return sorted(runs, key=lambda run: run[1][0])


def _by_name(shots: Sequence[_Shot]) -> tuple[list[_Shot], np.ndarray]:
    """As a camera numbers them, with 9 before 10, and with no seconds."""
    ordered = sorted(shots, key=lambda shot: re.sub(r"\d+", lambda digits: digits[0].zfill(20), shot.name.casefold()))
    return ordered, np.full(len(shots), np.nan)


def _place(shots: Sequence[_Shot], seconds: np.ndarray, left_out: list[LeftOut]) -> Iterator[tuple[_Shot, Waypoint]]:
    """A geotag if there is one, and otherwise the surer estimate. Both kinds rest on recorded geotags alone."""
    recorded = np.array([(shot.known.lat, shot.known.lon) for shot in shots], float).reshape(-1, 2).T
    # A date alone is read as midnight, and says nothing of where its photo lies between two others.
    seconds = np.where(["T" in (shot.known.taken_utc or shot.known.taken or "") for shot in shots], seconds, np.nan)
    for shot, lat, lon, radius in zip(shots, *np.array(interpolate(seconds, *recorded)).tolist(), strict=True):
        known, found = shot.known, shot.estimate or Location(shot.name)
        when = shot.name, known.taken, known.taken_utc
        if known.lat is not None and known.lon is not None:
            yield shot, Waypoint(*when, known.lat, known.lon, "recorded", None)
        elif radius < (found.radius_m or math.inf) and not found.error:
            yield shot, Waypoint(*when, round(lat, 6), round(lon, 6), "time", float(math.ceil(radius)))
        elif found.lat is not None and found.lon is not None:
            yield shot, Waypoint(*when, found.lat, found.lon, "matches", found.radius_m)
        else:
            left_out.append(LeftOut(shot.name, found.reason or ""))


def _stops(placed: Sequence[tuple[_Shot, Waypoint]], reach: float) -> list[range]:
    lat, lon = np.array([(point.lat, point.lon) for _, point in placed]).T
    guessed = np.array([(shot.scene or 0) * (point.source == "matches") for shot, point in placed])
    return list(find_stops(lat, lon, guessed, reach=reach))


def _leg(
    placed: Sequence[tuple[_Shot, Waypoint]],
    runs: Sequence[range],
    numbers: Iterator[int],
    names: Callable[[int], SceneName],
    articles: Articles,
    warnings: list[str],
) -> Leg:
    lat, lon = np.array([(point.lat, point.lon) for _, point in placed]).T
    stops = []
    for run in runs:
        shots, points = zip(*placed[run.start : run.stop], strict=True)
        centre = middle(lat[run], lon[run])
        scene = next(iter(Counter(shot.scene for shot in shots if shot.scene).most_common(1)), (None,))[0]
        named = names(scene) if scene else None
        if named is None or named.name is None:
            labelled = [shot.known for shot in shots]
            named = choose_name(None, *articles.near(*centre, frequent_tags(labelled), labelled))
        warnings += [named.warning] if named.warning else []
        arrived, left = (point.taken or point.taken_utc for point in (points[0], points[-1]))
        position = round(centre[0], 6), round(centre[1], 6)
        stops.append(Stop(next(numbers), named.name, *position, arrived, left, scene, named.article, points))
    length = metres_between(lat[:-1], lon[:-1], lat[1:], lon[1:]).sum()
    return Leg(placed[0][0].known.owner, round(float(length), 1), tuple(stops))
