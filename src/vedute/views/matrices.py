"""Ranking a similarity matrix that the user brings."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from vedute.errors import UsageError
from vedute.methods import choose
from vedute.settings import within
from vedute.views.crowd import gather_crowd
from vedute.views.graph import MatchGraph
from vedute.views.rankings import DEFAULT_RANKING, RANKINGS


def rank(matrix: Any, k: int | None = None, *, method: str = DEFAULT_RANKING) -> NDArray[np.int64]:
    """The rows of a square matrix, sparse or dense, best view first.

    Entries are similarities on any scale, with 0 for no match. One triangle is enough, and the diagonal is ignored.
    """
    ranking = choose("ranking", method, RANKINGS)
    count = None if k is None else within("k", k, 1, math.inf)
    try:
        entries = coo_array(matrix, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise UsageError(f"the matrix must be a SciPy sparse matrix or a 2-D array of numbers ({error})") from None
    if entries.ndim != 2 or entries.shape[0] != entries.shape[1]:
        raise UsageError(f"the matrix must be square, not of shape {entries.shape}")
    entries.sum_duplicates()
    top = entries.data[np.isfinite(entries.data) & (entries.row != entries.col)].max(initial=1)
    graph = MatchGraph.from_edges(entries.shape[0], entries.row, entries.col, entries.data / top)
    return ranking.order(gather_crowd(graph))[:count].astype(np.int64)
