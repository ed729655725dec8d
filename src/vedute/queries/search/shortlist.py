"""Spatial verification of a query's shortlist, and query expansion to the photos that lie next to its matches."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.errors import MissingExtra, UnreadablePhoto
from vedute.features.deep import patch_tokens
from vedute.features.masks import GRID, Mask, around, cells, decode_mask
from vedute.ids import Node
from vedute.matching.fast_spatial import fsm
from vedute.matching.matcher import similarity
from vedute.matching.second_look import QUICK, CloserPhoto, Rung, by_tokens, look_again, support, upright
from vedute.matching.verification import Verdict, geometric_inliers, link, verify
from vedute.matching.watermarks import Extent, Link, find_overlays
from vedute.queries.query_image import (
    Member,
    Query,
    as_member,
    each_photo,
    name_of,
    outside_query,
    read_box,
    stored_query,
)
from vedute.queries.search.diffusion import diffusion_step, initial_evidence
from vedute.queries.search.index import Options, SearchIndex, best
from vedute.queries.search.look_alikes import LookAlikes
from vedute.queries.search.results import Box
from vedute.queries.snapshot import Snapshot
from vedute.settings import BUILT_IN_MODEL, Settings
from vedute.simd.threads import usable_cores
from vedute.store.thumbnails import thumbnail

_QUERY = -1  # its number among the nodes
_CARRIERS_TRIED = 3
_REACH = 4  # cells around an overlay's inlier

_QUERIES_A_CORE = 16  # under way at once, so that memory does not grow with their number
_CHECKS_A_ROUND = 20
_MAX_OVERLAYS = 3
_CLEAR = 4  # times `min_inliers`: a match that needs no second look
_ENOUGH = 16  # the same for all of a query's matches together
RANKED_LOOK_ALIKES, _CHECKED_LOOK_ALIKES = 200, 20
_HOPEFUL, _MIN_NEARNESS, _NEAR_MISSES, _CLIMBS = 30, 6, 6, 3


@dataclass(frozen=True, eq=False)
class Verified:
    """A photo that passed the geometric check against the query."""

    node: Node
    inliers: int
    similarity: float  # Yang 2011, eq. 4.1
    points: NDArray[np.float32] = field(repr=False)  # (inliers, 4): x, y in the query, then in the photo, as described
    size: tuple[int, int]  # of the photo as described

    @property
    def framing(self) -> float:
        """1 if what matched is as large in the photo as in the query, and otherwise the ratio of its two areas."""
        ours, theirs = self.points.var(axis=0).reshape(2, 2).sum(axis=1).tolist()
        return min(ours, theirs) / max(ours, theirs, 1)


class Check(NamedTuple):
    support: int  # the inliers, or failing that the pairs of one affine map: a handful is no proof, but beats chance
    match: Verified | None
    link: Link | None = None  # what it says about overlays in the query
    verdict: Verdict = Verdict()


class Checker:
    def __init__(self, index: SearchIndex, query: Query, settings: Settings) -> None:
        self._index, self._query, self._settings = index, query, settings
        # None of these refers back to it, so the shards that it has mapped are let go with it.
        tokens = partial(_tokens, index, query)
        self._closer = CloserPhoto(query.photo, query.grey, partial(tokens, query.node))
        self._closer_photo = cache(lambda node: CloserPhoto(index.photo(node), None, partial(tokens, node)))

    def check(self, node: Node) -> Check:
        query, photo = self._query.photo, self._index.photo(node)
        inliers, extent, stamp, near_miss = verdict = verify(query, photo, self._settings)
        evidence = link(query, photo, stamp, Extent.STAMP, (_QUERY, node)) if len(stamp) else None
        if not len(inliers):
            # In a near miss few pairs pass the ratio test, so every pair may propose the map.
            pairs = len(fsm(near_miss._replace(confident=len(near_miss.pairs)), self._settings)) if near_miss else 0
            return Check(pairs, None, evidence, verdict)
        # A poster or a logo in other surroundings is a fair thing to search for.
        found = link(query, photo, inliers, Extent.UNKNOWN if extent == Extent.PATCH else extent, (_QUERY, node))
        points = np.hstack([side.points for side in found.sides])
        score = similarity(len(inliers), query.features, photo.features)
        return Check(len(inliers), Verified(node, len(inliers), score, points, photo.size), evidence or found, verdict)

    def check_again(self, rungs: Sequence[Rung], checked: tuple[Node, Check]) -> Check:
        """The second look, which sees the collection's photo in its thumbnail."""
        node, check = checked
        closer, supports = self._closer_photo(node), [0]
        photo, found = closer.photo, look_again(self._closer, closer, check.verdict, self._settings, rungs, supports)
        if not found:
            # With several times the features, chance gives about twice the first look's support.
            return check._replace(support=max(check.support, max(supports) // 2))
        count = len(found.points)
        score = similarity(count, self._query.features, photo.features)
        match = Verified(node, count, score, found.points.astype(np.float32), photo.size)
        return check._replace(support=count, match=match) if count > check.support or not check.match else check

    def nearness(self, checked: tuple[Node, Check]) -> int:
        return support(self._query.photo, self._index.photo(checked[0]), checked[1].verdict)

    def known_overlay(self, nodes: Sequence[Node]) -> Mask:
        """Where the query carries an overlay that mining masked in these photos.

        The index was built before those masks, so such an overlay would fill the shortlist with all who share it.
        """
        features, found = self._index.features, np.zeros((GRID, GRID), bool)
        carriers = [(n, content) for n in nodes if (content := self._index.content_of(n)) in features.masks]
        for node, content in carriers[:_CARRIERS_TRIED]:
            photo = self._index.photo(node)
            is_overlay = decode_mask(features.masks[content])[cells(photo.features.positions, photo.size)]
            overlay = replace(photo, features=replace(photo.features, masked=~is_overlay))
            if len(inliers := geometric_inliers(self._query.photo, overlay, self._settings)):
                found |= around(self._query.features.positions[inliers[:, 0]], self._query.size, reach=_REACH)
        return found


def _tokens(index: SearchIndex, query: Query, node: Node | None) -> NDArray[np.float32] | None:
    """Of a photo of the collection, or else of the query. Only a collection that has the model uses it."""
    if index.settings.deep != BUILT_IN_MODEL:
        return None
    if node is not None:
        return patch_tokens(thumbnail(index.features.thumbnails, index.content_of(node)))
    return None if query.image is None else patch_tokens(query.image)


def new_overlay(checks: Iterable[Check]) -> Mask:
    """Where the query shares a stamp, such as a watermark, with photos in which mining had no cause to find it."""
    return find_overlays([check.link for check in checks if check.link]).get(_QUERY, np.zeros((GRID, GRID), bool))


Each = Callable[[Callable[[Any], Check], Sequence[Any]], Iterable[Check]]  # `map`, on one thread or on all


@dataclass(frozen=True, eq=False)
class Matches:
    query: str
    error: str | None = None
    verified: tuple[Verified, ...] = ()  # most similar first
    described: Query | None = field(default=None, repr=False)  # its `node` is set for a photo of the collection
    scores: NDArray[np.float32] | None = field(default=None, repr=False)  # (nodes,), under the kernel
    support: Mapping[Node, int] = field(default_factory=dict, repr=False)  # of each node checked; see `Check`
    cosines: Mapping[Node, float] = field(default_factory=dict, repr=False)  # of its look-alikes, if little matched
    is_clear: bool = True  # whether any match has inliers to spare


def verified_matches(
    snapshot: Snapshot, photos: Iterable[Any], *, box: str | Sequence[float] | None = None, **options: Any
) -> Iterator[Matches]:
    """Each query's verified matches, in the order given. `options` are the fields of `Options`.

    A photo of the collection also matches its own node.
    """
    chosen, corners = Options.given(**options), None if box is None else read_box(box)
    queries = list(enumerate(each_photo(photos), 1))
    index, cores = SearchIndex.of(snapshot), usable_cores()
    index.inverted_file(chosen.match_kernel)
    answer = partial(
        _answer,
        index,
        LookAlikes.of(snapshot),
        index.settings.changed(verifier=chosen.verifier, second_look=chosen.second_look),
        chosen,
        corners,
    )
    pool = ThreadPoolExecutor(cores, "vedute-search")
    try:
        for start in range(0, len(queries), cores * _QUERIES_A_CORE):
            batch = queries[start : start + cores * _QUERIES_A_CORE]
            asked = [(name_of(photo, place), as_member(snapshot, photo) or photo) for place, photo in batch]
            if len(asked) == 1:
                yield answer(pool.map if cores > 1 else map, asked[0])
            else:
                yield from pool.map(partial(answer, map), asked)
    finally:
        pool.shutdown(cancel_futures=True)


def _answer(
    index: SearchIndex,
    alike: LookAlikes | None,
    settings: Settings,
    options: Options,
    box: Box | None,
    each: Each,
    asked: tuple[str, Any],
) -> Matches:
    name, photo = asked
    try:
        is_member = isinstance(photo, Member)
        query = stored_query(photo, index.features, box) if is_member else outside_query(photo, settings, box)
    except (UnreadablePhoto, MissingExtra) as error:
        return Matches(name, str(error))
    for turn in itertools.count():
        scores, checker = index.scores(query.features, options), Checker(index, query, settings)
        shortlist = best(scores, options.shortlist).tolist()
        may_mask = not is_member and turn < _MAX_OVERLAYS  # mining has masked its own photos
        if may_mask and (overlay := checker.known_overlay(shortlist)).any():
            query = _without(query, overlay)
            continue
        further = options.further_checks * options.expand
        checks = _walk(index, partial(each, checker.check), shortlist, further, {})
        if not (may_mask and (overlay := new_overlay(checks.values())).any()):
            break
        query = _without(query, overlay)
    cosines: dict[Node, float] = {}
    looks_again = settings.looks_again and options.shortlist > 0
    inliers = _inliers(checks, query)
    is_clear = not looks_again or max(inliers.values(), default=0) >= _CLEAR * settings.min_inliers
    if not is_clear and sum(inliers.values()) < _ENOUGH * settings.min_inliers:
        cosines = alike.nearest(query, RANKED_LOOK_ALIKES) if alike else {}
        unchecked = [n for n in itertools.islice(cosines, _CHECKED_LOOK_ALIKES) if n not in checks and index.is_held[n]]
        checks |= zip(unchecked, each(checker.check, unchecked), strict=True)
        checks = _look_again(checker, each, checks, list(cosines) or shortlist, query, options.second_look == "quick")
        checks = _walk(index, partial(each, checker.check), [], further, checks)
    verified = sorted((c.match for c in checks.values() if c.match), key=lambda m: (-m.similarity, m.node))
    supports = {node: check.support for node, check in checks.items()}
    return Matches(name, None, tuple(verified), query, scores, supports, cosines, is_clear)


def _inliers(checks: Mapping[Node, Check], query: Query) -> dict[Node, int]:
    return {node: check.match.inliers for node, check in checks.items() if check.match and node != query.node}


def _look_again(
    checker: Checker, each: Each, checks: dict[Node, Check], likeliest: list[Node], query: Query, is_quick: bool
) -> dict[Node, Check]:
    """Compare pixels with the nearest misses. While nothing matches, go up the rungs with the few likeliest photos."""
    others = [(node, check) for node, check in checks.items() if node != query.node]
    hopeful = sorted(others, key=lambda checked: -checked[1].support)[:_HOPEFUL]
    nearness = dict(zip(dict(hopeful), map(checker.nearness, hopeful), strict=True))
    nearest = [node for node in sorted(nearness, key=lambda node: -nearness[node]) if nearness[node] >= _MIN_NEARNESS]
    likeliest = [node for node in likeliest if node in checks and node != query.node]
    climbers = [*likeliest[:_CLIMBS], *nearest[:2]]
    near = [node for node in likeliest[:_CLIMBS] if node in nearest] + nearest[:_NEAR_MISSES]
    for rungs, nodes in (QUICK, near), ((upright,), climbers), ((by_tokens,), climbers):
        tried = [(node, checks[node]) for node in dict.fromkeys(nodes)]
        checks = checks | dict(zip(dict(tried), each(partial(checker.check_again, rungs), tried), strict=True))
        if is_quick or _inliers(checks, query):
            break
    return checks


def _without(query: Query, overlay: Mask) -> Query:
    return replace(query, photo=query.photo.without(overlay))


def _walk(
    index: SearchIndex,
    check: Callable[[Sequence[Node]], Iterable[Check]],
    shortlist: list[Node],
    further: int,
    done: Mapping[Node, Check],
) -> dict[Node, Check]:
    """Check the shortlist, and then in rounds the photos that are tied most closely to those that seem to match."""
    checks = dict(done)
    waiting, most = shortlist, len(checks) + len(shortlist) + further
    while True:
        checks.update(zip(waiting, check(waiting), strict=True))
        nodes, ties = diffusion_step(
            index.graph, *initial_evidence({node: done.support for node, done in checks.items()})
        )
        ties *= index.is_held[nodes] & ~np.isin(nodes, list(checks))
        if not (waiting := nodes[best(ties, min(_CHECKS_A_ROUND, most - len(checks)))].tolist()):
            return checks
