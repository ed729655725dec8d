"""A second, harder look at two photos that the first did not match: by night, across decades or from the side.

It is a ladder. Each rung pairs features in a costlier way than the last, and makes a few guesses from the pairs. Every
guess faces the same test on the pixels, so more rungs find more matches without loosening what counts as one.
"""

import itertools
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from vedute.features import variants
from vedute.features.local import LocalFeatures
from vedute.features.masks import GRID, around, cells
from vedute.matching.alignment import AlignmentImage, align, mapped
from vedute.matching.guesses import Guess, guesses, mutual_pairs
from vedute.matching.plainness import Grey
from vedute.matching.printed import is_on_print
from vedute.matching.verification import DescribedPhoto, Verdict, verify
from vedute.matching.watermarks import Extent, Side, judge_extent
from vedute.settings import Settings

AREA = 1024 * 768  # pixels of a photo that the second look can use
TILED_AREA = 3200 * 2400  # and of one in which it looks for a small subject

# In templates. Palaces with the same tracery reach 12, or 7 in thumbnails; unrelated buildings half of that.
_MIN_EVIDENCE, _MIN_THUMBNAIL_EVIDENCE = 14, 10
_SURE = 2  # times what is needed
_GUESSES = 4  # on each rung
_MIN_SUPPORT = 5
_TOLERANCE = 0.012  # of a guess, as a share of the picture's side
_UPRIGHT_AREA, _UPRIGHT_FEATURES = 900 * 675, 8000
_TILTED_AREA = 640 * 480
_FEATURES_A_TILE = 1000
_MASK_REACH = 4  # cells around a masked feature
_SNAP, _SNAP_REACH = 3.0, 24.0  # pixels: of a feature from where it is expected, and from a point that says where


_Value = TypeVar("_Value")


class _Once(cached_property[_Value]):
    """With a lock for each photo. Python 3.11 has one for all, which leaves one core at work, and later ones none."""

    def __get__(self, photo: Any, owner: Any = None) -> Any:
        if photo is None:
            return self
        with photo.lock:
            if self.attrname not in vars(photo):
                vars(photo)[self.attrname] = self.func(photo)
            return vars(photo)[self.attrname]


@dataclass(eq=False)
class CloserPhoto:
    """A photo with what the second look may ask of it. Nothing is asked until its rung is reached, and only once."""

    photo: DescribedPhoto
    grey: Callable[[], Grey] | None = None  # at up to `AREA` pixels; without it, the thumbnail serves
    tokens: Callable[[], NDArray[np.float32] | None] = lambda: None  # a network's, shape (rows, columns, dimensions)
    enlarged: Callable[[], Grey | None] = lambda: None  # at up to `TILED_AREA`, if far larger than it was described
    lock: "threading.RLock" = field(default_factory=threading.RLock, init=False)

    @_Once
    def picture(self) -> AlignmentImage:
        photo, masked = self.photo, self.photo.features.masked
        ignored = np.zeros((GRID, GRID), bool) if photo.ignored is None else photo.ignored
        if masked is not None:
            ignored = ignored | around(photo.features.positions[masked], photo.size, reach=_MASK_REACH)
        return AlignmentImage((self.grey or photo.picture)(), (~ignored).view(np.uint8))

    @property
    def zoom(self) -> NDArray[np.float64]:
        """From the photo as described to its picture, in x and y."""
        return np.divide(self.picture.grey.shape[::-1], self.photo.size)

    @_Once
    def upright(self) -> LocalFeatures:
        grey = self.picture.grey
        return self._unmasked(variants.upright(grey, area=_UPRIGHT_AREA, max_features=_UPRIGHT_FEATURES), grey)

    @_Once
    def guided(self) -> LocalFeatures | None:
        height, width = self.picture.grey.shape
        return (
            None if (tokens := self.tokens()) is None else variants.with_tokens(self.upright, tokens, (width, height))
        )

    @_Once
    def tilted(self) -> LocalFeatures:
        return self._unmasked(variants.tilted(self.picture.grey, area=_TILTED_AREA), self.picture.grey)

    @_Once
    def tiled(self) -> DescribedPhoto | None:
        if (grey := self.enlarged()) is None:
            return None
        features = self._unmasked(variants.tiled(grey, features_a_tile=_FEATURES_A_TILE), grey)
        return DescribedPhoto(
            self.photo.key, features, (grey.shape[1], len(grey)), self.photo.picture, self.photo.ignored
        )

    def _unmasked(self, features: LocalFeatures, grey: Grey) -> LocalFeatures:
        return variants.only(features, self.picture.usable[cells(features.positions, (grey.shape[1], len(grey)))] > 0)


class Rematch(NamedTuple):
    points: NDArray[np.float64]  # (n, 4): x and y in each photo as it was described
    evidence: int
    extent: Extent


class _Pair(NamedTuple):
    first: CloserPhoto
    second: CloserPhoto
    verdict: Verdict
    settings: Settings
    supports: list[int]  # of the guesses tried so far

    @property
    def needed(self) -> float:
        usual = _MIN_EVIDENCE if self.first.grey and self.second.grey else _MIN_THUMBNAIL_EVIDENCE
        return usual * max(1, self.settings.min_inliers / Settings.min_inliers)


Rung = Callable[[_Pair], Iterator[Rematch]]


def look_again(
    first: CloserPhoto,
    second: CloserPhoto,
    verdict: Verdict,
    settings: Settings,
    rungs: Sequence[Rung],
    supports: list[int] | None = None,
) -> Rematch | None:
    """The best match on any of the rungs, which are climbed until one is sure. `verdict` is the first look's.

    `supports` receives the number of feature pairs behind each guess, which can rank photos that do not match.
    """
    if not rungs:
        return None
    if first.photo.key > second.photo.key:
        found = look_again(second, first, verdict.swapped(), settings, rungs, supports)
        return found and found._replace(points=found.points[:, [2, 3, 0, 1]])
    if len(verdict.stamp):
        first, second = (
            replace(closer, photo=closer.photo.without(around(*closer.photo.side(stamp)[:2], reach=_MASK_REACH)))
            for closer, stamp in zip((first, second), verdict.stamp.T, strict=True)
        )
    pair, best = _Pair(first, second, verdict, settings, [] if supports is None else supports), None
    if not len(verdict.inliers) and verdict.near_miss is None:
        # They share print that is only alike, and would on any rung. A photo on the page may have been too small.
        rungs = [rung for rung in rungs if rung is in_tiles]
    elif len(verdict.inliers):
        rungs = [rung for rung in rungs if rung in (from_near_miss, upright)]
    for found in itertools.chain.from_iterable(rung(pair) for rung in rungs):
        best = found if best is None or found.evidence > best.evidence else best
        if best.evidence >= _SURE * pair.needed:
            break
    return best


def is_doubtful(verdict: Verdict, settings: Settings) -> bool:
    """Whether the first look failed, or barely passed."""
    return len(verdict.inliers) < _SURE * settings.min_inliers


def support(first: DescribedPhoto, second: DescribedPhoto, verdict: Verdict, *, is_quick: bool = False) -> int:
    """How near a miss was: the pairs of features behind its best guess. No picture is read.

    Chance gives up to 7. The quick count, of only the pairs that passed the ratio test, is mostly 0, and costs a tenth.
    """
    if first.key > second.key:
        return support(second, first, verdict.swapped(), is_quick=is_quick)
    if is_quick and (miss := verdict.near_miss):
        verdict = verdict._replace(near_miss=miss._replace(pairs=miss.pairs[: miss.confident]))
    return sum(len(guess.support) for guess in itertools.islice(_first_guesses(first, second, verdict), 1))


# The rungs.


def from_near_miss(pair: _Pair) -> Iterator[Rematch]:
    """The first look's own pairs of features."""
    first, second, verdict = pair[:3]
    for guess in itertools.islice(_first_guesses(first.photo, second.photo, verdict), 1):
        yield from _tested(pair, guess.scaled(first.zoom, second.zoom))


def upright(pair: _Pair) -> Iterator[Rematch]:
    return _from_features(pair, pair.first.upright, pair.second.upright)


def by_tokens(pair: _Pair) -> Iterator[Rematch]:
    if (ours := pair.first.guided) is not None and (theirs := pair.second.guided) is not None:
        yield from _from_features(pair, ours, theirs)


def tilted(pair: _Pair) -> Iterator[Rematch]:
    return _from_features(pair, pair.first.tilted, pair.second.tilted)


def in_tiles(pair: _Pair) -> Iterator[Rematch]:
    """The first look again, for one photo as a small part of the other. With so many features it must pass clearly."""
    first, second, settings = pair.first, pair.second, pair.settings
    for side in range(2):
        ours, theirs = (first.photo, second.tiled) if side else (first.tiled, second.photo)
        if ours and theirs and not is_doubtful(verdict := verify(ours, theirs, settings), settings):
            halves = zip((ours, theirs), verdict.inliers.T, (first.photo, second.photo), strict=True)
            points = [(p.features.positions[at] + 0.5) * np.divide(to.size, p.size) - 0.5 for p, at, to in halves]
            if not is_on_print(*_sides(pair, np.hstack(points))):
                yield Rematch(np.hstack(points), len(verdict.inliers), verdict.extent)


QUICK: tuple[Rung, ...] = (from_near_miss,)
FULL: tuple[Rung, ...] = (from_near_miss, upright, in_tiles, by_tokens, tilted)


def rungs_for_a_pair(verdict: Verdict, settings: Settings) -> tuple[Rung, ...]:
    """When the user asks about these two photos alone, and so can wait a second."""
    if not (settings.looks_again and is_doubtful(verdict, settings)):
        return ()
    return QUICK if settings.second_look == "quick" else FULL


def _first_guesses(first: DescribedPhoto, second: DescribedPhoto, verdict: Verdict) -> Iterator[Guess]:
    here, there = (verdict.inliers if verdict.near_miss is None else verdict.near_miss.pairs[:, ::-1]).T
    tolerance = _TOLERANCE * math.sqrt(min(math.prod(first.size), math.prod(second.size)))
    return guesses(first.features.frames[here], second.features.frames[there], tolerance=tolerance)


def _from_features(pair: _Pair, ours: LocalFeatures, theirs: LocalFeatures) -> Iterator[Rematch]:
    tolerance = _TOLERANCE * math.sqrt(min(pair.first.picture.grey.size, pair.second.picture.grey.size))
    for guess in itertools.islice(guesses(*mutual_pairs(ours, theirs), tolerance=tolerance), _GUESSES):
        yield from _tested(pair, guess)


def _tested(pair: _Pair, guess: Guess) -> Iterator[Rematch]:
    pair.supports.append(len(guess.support))
    if len(guess.support) < _MIN_SUPPORT:
        return
    points, evidence, _ = align(pair.first.picture, pair.second.picture, guess, enough=_SURE * pair.needed)
    if evidence < pair.needed or len(points) < pair.settings.min_inliers:
        return
    points = (points + 0.5) / np.concatenate([pair.first.zoom, pair.second.zoom]) - 0.5
    sides = _sides(pair, points)
    # The same pixels in other surroundings are a logo or a caption. Were they a subject, the first look had seen it.
    if (extent := judge_extent(*sides)) < Extent.PATCH and not is_on_print(*sides):
        yield Rematch(points, evidence, extent)


def _sides(pair: _Pair, points: NDArray) -> list[Side]:
    halves = zip(np.hsplit(points.astype(np.float32), 2), (pair.first.photo, pair.second.photo), strict=True)
    return [Side(half, photo.size, photo.picture, photo.ignored) for half, photo in halves]


def as_inliers(first: DescribedPhoto, second: DescribedPhoto, points: NDArray[np.float64]) -> NDArray[np.int32]:
    """The photos' own features that lie where the points say they should: shape (inliers, 2), none twice."""
    plane, _ = cv2.findHomography(points[:, :2], points[:, 2:], cv2.RANSAC, 2 * _SNAP)
    if plane is None:
        return np.empty((0, 2), np.int32)
    ours, theirs = first.features, second.features
    apart = _distances(ours.positions, points[:, :2])
    here = np.flatnonzero(apart.min(axis=1) < _SNAP_REACH)
    bend = (points[:, 2:] - mapped(plane, points[:, :2]))[apart[here].argmin(axis=1)]
    misses = _distances(mapped(plane, ours.positions[here]) + bend, theirs.positions)
    rows, there = np.nonzero(misses < _SNAP)
    pairs = np.column_stack([here[rows], there]).astype(np.int32)
    growth = np.linalg.det(theirs.frames[pairs[:, 1], :, :2]) / np.linalg.det(ours.frames[pairs[:, 0], :, :2])
    expected = np.linalg.det(np.cov(points[:, 2:].T)) / np.linalg.det(np.cov(points[:, :2].T))
    order = np.argsort(misses[rows, there], kind="stable")
    pairs = pairs[order[np.abs(np.log(growth / math.sqrt(expected)))[order] < 1]]
    for features, column in (ours, 0), (theirs, 1):
        pairs = pairs if features.masked is None else pairs[~features.masked[pairs[:, column]]]
        pairs = pairs[np.sort(np.unique(features.positions[pairs[:, column]], axis=0, return_index=True)[1])]
    return pairs


def _distances(first: NDArray, second: NDArray) -> NDArray:
    return np.hypot(first[:, :1] - second[:, 0], first[:, 1:] - second[:, 1])
