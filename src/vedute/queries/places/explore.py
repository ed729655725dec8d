"""What a map shows: the photos' positions, and the most photographed scenes with their names."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vedute.ids import Node, PhotoNumber
from vedute.places.consensus import find_consensus
from vedute.places.gazetteer import Article
from vedute.places.tags import Tag, frequent_tags
from vedute.queries.naming import plain_scene_names
from vedute.queries.places.articles import Articles, GazetteerInput
from vedute.queries.places.geotag_votes import Geotags, geotags_in
from vedute.queries.places.overlaps import NO_NODE, StoredMatches, Subject
from vedute.queries.snapshot import Snapshot, cached_per_snapshot
from vedute.queries.subsets import Box, Subset, in_box
from vedute.settings import within
from vedute.store.summary import Columns, Photo, label_key
from vedute.views.graph import FloatArray, IntArray

_SCENES_AT_ONCE = 256
_SAMPLE = 24  # photos of a scene whose tags and titles are read
_NEXT_TO = 150.0  # metres, within which an article may name a scene that does not mention it

DEFAULT_SIGHTS = 30
ICON_PIXELS = 64

_TILE_PIXELS = 256
_LAST_LATITUDE = 85.0511  # of a web map

MAX_POSITIONS = 6000

_STRAYS = 3  # percent on each side, since one wrong geotag would otherwise shrink a city to a dot


@dataclass(frozen=True)
class SceneName:
    name: str | None
    article: Article | None = None  # that gave the name
    warning: str | None = None  # why articles are missing


class Atlas:
    """Arrays with a row for each scene, where row 0 is scene 1. Any thread may use it."""

    def __init__(self, columns: Columns, geotags: Geotags) -> None:
        scenes = len(columns.scene_views)
        voters = np.flatnonzero((columns.scene > 0) & np.isfinite(geotags.lat))
        voters = voters[np.argsort(columns.scene[voters].astype(np.int64) << 32 | voters)]
        votes = geotags.votes(columns.scene[voters] - 1, voters, np.ones(len(voters)))
        consensus = find_consensus(votes, scenes)
        # A skyline is shot from all around, yet belongs on the map. A poster seen in many towns does not.
        self.lat, self.lon = np.where(consensus.is_widespread, np.nan, [consensus.lat, consensus.lon]).round(6)
        self.radius = np.ceil(consensus.radius)
        scene_of = columns.scene[columns.node]
        self._photos = np.argsort(scene_of.astype(np.int64) << 32 | np.arange(len(scene_of)))
        self._offsets = np.searchsorted(scene_of[self._photos], np.arange(1, scenes + 2))
        self.size = np.diff(self._offsets)  # copies included
        self.shots = np.bincount(columns.scene, minlength=scenes + 1)[1:]  # and not
        self.labels: dict[int, tuple[list[Tag], list[Photo]]] = {}  # these two are filled as scenes are named
        self.subjects: dict[int, Subject] = {}

    def sample(self, row: int) -> list[PhotoNumber]:
        photos = self._photos[self._offsets[row] : self._offsets[row + 1]]
        return photos[:: -(-len(photos) // _SAMPLE)].tolist()


@cached_per_snapshot
def atlas_of(snapshot: Snapshot) -> Atlas:
    return Atlas(snapshot.columns, geotags_in(snapshot))


def scene_names(
    snapshot: Snapshot,
    scenes: Iterable[int] | None = None,
    *,
    gazetteer: GazetteerInput = None,
    wikipedia: bool = False,
) -> dict[int, SceneName]:
    """Name some scenes, or all: as `name_scene` does, or else with a plain name for what they show."""
    articles, last = Articles(gazetteer, wikipedia), len(snapshot.columns.scene_views)
    chosen = range(1, last + 1) if scenes is None else [within("scene", scene, 1, last) for scene in scenes]
    for start in range(0, len(chosen) if len(snapshot.columns.tag_keys) else 0, _SCENES_AT_ONCE):
        _read_labels(snapshot, [scene - 1 for scene in chosen[start : start + _SCENES_AT_ONCE]])
    return {scene: _any_name(snapshot, scene, articles) for scene in chosen}


def _read_labels(snapshot: Snapshot, rows: Sequence[int]) -> None:
    """Fill in the atlas's labels for those scenes that have none yet."""
    atlas = atlas_of(snapshot)
    if not (samples := {row: atlas.sample(row) for row in rows if row not in atlas.labels}):
        return
    found = iter(snapshot.photos(itertools.chain.from_iterable(samples.values())))
    for row, sample in samples.items():
        photos = list(itertools.islice(found, len(sample)))
        tags = own_tags(snapshot.columns, frequent_tags(photos), len(photos), int(atlas.size[row]))
        atlas.labels[row] = tags, [photo for photo in photos if photo.title]


def _any_name(snapshot: Snapshot, scene: int, articles: Articles) -> SceneName:
    has_clues = articles.are_wanted or len(snapshot.columns.tag_keys)
    named = name_scene(snapshot, scene, articles) if has_clues else SceneName(None)
    return named if named.name else replace(named, name=plain_scene_names(snapshot).get(scene))


def name_scene(snapshot: Snapshot, scene: int, articles: Articles) -> SceneName:
    """After an article that it mentions, else its own tag, else the sight at its subject."""
    atlas, row = atlas_of(snapshot), scene - 1
    _read_labels(snapshot, [row])
    tags, titled = atlas.labels[row]
    tag = tags[0].name if tags else None
    if np.isnan(atlas.lat[row]) or not articles.are_wanted:
        return SceneName(tag)
    if row not in atlas.subjects:
        stored, view = StoredMatches(snapshot), Node(snapshot.columns.scene_views.item(row))
        cameras = tuple(float(column[row]) for column in (atlas.lat, atlas.lon, atlas.radius))
        atlas.subjects[row] = stored.subject(geotags_in(snapshot), stored.with_itself(view), NO_NODE, cameras)
    lat, lon, is_sure = atlas.subjects[row]
    return choose_name(tag, *articles.near(lat, lon, tags, titled), is_sure=is_sure)


def choose_name(tag: str | None, nearby: Sequence[Article], warning: str | None, *, is_sure: bool = True) -> SceneName:
    """`is_sure` says that the articles were sought at the right spot, so that the nearest means something."""
    if mentioned := next((article for article in nearby if article.mentions and article.kind != "area"), None):
        return SceneName(mentioned.name, mentioned, warning)
    next_to = (a for a in nearby if a.distance_m <= _NEXT_TO and a.kind in ("sight", "detail"))
    if tag is None and is_sure and (nearest := next(next_to, None)):
        return SceneName(f"Near {nearest.name}", nearest, warning)
    return SceneName(tag, None, warning)


def own_tags(columns: Columns, tags: Sequence[Tag], sample: int, size: int) -> list[Tag]:
    """Those that are at least twice as common among `size` photos as among the others, the most telling first.

    `tags` were counted in a `sample` of that many.
    """
    scored = []
    for tag in tags:
        keys = {label_key(spelling) for spelling in tag.spellings}
        uses = sum(
            int(columns.tag_keys.searchsorted(key, "right") - columns.tag_keys.searchsorted(key)) for key in keys
        )
        inside = tag.photos / sample
        outside = max(0, uses - inside * size) / max(1, len(columns.node) - size)
        if inside >= 2 * outside:
            scored.append((tag.owners * (1 - outside / inside), tag))
    return [tag for _, tag in sorted(scored, key=lambda entry: -entry[0])]


@dataclass(frozen=True)
class Sight:
    """A scene on the map.

    Attributes:
        scene: Its number.
        name: Its name, from tags or from an article, or else a plain one for what it shows.
        view: The name of its view.
        lat: Where its photos were taken.
        lon: Likewise.
        radius_m: How far off that position may be, in metres.
        size: How many photos it has, copies included.
        hides: Smaller scenes under its icon at this zoom.
        article: The article that named it.
        warning: Why articles are missing.

    Examples:
        >>> sorted(sight.size for sight in collection.explore())
        [3, 4]
    """

    scene: int
    name: str | None
    view: str
    lat: float
    lon: float
    radius_m: float
    size: int
    hides: int
    article: Article | None
    warning: str | None


def explore(
    snapshot: Snapshot,
    *,
    bbox: Box | None = None,
    zoom: float | None = None,
    k: int = DEFAULT_SIGHTS,
    gazetteer: GazetteerInput = None,
    wikipedia: bool = False,
) -> list[Sight]:
    """The k most photographed scenes in an area, or anywhere. Copies do not count towards that.

    At a web map's `zoom`, where the world is 256 x 2^zoom pixels wide, no two of their icons overlap.
    """
    k = within("k", k, 1, math.inf)
    atlas, articles = atlas_of(snapshot), Articles(gazetteer, wikipedia)
    rows = np.flatnonzero(np.isfinite(atlas.lat) if bbox is None else in_box(bbox, atlas.lat, atlas.lon))
    faces = snapshot.scene_faces()
    rows = rows[faces[rows] >= 0]
    rows = rows[np.argsort(-atlas.shots[rows], kind="stable")]
    if zoom is None:
        chosen = dict.fromkeys(rows[:k].tolist(), 0)
    else:
        chosen = _spaced_out(rows, atlas.lat[rows], atlas.lon[rows], within("zoom", zoom, 0.0, 30.0), k)
    views, sights = snapshot.names(faces[list(chosen)]), []
    for (row, hides), view in zip(chosen.items(), views, strict=True):
        named = _any_name(snapshot, row + 1, articles)
        lat, lon, radius = (float(column[row]) for column in (atlas.lat, atlas.lon, atlas.radius))
        size = int(atlas.size[row])
        sights.append(Sight(row + 1, named.name, view, lat, lon, radius, size, hides, named.article, named.warning))
    return sights


def _spaced_out(rows: IntArray, lat: FloatArray, lon: FloatArray, zoom: float, k: int) -> dict[int, int]:
    """The first k rows whose icons are clear of those before them, each with the number that it hides."""
    icon = ICON_PIXELS / (_TILE_PIXELS * 2**zoom)  # in widths of the world, as x and y are
    x, y = lon / 360, np.arcsinh(np.tan(np.radians(lat.clip(-_LAST_LATITUDE, _LAST_LATITUDE)))) / (2 * np.pi)
    chosen: dict[int, int] = {}
    while len(rows) and len(chosen) < k:
        across = np.abs(x - x[0])
        is_clear = (np.minimum(across, 1 - across) >= icon) | (np.abs(y - y[0]) >= icon)
        chosen[int(rows[0])] = len(rows) - int(is_clear.sum()) - 1
        rows, x, y = rows[is_clear], x[is_clear], y[is_clear]
    return chosen


@dataclass(frozen=True)
class Positions:
    photos: int  # with a geotag
    points: list[list[float]]  # lat, lon; an even sample where there are many


def positions(snapshot: Snapshot, subset: Subset) -> Positions:
    columns = snapshot.columns
    located = np.flatnonzero(subset.of(snapshot) & np.isfinite(columns.lat))
    sample = located[:: 1 + len(located) // MAX_POSITIONS]
    return Positions(len(located), np.column_stack([columns.lat[sample], columns.lon[sample]]).round(6).tolist())


@cached_per_snapshot
def usual_area(snapshot: Snapshot) -> list[list[float]] | None:
    """The south-west and north-east corners, as lat and lon, around most geotags. None if there are none."""
    columns = snapshot.columns
    points = np.column_stack([columns.lat, columns.lon])[np.isfinite(columns.lat)]
    return np.percentile(points, [_STRAYS, 100 - _STRAYS], axis=0, method="nearest").tolist() if len(points) else None
