"""How well search ranks: mean average precision (Philbin et al. 2007) and the N-S score (Nister and Stewenius 2006)."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vedute.errors import VeduteError
from vedute.evaluation.retrieval_truth import Judged
from vedute.queries.search import USUAL_RESULTS, final_scores
from vedute.queries.search_index import best
from vedute.queries.search_matches import verified_matches
from vedute.queries.search_options import Options
from vedute.queries.snapshot import Snapshot

_NS_PLACES = 4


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


def evaluate_retrieval(snapshot: Snapshot, truth: Sequence[Judged], **options: Any) -> Retrieval:
    """Rank every photo for each query, with the work of a search for the usual k. `options` are a search's."""
    options.setdefault("further_checks", USUAL_RESULTS)
    expand = Options.given(**options).expand
    precisions, firsts = {}, []
    started = time.perf_counter()
    found = verified_matches(snapshot, [judged.photo for judged in truth], **options)
    for judged, matches in zip(truth, found, strict=True):
        if matches.error:
            raise VeduteError(f"cannot use the query {matches.query}: {matches.error}")
        ranking = best(final_scores(snapshot.graph, matches, expand=expand), snapshot.graph.size)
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
