"""Interesting negatives: scenes that lie far from the rest, in position or in tags (Yang 2011, ch. 8).

A search for "paris" also finds the hotel in Las Vegas. Its scene gives the ambiguity away, and its tags can mend it.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from vedute.errors import UsageError, VeduteError
from vedute.methods import choose
from vedute.places.geodesy import degrees_of, metres_between, points_of
from vedute.queries.snapshot import Snapshot
from vedute.store.summary import label_key
from vedute.views.graph import BoolArray, FloatArray, IntArray

if TYPE_CHECKING:
    from vedute.queries.odd_photos import OddPhotos

_FAR_SPREADS = 10  # times the distance from the middle that holds three quarters of the photos
_NEAR_METRES = 25_000  # a town's outskirts still belong to it
_SEARCHED_FOR = 0.9  # a tag on this share of the tagged photos is the search itself, and tells no scene from another
_COMMON = 0.5  # a tag in this share of the tagged scenes is part of what the collection is about
_MIN_TAGGED_SCENES = 4
_MIN_TAGGED_PHOTOS = 3
_MAX_COLLATERAL = 0.2  # of the photos that an excluding tag removes, the share that may belong


@dataclass(frozen=True)
class Outlier:
    """A scene that lies far from the rest in position or tags.

    Attributes:
        scene: Its number.
        size: How many photos it has.
        view: The name of its view.
        reasons: What it is far in: "position", "tags" or both.
        distance_km: Kilometres from the middle of the collection.
        missing_tags: Tags that most scenes have, and this one lacks.
        excluding_tags: Tags on a third of its tagged photos or more, and seldom elsewhere; the commonest first.

    Examples:
        >>> strays = [outlier.view for outlier in collection.outliers()]
    """

    scene: int
    size: int
    view: str
    reasons: tuple[str, ...]
    distance_km: float | None
    missing_tags: tuple[str, ...]
    excluding_tags: tuple[str, ...]


def outliers(snapshot: Snapshot, by: str | None = None, label: str | None = None) -> "list[Outlier] | OddPhotos":
    """By scene, unless `by` or a label asks for those by look."""
    choose("kind of outlier", by := by or ("scene" if label is None else "look"), dict.fromkeys(["scene", "look"]))
    if by == "look":
        from vedute.queries.odd_photos import odd_photos  # it loads Numba

        return odd_photos(snapshot, label)
    if label is not None:
        raise UsageError("only outliers by look take a label")
    return _outlying_scenes(snapshot)


def _outlying_scenes(snapshot: Snapshot) -> list[Outlier]:
    """The scenes that seem not to belong, in the order of their views. Copies count once."""
    columns, scene, count = snapshot.columns, snapshot.columns.scene, len(snapshot.columns.scene_views) + 1
    lat, lon = columns.lat[columns.photo_of_node], columns.lon[columns.photo_of_node]
    tags = _Tags(snapshot)
    if np.isnan(lat).all() and not len(tags.nodes):
        raise VeduteError(
            "scenes stand apart by position or tags, and no photo has either; try `--by look`, or `mine --metadata`"
        )
    distance = _from_the_middle(lat, lon)
    far = max(_NEAR_METRES, _FAR_SPREADS * float(np.nanquantile(distance, 0.75))) if np.isfinite(lat).any() else np.inf

    distances = _agreed(distance, scene, count)
    is_far = distances > far
    candidates = np.flatnonzero((is_far | tags.lacks.any(axis=1))[1:]) + 1
    # Photos in no scene may be strays of either kind, unless their position tells.
    belonging = tags.count(~np.isin(scene, candidates) & ((scene > 0) | (distance <= far)))

    found, sizes, faces = [], np.bincount(scene[columns.node]).tolist(), snapshot.scene_faces()
    for number in candidates.tolist():
        missing, excluding = tags.common[tags.lacks[number]], tags.excluding(number, belonging)
        km = None if np.isnan(distances[number]) else round(distances.item(number) / 1000, 1)
        # Photos that merely have few tags say nothing of being elsewhere, and a position nearby says the opposite.
        is_foreign = bool(len(missing) and len(excluding)) and (km is None or is_far.item(number))
        if (reasons := ("position",) * is_far.item(number) + ("tags",) * is_foreign) and faces[number - 1] >= 0:
            [view] = snapshot.names([faces[number - 1]])
            found.append(Outlier(number, sizes[number], view, reasons, km, tags.spell(missing), tags.spell(excluding)))
    return found


def _from_the_middle(lat: FloatArray, lon: FloatArray) -> FloatArray:
    """Metres from the median position; NaN for a photo that has none."""
    known = np.isfinite(lat)
    if not known.any():
        return lat
    return metres_between(lat, lon, *degrees_of(np.median(points_of(lat[known], lon[known]), axis=1)))


def _agreed(distances: FloatArray, scene: IntArray, count: int) -> FloatArray:
    """For each scene, the distance that most of its positions reach, or NaN. One position alone may be a slip."""
    is_known = np.isfinite(distances)
    known, sizes = distances[is_known], np.bincount(scene[is_known], minlength=count)
    in_order = np.append(known[np.lexsort((known, scene[is_known]))], np.nan)
    return in_order[np.where(sizes > 1, sizes.cumsum() - sizes + (sizes - 1) // 2, -1)]


class _Tags:
    """The tags of the photos that are no copies. Each is known by its place among the distinct keys."""

    def __init__(self, snapshot: Snapshot) -> None:
        columns, self._snapshot = snapshot.columns, snapshot
        is_own = columns.photo_of_node[columns.node[columns.tag_photos]] == columns.tag_photos
        self.nodes = columns.node[columns.tag_photos[is_own]]  # a row for each use of a tag
        self._keys, self._first, self._tags = np.unique(columns.tag_keys[is_own], True, True)
        count, width = len(columns.scene_views) + 1, max(len(self._keys), 1)
        is_tagged = np.bincount(self.nodes, minlength=len(columns.scene)) > 0
        self._tagged = np.bincount(columns.scene[is_tagged], minlength=count)
        cells, self._counts = np.unique(columns.scene[self.nodes] * np.int64(width) + self._tags, return_counts=True)
        self._scenes, self._scene_tags = np.divmod(cells, width)  # a row for each tag of each scene

        is_judged = (self._tagged >= _MIN_TAGGED_PHOTOS) & (np.arange(count) > 0)
        scenes_with = np.bincount(self._scene_tags[is_judged[self._scenes]], minlength=len(self._keys))
        is_everywhere = (scenes_with == is_judged.sum()) & (self.count(is_tagged) >= _SEARCHED_FOR * is_tagged.sum())
        common = np.flatnonzero((scenes_with > _COMMON * is_judged.sum()) & ~is_everywhere)
        self.common = common[np.argsort(-scenes_with[common], kind="stable")]
        lacks = ~np.isin(np.arange(count)[:, None] * width + self.common, cells)
        is_judged &= (is_judged.sum() >= _MIN_TAGGED_SCENES) & (2 * lacks.sum(axis=1) > len(common))
        self.lacks = lacks & is_judged[:, None]  # (scenes + 1, common tags), where a scene lacks more than half

    def count(self, among: BoolArray) -> IntArray:
        return np.bincount(self._tags[among[self.nodes]], minlength=len(self._keys))

    def excluding(self, scene: int, belonging: IntArray) -> IntArray:
        rows = slice(*np.searchsorted(self._scenes, [scene, scene + 1]))
        order = np.argsort(-self._counts[rows], kind="stable")
        tags, counts = self._scene_tags[rows][order], self._counts[rows][order]
        is_rare = belonging[tags] <= _MAX_COLLATERAL * (belonging[tags] + counts)
        return tags[is_rare & (counts >= max(2, self._tagged[scene] / 3))]

    def spell(self, tags: IntArray) -> tuple[str, ...]:
        """As the first photo that has each spells it."""
        photos = self._snapshot.photos(self._snapshot.columns.photo_of_node[self.nodes[self._first[tags]]])
        keyed = zip(self._keys[tags].tolist(), photos, strict=True)
        return tuple(next(tag for tag in photo.tags if label_key(tag) == key) for key, photo in keyed)
