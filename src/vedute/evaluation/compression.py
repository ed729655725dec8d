"""What compressing a collection to its views costs and saves in locating photos (Yang 2011, ch. 6)."""

import contextlib
import functools
import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from vedute.errors import UnreadablePhoto, VeduteError
from vedute.evaluation.graphs import GraphInput, ranking_inputs_on, read_graph
from vedute.evaluation.labels import share
from vedute.evaluation.plots import Chart
from vedute.ids import Node
from vedute.matching.plainness import Grey
from vedute.matching.second_look import CloserPhoto
from vedute.matching.verification import DescribedPhoto, verify
from vedute.mining.check import check
from vedute.mining.compress import copy_views
from vedute.mining.run import threads
from vedute.places.geodesy import metres_between, points_of
from vedute.progress import Progress
from vedute.queries.places.scan import Embed, Scanner, nodes_with_position
from vedute.queries.query_image import QueryImage
from vedute.queries.snapshot import CollectionInput, Snapshot, reading
from vedute.settings import Settings, within
from vedute.sources.originals import read_original
from vedute.store.features import FeatureReader
from vedute.views.compression import Compression, kept_views
from vedute.views.graph import BoolArray, FloatArray, IntArray

DEFAULT_COMPRESSIONS = (Compression(), Compression(keep=0.1))
MISPLACED_METRES = 500  # from the query's own geotag
LANDMARK_PHOTOS = 10  # in the query's scene

_DISSERTATION = Compression("canonical")
_DEFAULT_QUERIES = 400
_QUERY_SHARE = 0.2  # of a collection too small to spare that many
_CURVE_POINTS = 60
_NO_PINS = np.empty(0, np.int64)

_Outcome: TypeAlias = tuple[int, int]  # the matches tried, and the node that matched or -1


@dataclass(frozen=True)
class ScanScores:
    """Locating every query by scanning some photos as far as the first match.

    Only the queries that are placed rightly count in the losses. As in the dissertation, a loss compares two such
    counts, so it is negative for a scan that places more.
    """

    scanned: str  # "everything", or how the views were chosen
    photos: int
    compression: float  # the share of the collection left out
    located: int
    lost: float | None  # against everything, in order
    matches_tried: float  # for each query, on average, second looks included
    error_m: tuple[float, ...] | None  # the lower quartile, the median and the upper quartile
    by: str  # "scan", as the command does it; or "order", as the dissertation does: all photos, by the first look
    misplaced: int  # of those located
    lost_to_scan: float | None  # against everything, by `scan`
    landmarks_lost: float | None  # the same, among the queries of landmarks
    missed: float | None  # of the very queries that everything places in order; others do not make up for them


@dataclass(frozen=True)
class TradeOff:
    """The share of located queries that is lost if only the start of an order is kept, by the first look."""

    order: str
    compression: tuple[float, ...]
    lost: tuple[float, ...]


@dataclass(frozen=True)
class CompressionScores:
    photos: int  # that have a position, less the queries
    queries: int
    scans: tuple[ScanScores, ...]
    trade_offs: tuple[TradeOff, ...]
    landmark_queries: int

    def charts(self) -> list[Chart]:
        curves = {curve.order: (curve.compression, curve.lost) for curve in self.trade_offs}
        return [Chart("compression", "share of located queries lost", curves)]


def evaluate_compression(
    collection: CollectionInput,
    compressions: Sequence[Compression] = DEFAULT_COMPRESSIONS,
    *,
    queries: int | None = None,
    seed: int = 0,
    against: GraphInput = (),
    progress: Progress | None = None,
) -> CompressionScores:
    """Keep some photos out as queries, compress the rest, and scan. Only photos with a position take part.

    The queries and their matches have no say in the choice of views, and no owner is on both sides. Each compressed
    collection is really made, in a temporary folder.

    Args:
        collection: A `Collection`, or its folder.
        compressions: The ways of compressing to compare.
        queries: How many photos to keep out.
        seed: Another number keeps other photos out.
        against: The edges of an exhaustive run, in which the dissertation's scans look their answers up. Without
            them, those match each query with up to every photo.
        progress: What to report the stages to.

    Returns:
        For each way: the compression, the matches tried, the queries lost and the error in metres.

    Examples:
        >>> from vedute.evaluation.compression import evaluate_compression
        >>> scores = evaluate_compression(collection, queries=1)
    """
    progress, random = progress or Progress(), np.random.default_rng(within("seed", seed, 0, math.inf))
    with contextlib.ExitStack() as scratch:
        with reading(collection) as snapshot:
            columns, settings, contents = snapshot.columns, snapshot.store.settings, snapshot.node_contents.tolist()
            lat, lon = columns.lat[columns.photo_of_node], columns.lon[columns.photo_of_node]
            database = nodes_with_position(snapshot)
            asking = _keep_out(database, columns.owner[columns.photo_of_node], queries, random)
            paths = [photo.path for photo in snapshot.photos(columns.photo_of_node[asking])]
            features, whole = FeatureReader.of(snapshot.store), Scanner(snapshot, database)
            known = read_graph(snapshot, against, progress) if against else None
            inputs = ranking_inputs_on(snapshot, snapshot.graph.within(database))
            views = functools.partial(kept_views, inputs, among=database, pinned=_NO_PINS, points=points_of(lat, lon))
            kept = [views(compression) for compression in compressions]
            scans = [scratch.enter_context(_compressed(snapshot, nodes, progress)) for nodes in kept]

        everything = random.permutation(np.flatnonzero(database))
        methods = dict.fromkeys(compression.method for compression in (_DISSERTATION, *compressions))
        curves = {"random": everything} | {method: views(Compression(method, support=0)) for method in methods}
        orders = [order.tolist() for order in (views(_DISSERTATION), *curves.values())]
        scans.append(_scan_of(whole, np.arange(len(contents))))

        def ask(query: Node, path: str) -> list[_Outcome]:
            photo = features.photo(contents[query])
            closer = CloserPhoto(photo, functools.partial(_grey, photo, path, settings))
            matches = functools.cache(
                set(known.matches(query).tolist()).__contains__
                if known
                else lambda other: len(verify(photo, features.photo(contents[other]), settings).inliers) > 0
            )
            by_scan = [scan(closer, lambda: whole.alike.stored(query) if whole.alike else None) for scan in scans]
            return by_scan + [_in_order(order, matches) for order in orders]

        outcomes = []
        with threads(None) as (executor, _), progress.stage("Scanning for queries", len(asking)) as advance:
            for outcome in executor.map(ask, asking.tolist(), paths):
                outcomes.append(outcome)
                advance(1)

    by_scan, (dissertation, *by_order) = np.split(np.array(outcomes).transpose(1, 2, 0), [len(scans)])
    scenes = columns.scene[asking]
    is_landmark = (scenes > 0) & (np.bincount(columns.scene)[scenes] >= LANDMARK_PHOTOS)
    judge = _Judge(asking, is_landmark, lat, lon, len(everything), by_order[0], by_scan[-1])
    return CompressionScores(
        len(everything),
        len(asking),
        (
            judge.score("everything", "order", len(everything), by_order[0]),
            *(
                judge.score(_name(compression), "scan", len(nodes), found)
                for compression, nodes, found in zip(compressions, kept, by_scan[:-1], strict=True)
            ),
            judge.score("everything", "scan", len(everything), by_scan[-1]),
            judge.score(_name(_DISSERTATION), "order", len(orders[0]), dissertation),
        ),
        tuple(judge.trade_off(name, len(curves[name]), found) for name, found in zip(curves, by_order, strict=True)),
        int(is_landmark.sum()),
    )


def _keep_out(database: BoolArray, owner: IntArray, count: int | None, random: np.random.Generator) -> IntArray:
    """Draw the queries, and take them out of `database`, with all else that their owners took."""
    photos = np.flatnonzero(database)
    if len(photos) < 2:
        raise VeduteError("only one photo has a position, so none can be kept out as a query")
    usual = min(_DEFAULT_QUERIES, math.ceil(_QUERY_SHARE * len(photos)))
    count = usual if count is None else within("queries", count, 1, len(photos) - 1)
    # A photo with no known owner is its own, and so is every photo of one person's library.
    owners = np.where((owner[photos] != 0) & (len(np.unique(owner[photos])) > 2), owner[photos], -1 - photos)
    names, owners = np.unique(owners, return_inverse=True)
    turn = random.permutation(len(names))[owners]
    order = np.lexsort((random.random(len(photos)), turn))
    asking = order[turn[order] < turn.max()][:count]
    database[photos[turn <= turn[asking].max()]] = False
    return photos[asking]


def _name(compression: Compression) -> str:
    limits = {"support": compression.least_support or None, "keep": compression.keep}
    return ", ".join(
        [compression.method, *(f"{name} {value:g}" for name, value in limits.items() if value is not None)]
    )


_Scan: TypeAlias = Callable[[CloserPhoto, Embed], _Outcome]


@contextlib.contextmanager
def _compressed(snapshot: Snapshot, views: IntArray, progress: Progress) -> Iterator[_Scan]:
    """The scan of a collection of only these views, which has its own index."""
    if not len(views):
        yield lambda query, embed: (0, -1)
        return
    node_of = dict(zip(snapshot.node_contents[views].tolist(), views.tolist(), strict=True))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        copy_views(snapshot, views, Path(folder))
        check(Path(folder), progress=progress)
        with reading(folder) as small:
            nodes = np.array([node_of[content] for content in small.node_contents.tolist()])
            yield _scan_of(Scanner(small, nodes_with_position(small)), nodes)


def _scan_of(scanner: Scanner, nodes: IntArray) -> _Scan:
    """`nodes` are the whole collection's numbers for the scanner's."""

    def scan(query: CloserPhoto, embed: Embed) -> _Outcome:
        tried, view, _ = scanner.first_match(query, embed)
        return tried, -1 if view is None else nodes.item(view)

    return scan


def _in_order(order: Sequence[int], matches: Callable[[int], bool]) -> _Outcome:
    return next(((tried, photo) for tried, photo in enumerate(order, 1) if matches(photo)), (len(order), -1))


def _grey(photo: DescribedPhoto, path: str, settings: Settings) -> Grey:
    """What a second look sees of a query: its file, as in `scan`, or its thumbnail if that is out of reach."""
    try:
        return QueryImage.of(read_original(path), settings).closer().picture.grey
    except UnreadablePhoto:
        return photo.picture()


@dataclass(frozen=True, eq=False)
class _Judge:
    """Scores outcomes, which have shape (2, queries)."""

    queries: IntArray
    is_landmark: BoolArray
    lat: FloatArray
    lon: FloatArray
    photos: int
    in_order: IntArray  # the outcomes on everything
    by_scan: IntArray

    def score(self, name: str, by: str, photos: int, outcomes: IntArray) -> ScanScores:
        errors, is_placeable = self._errors(outcomes), self._errors(self.in_order) <= MISPLACED_METRES
        errors = errors[np.isfinite(errors)]
        return ScanScores(
            scanned=name,
            photos=photos,
            compression=round(1 - photos / self.photos, 4),
            located=len(errors),
            lost=self._lost(outcomes, self.in_order),
            matches_tried=round(float(outcomes[0].mean()), 1),
            error_m=tuple(np.percentile(errors, [25, 50, 75]).round(1).tolist()) if len(errors) else None,
            by=by,
            misplaced=int((errors > MISPLACED_METRES).sum()),
            lost_to_scan=self._lost(outcomes, self.by_scan),
            landmarks_lost=self._lost(outcomes, self.by_scan, self.is_landmark),
            missed=self._lost(outcomes, self.in_order, is_placeable),
        )

    def trade_off(self, name: str, length: int, outcomes: IntArray) -> TradeOff:
        locatable, (tried, matched) = (self.in_order[1] >= 0).sum(), outcomes
        kept = np.unique(np.geomspace(1, length, _CURVE_POINTS).round()) if locatable else np.empty(0)
        lost = 1 - np.searchsorted(np.sort(tried[matched >= 0]), kept, side="right") / max(locatable, 1)
        return TradeOff(name, tuple((1 - kept / self.photos).round(4).tolist()), tuple(lost.round(4).tolist()))

    def _errors(self, outcomes: IntArray) -> FloatArray:
        """In metres; infinite for a query that was not located."""
        lat, lon, matched = self.lat, self.lon, outcomes[1]
        metres = metres_between(lat[self.queries], lon[self.queries], lat[matched], lon[matched])
        return np.where(matched >= 0, metres, np.inf)

    def _lost(self, outcomes: IntArray, whole: IntArray, among: BoolArray | bool = True) -> float | None:
        ours, theirs = (((self._errors(found) <= MISPLACED_METRES) & among).sum() for found in (outcomes, whole))
        return share(theirs - ours, theirs)
