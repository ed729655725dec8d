"""Scenes' positions and names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from vedute.places.consensus import find_consensus
from vedute.places.gazetteer import Article
from vedute.places.tags import Tag, frequent_tags
from vedute.queries.articles import Articles, GazetteerInput
from vedute.queries.remembered import remembered
from vedute.queries.snapshot import Snapshot
from vedute.queries.witnesses import geotags_of
from vedute.settings import within
from vedute.store.labels import label_key
from vedute.store.summary import Columns, Photo

_SAMPLE = 24  # photos of a scene whose tags and titles are read
_NEXT_TO = 150.0  # metres, within which an article may name a scene that does not mention it


@dataclass(frozen=True)
class SceneName:
    name: str | None
    article: Article | None = None  # that gave the name
    warning: str | None = None  # why articles are missing


class Atlas:
    """Arrays with a row for each scene, where row 0 is scene 1. Any thread may use it."""

    def __init__(self, columns: Columns) -> None:
        scenes, geotags = len(columns.scene_views), geotags_of(columns)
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
        self.labels: dict[int, tuple[list[Tag], list[Photo]]] = {}  # filled as scenes are named

    def sample(self, row: int) -> list[int]:
        photos = self._photos[self._offsets[row] : self._offsets[row + 1]]
        return photos[:: -(-len(photos) // _SAMPLE)].tolist()


@remembered
def atlas_of(snapshot: Snapshot) -> Atlas:
    return Atlas(snapshot.columns)


def scene_names(
    snapshot: Snapshot,
    scenes: Iterable[int] | None = None,
    *,
    gazetteer: GazetteerInput = None,
    wikipedia: bool = False,
) -> dict[int, SceneName]:
    """Name some scenes, or all: after an article that it mentions, else its own tag, else the nearest article."""
    articles, last = Articles(gazetteer, wikipedia), len(snapshot.columns.scene_views)
    chosen = range(1, last + 1) if scenes is None else [within("scene", scene, 1, last) for scene in scenes]
    return {scene: name_scene(snapshot, scene, articles) for scene in chosen}


def name_scene(snapshot: Snapshot, scene: int, articles: Articles) -> SceneName:
    atlas, row = atlas_of(snapshot), scene - 1
    if row not in atlas.labels:
        photos = snapshot.photos(atlas.sample(row))
        tags = _own_tags(snapshot.columns, photos, int(atlas.size[row]))
        atlas.labels[row] = tags, [photo for photo in photos if photo.title]
    tags, titled = atlas.labels[row]
    lat, lon = float(atlas.lat[row]), float(atlas.lon[row])
    nearby, warning = ([], None) if np.isnan(lat) else articles.near(lat, lon, tags, titled)
    return choose_name(tags[0].name if tags else None, nearby, warning)


def choose_name(tag: str | None, nearby: Sequence[Article], warning: str | None) -> SceneName:
    if nearby and nearby[0].mentions:
        return SceneName(nearby[0].name, nearby[0], warning)
    if nearby and tag is None and nearby[0].distance_m <= _NEXT_TO:
        return SceneName(f"Near {nearby[0].name}", nearby[0], warning)
    return SceneName(tag, None, warning)


def _own_tags(columns: Columns, sample: Sequence[Photo], size: int) -> list[Tag]:
    """The tags that are at least twice as common in a scene as outside it, the most telling first."""
    scored = []
    for tag in frequent_tags(sample):
        keys = {label_key(spelling) for spelling in tag.spellings}
        uses = sum(int(np.diff(columns.tag_keys.searchsorted([key, key + 1]))[0]) for key in keys)
        inside = tag.photos / len(sample)
        outside = max(0, uses - inside * size) / max(1, len(columns.node) - size)
        if inside >= 2 * outside:
            scored.append((tag.owners * (1 - outside / inside), tag))
    return [tag for _, tag in sorted(scored, key=lambda entry: -entry[0])]
