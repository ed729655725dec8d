"""Search by image."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vedute.queries.pictured import Thumbnails
from vedute.queries.query_image import PhotoInput, region_of
from vedute.queries.search.diffusion import diffuse, initial_evidence, origins
from vedute.queries.search.index import Options, SearchIndex, best, raised
from vedute.queries.search.look_alikes import LookAlikes
from vedute.queries.search.results import DEFAULT_RESULTS, Result, Search, Searches
from vedute.queries.search.shortlist import RANKED_LOOK_ALIKES, Matches, verified_matches
from vedute.queries.snapshot import Snapshot
from vedute.settings import within
from vedute.views.graph import FloatArray

_MAX_FURTHER_CHECKS = 1000  # unless more are asked for
_STRAY = 8  # times the miss that three inliers in four stay within


def search(
    snapshot: Snapshot,
    photos: Sequence[PhotoInput],
    *,
    k: int = DEFAULT_RESULTS,
    box: str | Sequence[float] | None = None,
    **options: Any,
) -> Searches:
    """The k photos most like each query. `options` are the fields of `Options`.

    A query is a picture, or the name or record of one of the collection's photos. `box` is the left, top, right and
    bottom of the part to search for, in pixels of each query's upright original.
    """
    k = within("k", k, 1, math.inf)
    if options.get("further_checks") is None:
        options["further_checks"] = min(k, _MAX_FURTHER_CHECKS)
    expand = Options.given(**options).expand
    checked = verified_matches(snapshot, photos, box=box, **options)
    return Searches(ranked_results(snapshot, matches, k, expand=expand) for matches in checked)


def ranked_results(snapshot: Snapshot, matches: Matches, k: int, *, expand: bool = True) -> Search:
    return Search(matches.query, tuple(_results(snapshot, matches, k, expand)), matches.error)


def final_scores(snapshot: Snapshot, matches: Matches, k: int, *, expand: bool) -> FloatArray:
    """Shape (nodes,): the kernel's scores, raised by the checks, by what the graph carries from them, and by likeness.

    Only the order of the best k is sure, since likeness is not looked up where verified photos fill them.
    """
    assert matches.scores is not None
    nodes, own = initial_evidence(matches.support)
    evidence = diffuse(snapshot.graph, nodes, own) if expand else np.zeros(snapshot.graph.size)
    evidence[nodes] += own
    cosines = matches.cosines
    if not cosines and expand and len(matches.verified) < k and (alike := LookAlikes.of(snapshot)):
        cosines = alike.nearest_to_mean({match.node: match.inliers for match in matches.verified}, RANKED_LOOK_ALIKES)
    evidence[list(cosines)] += np.subtract(list(cosines.values()), min(cosines.values(), default=0))
    scores = raised(matches.scores, evidence)
    for match in matches.verified:
        # Counts of a few dozen inliers are mostly noise, so the photo taken from the query's distance goes first.
        scores[match.node] = 1 + match.similarity * (1 if matches.is_clear else match.framing)
    return scores


def _results(snapshot: Snapshot, matches: Matches, k: int, expand: bool) -> Iterator[Result]:
    if (query := matches.described) is None:
        return
    index, shown = SearchIndex.of(snapshot), snapshot.columns.photo_of_node
    scores = final_scores(snapshot, matches, k, expand=expand) * index.is_held
    nodes = best(scores, k).tolist()
    verified = {match.node: match for match in matches.verified}
    origin = origins(snapshot.graph, list(verified) if expand and len(nodes) > len(verified) else [])
    photos = dict(zip(nodes, snapshot.photos(shown[nodes]), strict=True))
    for node, photo in photos.items():
        thumbnails = Thumbnails.of(snapshot, [shown[node]], photo.width)
        named = photo.photo, photo.path, round(float(scores[node]), 6)
        if match := verified.get(node):
            points = _without_strays(match.points)
            region = region_of(points[:, 2:], match.size, (photo.width, photo.height))
            query_region = region_of(points[:, :2], query.size, query.original)
            yield Result(*named, match.inliers, True, None, region, query_region, _thumbnails=thumbnails)
        else:
            via = photos[origin[node]].photo if origin[node] >= 0 else None
            yield Result(*named, 0, False, via, None, None, _thumbnails=thumbnails)


def _without_strays(points: NDArray[np.floating]) -> NDArray[np.floating]:
    """A false inlier can lie anywhere along its epipolar line, and would stretch a region that far.

    It misses an affine map by many times what depth makes the others miss it.
    """
    ours, theirs = np.column_stack([points[:, :2], np.ones(len(points))]), points[:, 2:]
    misses = np.linalg.norm(ours @ np.linalg.lstsq(ours, theirs)[0] - theirs, axis=1)
    return points[misses <= _STRAY * np.quantile(misses, 0.75) + 1]
