"""The commands that measure search, location, detectors and parts."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from vedute.cli.features import Kinds, MaxFeatures
from vedute.cli.inputs import open_collection
from vedute.cli.options import CollectionPath
from vedute.cli.output import Json, print_json, print_table, running_kernels, say
from vedute.cli.search import search_options
from vedute.errors import UsageError, VeduteError
from vedute.settings import Settings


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
    from vedute.evaluation import retrieval_truth
    from vedute.evaluation.retrieval import evaluate_retrieval

    opened = open_collection(collection)
    if truth:
        judged = opened.ask(retrieval_truth.read_truth, truth, queries)
    else:
        judged = opened.ask(retrieval_truth.groups_of, groups_of)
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
    from vedute.evaluation.detectors import score_detector
    from vedute.features.extractors import extract_all

    settings = Settings().changed(features=kinds or None, max_features=max_features)
    scores = score_detector(partial(extract_all, settings=settings), sequence)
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
    from vedute.photos.mask_files import decode_mask

    def labels(path: Path) -> np.ndarray:
        try:
            picture = decode_mask(read_file(path))
        except VeduteError as error:
            raise VeduteError(f"{path}: {error}") from error
        if len(picture.getbands()) == 1:
            return np.asarray(picture)
        return np.asarray(picture.convert("RGB")) @ [2**16, 2**8, 1]  # each colour is a part

    errors = compare_partitions(labels(first), labels(second))
    print_json(errors) if json else say(f"Hamming {errors.hamming:.3f}, Rand {errors.rand:.3f}")
