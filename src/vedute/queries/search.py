"""Search by image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vedute.queries.outsiders import PhotoInput
from vedute.queries.search_input import Box, region_of
from vedute.queries.search_matches import Matches, verified_matches
from vedute.queries.snapshot import Snapshot


@dataclass(frozen=True)
class Result:
    photo: str
    path: str
    score: float
    inliers: int  # with the query; 0 unless verified
    verified: bool  # the query itself passed the geometric check against this photo
    via: str | None  # the verified photo from which the match graph led here
    region: Box | None  # what matched, in pixels of this photo's upright original
    query_region: Box | None  # the same in the query's


@dataclass(frozen=True)
class Search:
    query: str  # as given
    results: tuple[Result, ...]  # the verified ones first
    error: str | None  # why the query could not be used


def search(
    snapshot: Snapshot,
    photos: Sequence[PhotoInput],
    *,
    k: int = 20,
    box: str | Sequence[float] | None = None,
    kernel: str = "asmk*",
    verifier: str | None = None,
    expand: bool = True,
) -> list[Search]:
    found = verified_matches(snapshot, photos, box=box, kernel=kernel, verifier=verifier)
    return [Search(m.query, _results(snapshot, m, k, expand), m.error) for m in found]


def _results(snapshot: Snapshot, matches: Matches, k: int, expand: bool) -> tuple[Result, ...]:
    query = matches.described
    if query is None or matches.scores is None:
        return ()
    verified = {match.node: match for match in matches.verified}
    scores, via = matches.scores.astype(float), {}
    for node, match in verified.items():
        scores[node] = 2 + match.similarity
        for near in snapshot.graph.matches(node).tolist() if expand else ():
            if near not in verified and near not in via:
                via[near] = node
                scores[near] += 1
    nodes = [node for node in np.argsort(-scores)[:k].tolist() if scores[node] > 0]
    shown = snapshot.columns.shown
    results = []
    for node, photo in zip(nodes, snapshot.photos(shown[nodes]), strict=True):
        common = photo.photo, photo.path, round(float(scores[node]), 6)
        if match := verified.get(node):
            region = region_of(match.points[:, 2:], match.size, (photo.width, photo.height))
            asked = region_of(match.points[:, :2], query.size, query.original)
            results.append(Result(*common, match.inliers, True, None, region, asked))
        else:
            through = snapshot.names([shown[via[node]]])[0] if node in via else None
            results.append(Result(*common, 0, False, through, None, None))
    return tuple(results)
