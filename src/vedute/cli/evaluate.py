"""The commands below `vedute evaluate`: the dissertation's experiments, and measures of search, location and shapes."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from vedute.cli.dissertation import compression_options
from vedute.cli.options import CollectionPath, option_group, setting_option, subset_options
from vedute.cli.output import Json, note, open_collection, print_json, print_table, running_kernels, say
from vedute.cli.search import search_options
from vedute.cli.shapes import Kinds, MaxFeatures
from vedute.errors import UsageError, VeduteError
from vedute.progress import TerminalProgress
from vedute.settings import Settings
from vedute.wording import counted

Plot = Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the curves in a PNG or SVG file.")]
Exhaustive = Annotated[
    Path | None,
    typer.Option(metavar="GRAPH", help="A collection mined with --predictor exhaustive, or the table of its edges."),
]

_TABLED_VIEWS = (1, 5, 10, 20, 40, 80)

_prediction_options = option_group(
    "options",
    "Finding pairs",
    candidates=setting_option("candidates"),
    rounds=(int, ("--rounds",), "Rounds of verifying neighbours of neighbours; none for the dissertation's two."),
    memory_limit=setting_option("memory_limit"),
    workers=(int, ("--workers",), "Threads to use; all cores by default."),
)


def _experiment(run: Callable[[], Any], table: Callable[[Any], None], plot: Path | None, json: bool) -> None:
    from vedute.evaluation.plots import check_plot_path, save_plot

    if plot:
        check_plot_path(plot)
    scores = run()
    print_json(scores) if json else table(scores)
    if plot:
        save_plot(plot, *scores.charts())
        note(f"Wrote {plot}")


def _percent(share: float | None) -> str | None:
    return None if share is None else f"{share:7.2%}"


@subset_options
def views(
    collection: CollectionPath,
    k: Annotated[int, typer.Option("-k", help="Score up to this many views.")] = 40,
    method: Annotated[list[str] | None, typer.Option(help="A ranking to score; all by default. Repeat it.")] = None,
    labels: Annotated[Path | None, typer.Option(help="A table of photo and relevant (yes or no), for noise.")] = None,
    against: Annotated[
        list[Path] | None,
        typer.Option(metavar="GRAPH", help="Score on this table of pairs, or collection. Repeat it for a union."),
    ] = None,
    plot: Plot = None,
    json: Json = False,
    *,
    subset: dict[str, Any],
) -> None:
    """Measure the noise, redundancy and coverage of each ranking's first views."""
    from vedute.evaluation.views import ViewScores, evaluate_views

    def table(scores: ViewScores) -> None:
        most = len(scores.rankings[0].views)
        rows = (
            (top, r.method, r.noise and r.noise[top - 1], r.redundancy[top - 1], _percent(r.coverage[top - 1]))
            for top in [*(top for top in _TABLED_VIEWS if top < most), most]
            for r in scores.rankings
        )
        print_table(["k", "ranking", "noise", "redundancy", "coverage"], rows)
        for stop in (ranking.stops_at for ranking in scores.rankings if ranking.stops_at is not None):
            note(f"By its own rule, simon stops after {counted(stop, 'view')}; the rest is how it would go on.")

    opened, given = open_collection(collection), {"labels": labels, "against": against or (), "methods": method or ()}
    _experiment(lambda: evaluate_views(opened, k, progress=TerminalProgress(), **given, **subset), table, plot, json)  # type: ignore[arg-type]
    if labels is None:
        note("Noise was not measured: it needs --labels, a table with the columns photo and relevant.")


def matching(
    collection: CollectionPath,
    truth: Annotated[Path | None, typer.Option(help="A table of photo and group. A group's photos match.")] = None,
    groups_of: Annotated[int | None, typer.Option(help="Each run of this many photos matches; 4 in UKBench.")] = None,
    plot: Plot = None,
    json: Json = False,
) -> None:
    """Measure the precision and recall of the collection's matches, beside those of the colour gist."""
    from vedute.evaluation.matching import MatchingScores, evaluate_matching

    def table(scores: MatchingScores) -> None:
        say(f"{counted(scores.photos, 'photo')}, {counted(scores.true_pairs, 'true pair')}.\n")
        precisions = scores.precision, scores.gist_precision, scores.chance_precision
        rows = zip(("local features", "colour gist", "chance"), precisions, strict=True)
        print_table(["method", "precision", "recall"], ((n, _percent(p), _percent(scores.recall)) for n, p in rows))

    opened, progress = open_collection(collection), TerminalProgress()
    _experiment(
        lambda: evaluate_matching(opened, truth=truth, groups_of=groups_of, progress=progress), table, plot, json
    )


@_prediction_options
def prediction(
    collection: CollectionPath,
    predictor: Annotated[
        list[str] | None, typer.Option(help="A predictor to measure; asmk, kdtree and vocabulary-tree by default.")
    ] = None,
    against: Exhaustive = None,
    method: Annotated[str | None, typer.Option(help="The ranking of the views; the collection's by default.")] = None,
    plot: Plot = None,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Measure the pairs and views that predictors find, against exhaustive matching. The collection is not changed."""
    from vedute.evaluation.prediction import TOP_VIEWS, PredictionScores, evaluate_prediction

    def run() -> PredictionScores:
        given = {"against": against or (), "method": method, "progress": TerminalProgress()}
        return evaluate_prediction(open_collection(collection), predictor or (), **given, **options)  # type: ignore[arg-type]

    def table(scores: PredictionScores) -> None:
        say(f"{counted(scores.photos, 'photo')}, {counted(scores.true_pairs, 'true pair')}; {scores.method} views.\n")
        rows = (
            (
                p.predictor,
                p.verified_pairs,
                *map(_percent, (p.precision, p.recall, *p.view_recall.values())),
                p.cpu_seconds,
            )
            for p in scores.predictors
        )
        print_table(["predictor", "verified", "precision", "recall", *(f"top {k}" for k in TOP_VIEWS), "CPU s"], rows)

    if against is None:
        note("Every pair will be matched first. To do so only once, mine with --predictor exhaustive; see --against.")
    _experiment(run, table, plot, json)


@compression_options
def compression(
    collection: CollectionPath,
    queries: Annotated[int | None, typer.Option(help="Photos to keep out as queries; a fifth, up to 400.")] = None,
    seed: Annotated[int, typer.Option(help="Draws the queries.")] = 0,
    against: Exhaustive = None,
    plot: Plot = None,
    json: Json = False,
    *,
    kept: dict[str, Any],
) -> None:
    """Measure what compressing saves and loses in locating photos. The collection is not changed."""
    from vedute.evaluation.compression import DEFAULT_COMPRESSIONS, CompressionScores, evaluate_compression
    from vedute.views.compression import Compression

    def run() -> CompressionScores:
        opened, compressions = open_collection(collection), [Compression(**kept)] if kept else DEFAULT_COMPRESSIONS
        return evaluate_compression(
            opened, compressions, queries=queries, seed=seed, against=against or (), progress=TerminalProgress()
        )

    def table(scores: CompressionScores) -> None:
        say(f"{counted(scores.queries, 'query', 'queries')}, kept out of {counted(scores.photos, 'photo')}.\n")
        rows = (
            (s.scanned, s.by, _percent(s.compression), s.located, s.misplaced, s.matches_tried, s.error_m)
            for s in scores.scans
        )
        print_table(["scanned", "by", "compression", "located", "misplaced", "tried", "error quartiles (m)"], rows)
        say(f"\nLost, against everything. {scores.landmark_queries:,} of the queries show landmarks.\n")
        losses = (
            (s.scanned, s.by, *map(_percent, (s.lost, s.lost_to_scan, s.landmarks_lost, s.missed)))
            for s in scores.scans
        )
        print_table(["scanned", "by", "against order", "against scan", "landmarks, against scan", "missed"], losses)

    _experiment(run, table, plot, json)


@search_options
def retrieval(
    collection: CollectionPath,
    truth: Annotated[
        Path | None, typer.Option(help='A JSON file: {"query.jpg": {"relevant": [...], "ignore": [...]}}.')
    ] = None,
    queries: Annotated[
        Path | None, typer.Option(help='The folder of the queries; by default "queries" beside the truth.')
    ] = None,
    groups_of: Annotated[
        int | None, typer.Option(help="In place of a file: each run of this many photos shows one thing (UKBench: 4).")
    ] = None,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Measure search: mean average precision, and the N-S score."""
    if (truth is None) == (groups_of is None) or (queries and not truth):
        raise UsageError("give either --truth, with its --queries if need be, or --groups-of")
    from vedute.evaluation import retrieval
    from vedute.evaluation.retrieval import evaluate_retrieval

    opened = open_collection(collection)
    if groups_of is None:
        assert truth
        judged = opened.ask(retrieval.read_truth, truth, queries)
    else:
        judged = opened.ask(retrieval.groups_of, groups_of)
    with running_kernels():
        measured = opened.ask(evaluate_retrieval, judged, **options)
    if json:
        print_json(measured)
        return
    row = measured.queries, measured.map, measured.ns, measured.ms_per_query
    print_table(["queries", "mAP", "N-S score", "ms a query"], [row])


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


def doubts(
    collection: CollectionPath,
    share: Annotated[float, typer.Option(help="The share of geotags to move.")] = 0.05,
    metres: Annotated[float, typer.Option(help="Each moves by this much to twice this much.")] = 1000,
    seed: Annotated[int, typer.Option(help="Draws the geotags to move.")] = 0,
    json: Json = False,
) -> None:
    """Measure how many wrong geotags are found, by moving some. The collection is not changed."""
    from vedute.evaluation.location import evaluate_doubts

    score = open_collection(collection).ask(evaluate_doubts, share=share, metres=metres, seed=seed)
    if json:
        print_json(score)
    else:
        print_table([name.replace("_", " ") for name in vars(score)], [list(vars(score).values())])


def detectors(
    sequence: Annotated[Path, typer.Argument(help="A folder of img1 to imgN, with H1toN.txt for each but the first.")],
    kinds: Kinds = None,
    max_features: MaxFeatures = Settings.max_features,
    json: Json = False,
) -> None:
    """Measure a detector's repeatability and matching score."""
    from PIL import Image

    from vedute.evaluation.detectors import score_detector
    from vedute.features.tiles import features_of, tiling_of

    settings = Settings().changed(features=kinds or None, max_features=max_features)
    scores = score_detector(lambda grey: features_of(tiling_of(Image.fromarray(grey)), settings), sequence)
    if json:
        print_json(scores)
        return
    rows = (
        (s.picture, s.features, round(s.repeatability, 3), round(s.matching_score, 3), s.correct_matches)
        for s in scores
    )
    print_table(["picture", "features", "repeatability", "matching score", "correct matches"], rows)


def partitions(
    first: Annotated[Path, typer.Argument(help="A label image, as `vedute shape --labels` saves it.")],
    second: Annotated[Path, typer.Argument(help="Another of the same size. 0 is off the shape in both.")],
    json: Json = False,
) -> None:
    """Measure how far two partitions of a shape differ: the Hamming and Rand errors."""
    import numpy as np

    from vedute.evaluation.partitions import compare_partitions
    from vedute.photos.decoding import read_file
    from vedute.photos.opening import open_mask

    def labels(path: Path) -> np.ndarray:
        try:
            picture = open_mask(read_file(path))
        except VeduteError as error:
            raise VeduteError(f"{path}: {error}") from error
        if len(picture.getbands()) == 1:
            return np.asarray(picture)
        return np.asarray(picture.convert("RGB")) @ [2**16, 2**8, 1]  # each colour is a part

    errors = compare_partitions(labels(first), labels(second))
    print_json(errors) if json else say(f"Hamming {errors.hamming:.3f}, Rand {errors.rand:.3f}")
