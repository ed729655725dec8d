"""Search by words. Nothing here is verified."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.errors import UsageError, VeduteError
from vedute.features.text_model import load_text_model
from vedute.queries.naming import preparing_words, text_rows
from vedute.queries.search.results import DEFAULT_RESULTS, Search, Searches, scored_by_cosine
from vedute.queries.snapshot import Snapshot, cached_per_snapshot
from vedute.retrieval.text_fit import cut_off, fit_scores, text_cosines
from vedute.settings import within


class Fit(NamedTuple):
    """Shape (nodes,) each."""

    scores: NDArray[np.float32]
    fits: NDArray[np.bool_]


def fit_of(snapshot: Snapshot, text: str) -> Fit:
    if not isinstance(text, str):
        raise UsageError(f'the words to search for must be one text, such as "boats at night", not {text!r}')
    return _fit(snapshot, text, snapshot.store.state.text_shard)


@cached_per_snapshot  # a page asks several times
def _fit(snapshot: Snapshot, text: str, _shard: str | None) -> Fit:
    store = snapshot.store
    if not (found := text_rows(snapshot)):
        if store.settings.text_search and not snapshot.graph.size:
            return Fit(np.empty(0, np.float32), np.empty(0, bool))
        cause = "is not ready for words yet" if store.settings.text_search else "was not mined for words"
        raise VeduteError(f"this collection {cause}; run {preparing_words(snapshot)}")
    table, rows = found
    scores = fit_scores(text_cosines(table.codes, table.scales, load_text_model().query(text)), table.cosines)
    return Fit(scores[rows], (scores >= cut_off(scores))[rows] & (rows >= 0))


def search_by_text(snapshot: Snapshot, text: str, *, k: int = DEFAULT_RESULTS) -> Searches:
    """At most k of the photos that fit, the best first."""
    k = within("k", k, 1, math.inf)
    scores, fits = fit_of(snapshot, text)
    nodes = np.flatnonzero(fits)
    nodes = nodes[np.argsort(-scores[nodes], kind="stable")[:k]]
    return Searches([Search(text, tuple(scored_by_cosine(snapshot, nodes, scores[nodes])), None)])
