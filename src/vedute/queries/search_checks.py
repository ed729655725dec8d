"""The geometric check of a query against the photos of a collection."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.features.local import LocalFeatures
from vedute.features.masks import GRID, Mask, around, cells, decode_mask
from vedute.matching.fast_spatial import fsm
from vedute.matching.matcher import VERIFIERS, Matcher, similarity
from vedute.matching.overlays import Extent, Link, Side, find_overlays, judge_extent
from vedute.pipeline.thumbnails import thumbnail
from vedute.queries.search_index import SearchIndex
from vedute.queries.search_input import Query
from vedute.settings import Settings

_QUERY = -1  # its number among the nodes
_CARRIERS_TRIED = 3
_REACH = 4  # cells around an overlay's inlier


@dataclass(frozen=True, eq=False)
class Verified:
    """A photo that passed the geometric check against the query."""

    node: int
    inliers: int
    similarity: float  # Yang 2011, eq. 4.1
    points: NDArray[np.float32] = field(repr=False)  # (inliers, 4): x, y in the query, then in the photo, as described
    size: tuple[int, int]  # of the photo as described


class Check(NamedTuple):
    support: int  # the inliers, or failing that the pairs of one affine map: a handful is no proof, but beats chance
    match: Verified | None


class Checker:
    def __init__(self, index: SearchIndex, query: Query, settings: Settings) -> None:
        self._index, self._query, self._settings = index, query, settings
        self._verify = VERIFIERS[settings.verifier]
        self._matcher = Matcher(query.features, settings)

    def check(self, node: int) -> Check:
        return self._check(node, self._index.features[int(self._index.contents[node])])

    def _check(self, node: int, photo: LocalFeatures) -> Check:
        query, settings = self._query.features, self._settings
        if len(query) < 2 or not len(photo):
            return Check(0, None)
        tentative = self._matcher.tentative(photo)
        inliers = self._verify(tentative, settings)
        if len(inliers) < settings.min_inliers:
            # In a near miss few pairs pass the ratio test, so every pair may propose the map.
            return Check(len(fsm(tentative._replace(confident=len(tentative.pairs)), settings)), None)
        points, size = tentative.motions.T[inliers][:, [2, 3, 0, 1]], self._size(node)
        return Check(len(inliers), Verified(node, len(inliers), similarity(len(inliers), query, photo), points, size))

    def known_overlay(self, nodes: Sequence[int]) -> Mask:
        """Where the query carries an overlay that mining masked in these photos.

        The index was built before those masks, so such an overlay would fill the shortlist with all who share it.
        """
        features, found = self._index.features, np.zeros((GRID, GRID), bool)
        carriers = [(n, content) for n in nodes if (content := int(self._index.contents[n])) in features.masks]
        for node, content in carriers[:_CARRIERS_TRIED]:
            photo = features[content]
            is_overlay = decode_mask(features.masks[content])[cells(photo.positions, self._size(node))]
            if match := self._check(node, replace(photo, masked=~is_overlay)).match:
                found |= around(match.points[:, :2], self._query.size, reach=_REACH)
        return found

    def new_overlay(self, matches: Sequence[Verified]) -> Mask:
        """Where the query shares a stamp, such as a watermark, with photos in which mining had no cause to find it."""
        links = []
        for match in matches:
            picture = partial(thumbnail, self._index.thumbnails, int(self._index.contents[match.node]))
            ours = Side(match.points[:, :2], self._query.size, self._query.picture)
            theirs = Side(match.points[:, 2:], match.size, picture)
            extent = judge_extent(ours, theirs)
            # A poster or a logo in other surroundings is a fair thing to search for.
            links.append(
                Link((_QUERY, match.node), (ours, theirs), Extent.UNKNOWN if extent == Extent.PATCH else extent)
            )
        return find_overlays(links).get(_QUERY, np.zeros((GRID, GRID), bool))

    def _size(self, node: int) -> tuple[int, int]:
        return self._index.features.size(int(self._index.contents[node]))
