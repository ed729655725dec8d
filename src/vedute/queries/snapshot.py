"""A collection as it was last published, and a cache of the answers that hold for as long as that does."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from vedute.errors import VeduteError
from vedute.ids import ContentId, Node, PhotoNumber
from vedute.paths import as_path
from vedute.store.channels import THUMBNAILS, ChannelReader
from vedute.store.folder import Store
from vedute.store.marks import Mark, marked_photos
from vedute.store.summary import Columns, Photo, Summary, load_summary, names, names_and_paths, number_of, photos
from vedute.views.graph import IntArray, MatchGraph
from vedute.views.ranking_inputs import gather_inputs
from vedute.views.rankings import RANKINGS

if TYPE_CHECKING:
    from vedute.sources.photo_names import PhotoNames

_Cached = TypeVar("_Cached")

_FEW = 0.25  # of the photos; to look up more takes as long as to read all in order


class Snapshot:
    """Photos are known here by number, and those that are not copies also by node; see `store.summary`."""

    def __init__(self, store: Store, shard: str | None, edition: str) -> None:
        self.store, self.edition = store, edition  # it changes whenever mining publishes
        summary = load_summary(store, shard) if shard else _nothing_yet()
        self.columns, self.ranking_inputs, self._orders = summary.columns, summary.ranking_inputs, dict(summary.orders)
        self.graph, self.table = summary.ranking_inputs.graph, summary.table

    def order(self, ranking: str) -> IntArray:
        """A ranking's order of all nodes. One that is newer than the collection is worked out now."""
        if ranking not in self._orders:
            self._orders[ranking] = RANKINGS[ranking].order(self.ranking_inputs)
        return self._orders[ranking]

    @cached_property
    def node_contents(self) -> IntArray:
        return self.columns.content[self.columns.photo_of_node]

    @cached_property
    def twins(self) -> IntArray:
        """The copies that have the same bytes as their original."""
        is_twin = self.columns.content == self.node_contents[self.columns.node]
        is_twin[self.columns.photo_of_node] = False
        return np.flatnonzero(is_twin)

    def node_of(self, number: PhotoNumber) -> Node:
        return Node(self.columns.node.item(number))

    def photo_of(self, node: Node) -> PhotoNumber:
        """The original among a node's photos."""
        return PhotoNumber(self.columns.photo_of_node.item(node))

    def content_of(self, number: PhotoNumber) -> ContentId:
        return ContentId(self.columns.content.item(number))

    def content_of_node(self, node: Node) -> ContentId:
        return self.content_of(self.photo_of(node))

    def photos(self, numbers: Iterable[PhotoNumber] | None = None) -> list[Photo]:
        return photos(self.store, self.table, numbers)

    def names(self, numbers: Iterable[PhotoNumber] | None = None) -> list[str]:
        if numbers is None:
            return self._names.copy()
        wanted = np.fromiter(numbers, np.int64).tolist()
        if len(wanted) < _FEW * len(self.columns.node):
            return names(self.store, wanted)
        return list(map(self._names.__getitem__, wanted))

    @cached_property
    def _names(self) -> list[str]:
        return names(self.store)

    def number_of(self, name: Any) -> PhotoNumber:
        """The photo that a user means by its name, its path, or a record of it."""
        written = str(getattr(name, "photo", name))
        if (number := self.number_called(written)) is not None:
            return number
        if (found := self.photo_names.find(written)) is None:
            raise VeduteError(f'no single photo in the collection is called "{written}"')
        return PhotoNumber(found)

    def copies_of(self, names: Iterable[Any]) -> list[list[PhotoNumber]]:
        """For each distinct photo named, the numbers of that file and then of its copies."""
        numbers = [self.number_of(name) for name in names]
        groups = {self.node_of(number): [number] for number in numbers}
        for number in map(PhotoNumber, np.flatnonzero(np.isin(self.columns.node, list(groups))).tolist()):
            if number != (group := groups[self.node_of(number)])[0]:
                group.append(number)
        return list(groups.values())

    def number_called(self, name: str) -> PhotoNumber | None:
        """The photo with just this name, if there is one."""
        with contextlib.suppress(UnicodeEncodeError):  # no name holds a surrogate, and SQLite refuses them
            return number_of(self.store, name)
        return None

    @cached_property
    def photo_names(self) -> "PhotoNames":
        from vedute.sources.photo_names import PhotoNames

        return PhotoNames(names_and_paths(self.store))

    def marked_photos(self, mark: Mark) -> IntArray:
        """The very files that were given a mark. Where photos with marks have since become copies, the last counts."""
        found = ((number, entry.mark) for entry, number in marked_photos(self.store) if number is not None)
        last = {self.node_of(number): (number, own) for number, own in found}
        return np.array([number for number, own in last.values() if own == mark], np.int64)

    def marked(self, mark: Mark) -> IntArray:
        """Their nodes."""
        return self.columns.node[self.marked_photos(mark)]

    def scene_faces(self) -> IntArray:
        """Shape (scenes,): the photo that shows each scene, or -1 if all of its photos are excluded.

        That is its view, unless another was swapped in for it. An excluded view gives way to the best connected.
        """
        columns, excluded = self.columns, self.marked("excluded")
        faces = columns.photo_of_node[columns.scene_views].astype(np.int64)
        if len(rows := np.flatnonzero(np.isin(columns.scene_views, excluded))):
            heirs = np.setdiff1d(np.flatnonzero(np.isin(columns.scene, rows + 1)), excluded)
            heirs = heirs[np.argsort(-self.graph.degrees[heirs], kind="stable")]
            scenes, first = np.unique(columns.scene[heirs], return_index=True)
            faces[rows] = -1
            faces[scenes - 1] = columns.photo_of_node[heirs[first]]
        for number in self.marked_photos("swapped").tolist():
            if scene := columns.scene[columns.node[number]]:
                faces[scene - 1] = number
        return faces

    def thumbnail(self, number: PhotoNumber) -> bytes:
        """A JPEG of at most 320 pixels."""
        return self._field(number, THUMBNAILS, "jpeg").tobytes()

    def feature_count(self, number: PhotoNumber) -> int:
        return sum(len(self._field(number, kind, "positions")) for kind in self.store.settings.features)

    def _field(self, number: PhotoNumber, channel: str, name: str) -> np.ndarray:
        content = self.content_of(number)
        return ChannelReader.of(self.store, channel, [content]).field(content, name)


def _nothing_yet() -> Summary:
    none: Any = np.empty(0, np.int64)
    columns = Columns(**dict.fromkeys(Columns.__dataclass_fields__, none))
    return Summary(columns, gather_inputs(MatchGraph.from_edges(0, none, none, none)), dict.fromkeys(RANKINGS, none))


class Snapshots:
    """Follows a collection that may be mined meanwhile."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._latest: Snapshot | None = None

    @contextlib.contextmanager
    def latest(self) -> Iterator[Snapshot]:
        """The newest snapshot. No writer can replace it before the block ends."""
        with self._store.catalogue.reading():
            shard, latest = self._store.state.summary, self._latest
            edition = (shard and self._store.state.edition) or (shard or "").removesuffix(".npy")[-12:]
            if latest is None or latest.edition != edition:
                self._store.shards.read.cache_clear()  # or shards that were erased would stay mapped
                latest = self._latest = Snapshot(self._store, shard, edition)
            yield latest


def cached_per_snapshot(query: Callable[..., _Cached]) -> Callable[..., _Cached]:
    """Work a query out once for each snapshot, however many threads ask. The answer must not refer to the snapshot.

    Further arguments stand for what a run may change before it publishes. When they differ, the answer is replaced.
    """
    answers: WeakKeyDictionary[Snapshot, tuple[Any, _Cached]] = WeakKeyDictionary()
    lock = threading.Lock()

    @functools.wraps(query)
    def ask(snapshot: Snapshot, *state: Any) -> _Cached:
        with lock:
            if snapshot not in answers or answers[snapshot][0] != state:
                answers[snapshot] = state, query(snapshot, *state)
            return answers[snapshot][1]

    return ask


class Opened(Protocol):
    @property
    def path(self) -> Path: ...


CollectionInput: TypeAlias = Opened | str | os.PathLike  # a `Collection`, or its folder


@contextlib.contextmanager
def reading(collection: CollectionInput) -> Iterator[Snapshot]:
    """Writers wait until the block ends, so long work belongs after it."""
    folder = as_path(collection) if isinstance(collection, str | os.PathLike) else collection.path
    with contextlib.closing(Store(folder)) as store, Snapshots(store).latest() as snapshot:
        yield snapshot
