"""Retrieval accuracy: mean average precision, mAP (Philbin et al. 2007), and N-S score (Nister and Stewenius 2006)."""

import json
import math
import time
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from vedute.arguments import SearchOptions
from vedute.errors import VeduteError
from vedute.queries.search.by_image import final_scores
from vedute.queries.search.index import Options, best
from vedute.queries.search.results import DEFAULT_RESULTS
from vedute.queries.search.shortlist import verified_matches
from vedute.queries.snapshot import Snapshot
from vedute.settings import within

_SHAPE = '{"query.jpg": {"relevant": ["a.jpg"], "ignore": ["b.jpg"]}}'

_NS_PLACES = 4


class Judged(NamedTuple):
    query: str
    photo: Any  # a path, or a record of one of the collection's photos
    relevant: Set[int]  # nodes, so that a copy counts as its original
    ignored: Set[int] = frozenset()


def read_truth(snapshot: Snapshot, path: Path, queries: Path | None = None) -> list[Judged]:
    """A JSON file of each query's `relevant` photos, and those to `ignore`.

    Queries are files in the folder `queries`, which by default is the one of that name beside the file, or the file's
    own. Others are photos of the collection.
    """
    try:
        entries = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise VeduteError(f"{path} is not JSON: {error}") from None
    if not (isinstance(entries, dict) and entries and all(map(_is_entry, entries.values()))):
        raise VeduteError(f"{path} must give each query at least one relevant photo, as in {_SHAPE}")
    if queries and not queries.is_dir():
        raise VeduteError(f"there is no folder {queries}")
    folders = [queries] if queries else [path.parent / "queries", path.parent]
    truth = []
    for query, entry in entries.items():
        relevant, ignored = (
            {snapshot.node_of(snapshot.number_of(name)) for name in entry.get(kind, [])}
            for kind in ("relevant", "ignore")
        )
        photo = next((folder / query for folder in folders if (folder / query).is_file()), query)
        truth.append(Judged(query, photo, relevant, ignored - relevant))
    return truth


def _is_entry(entry: Any) -> bool:
    lists = [entry.get("relevant"), entry.get("ignore", [])] if isinstance(entry, dict) else [None]
    return all(isinstance(names, list) and all(isinstance(n, str) for n in names) for names in lists) and bool(lists[0])


def groups_of(snapshot: Snapshot, size: int) -> list[Judged]:
    """Every photo as a query, where each run of `size` photos in order of name shows one thing, as in UKBench."""
    size = within("groups_of", size, 2, math.inf)
    photos = sorted(zip(snapshot.photos(), snapshot.columns.node.tolist(), strict=True), key=lambda row: row[0].photo)
    if not photos or len(photos) % size:
        raise VeduteError(f"the collection's {len(photos):,} photos do not divide into groups of {size}")
    groups = [photos[start : start + size] for start in range(0, len(photos), size)]
    return [Judged(photo.photo, photo, {node for _, node in group}) for group in groups for photo, _ in group]


@dataclass(frozen=True)
class Retrieval:
    queries: int
    map: float
    ns: float  # relevant photos among the first four, on average
    ms_per_query: float  # by the clock, with all cores at work and any index that had to be built
    average_precisions: Mapping[str, float]  # by query


def average_precision(ranking: ArrayLike, relevant: Collection[Any], ignored: Collection[Any] = ()) -> float:
    """The area under the precision-recall curve by the trapezium rule, as Oxford's `compute_ap` has it.

    Ignored photos take no place in the ranking, and relevant ones that it lacks count as never found.
    """
    places = np.flatnonzero(_hits(ranking, relevant, ignored))
    found = np.arange(len(places))
    before = np.divide(found, places, out=np.ones(len(places)), where=places > 0)
    return float((before + (found + 1) / (places + 1)).sum() / (2 * len(set(relevant))))


def ns_score(ranking: ArrayLike, relevant: Collection[Any], ignored: Collection[Any] = ()) -> int:
    return int(_hits(ranking, relevant, ignored)[:_NS_PLACES].sum())


def _hits(ranking: ArrayLike, relevant: Collection[Any], ignored: Collection[Any]) -> np.ndarray:
    return np.isin(np.asarray(ranking)[~np.isin(ranking, list(ignored))], list(relevant))


def evaluate_retrieval(snapshot: Snapshot, truth: Sequence[Judged], **options: Unpack[SearchOptions]) -> Retrieval:
    """Rank every photo for each query, with the work of a search for the usual k. `options` are a search's."""
    options.setdefault("further_checks", DEFAULT_RESULTS)
    expand = Options.given(**options).expand
    precisions, firsts = {}, []
    started = time.perf_counter()
    found = verified_matches(snapshot, [judged.photo for judged in truth], **options)
    for judged, matches in zip(truth, found, strict=True):
        if matches.error:
            raise VeduteError(f"cannot use the query {matches.query}: {matches.error}")
        ranking = best(final_scores(snapshot, matches, snapshot.graph.size, expand=expand), snapshot.graph.size)
        precisions[judged.query] = average_precision(ranking, judged.relevant, judged.ignored)
        firsts.append(ns_score(ranking, judged.relevant, judged.ignored))
    milliseconds = 1000 * (time.perf_counter() - started) / len(truth)
    return Retrieval(
        queries=len(truth),
        map=round(float(np.mean(list(precisions.values()))), 4),
        ns=round(float(np.mean(firsts)), 4),
        ms_per_query=round(milliseconds, 1),
        average_precisions={query: round(precision, 4) for query, precision in precisions.items()},
    )
