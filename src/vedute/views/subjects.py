"""The default ranking: the best shot of each subject, and then other views of them.

It is greedy facility location, as `coverage` is. A view is worth the photos that it matches and, beside those, the
photos that are like it. It is worth less for being like an earlier view.
"""

from dataclasses import replace

import numpy as np

from vedute.views import alike
from vedute.views.coverage import Coverage
from vedute.views.graph import BoolArray, FloatArray, IntArray
from vedute.views.greedy_cover import GreedyCover
from vedute.views.members import first_cover
from vedute.views.merit import MILDNESS
from vedute.views.ranking_inputs import FULL_MATCH, RankingInputs
from vedute.views.subsets import fill_up, order_within, pins_within, stray_graphics

_MAX_CHOSEN = 300  # later views follow the order of `coverage`
_MAX_MATCHED_CANDIDATES = 1000  # beside the sample

# The very same thing, shot many times, is a landmark. So each match beyond the first few adds this many photos.
_MATCH_WORTH, _RETAKES = 0.7, 2
_EVENT_WORTH = 2
_LEFT_FOR_OTHER_VIEWS = 0.1  # of a photo's worth, each time that a view stands for it
_LONE_WORTH = 0.05  # of a photo that is like no other
_SUPPORTED = 0.4, 0.9  # a near neighbour's cosine, in usual scales, from lone to one of a subject
_REPEATS = 0.5, 1.0  # in local scales: a candidate begins to repeat a view, and does in full
_MATCH_REPEATS = 0.9
_NOVELTY_POWER = 1.5
_NOVELTY_TO_SPARE = 0.4
_MERIT_POWER, _SHOT_MERIT_POWER = 1.5 / MILDNESS, 3 / MILDNESS  # in choosing a subject, and its shot
# A twin is the same view as an excluded photo. It may still be the first of its subject, but is no second.
_TWIN_MERIT, _TWIN_STRICTNESS = 0.3**MILDNESS, 20
_MIN_FAMILY, _MIN_FAMILY_SHARE = 3, 0.01

MAX_SUBJECTS = 40  # that a summary shows unasked
_MIN_SUBJECT_SHARE = 0.01


class Subjects:
    def order(self, inputs: RankingInputs) -> IntArray:
        everyone, order = np.ones(inputs.graph.size, bool), Coverage().order(_with_firm_merit(inputs))
        return _rank(inputs, order, everyone, order[:0], len(order))

    def select(self, inputs: RankingInputs, order: IntArray, *, among: BoolArray, pinned: IntArray, k: int) -> IntArray:
        pinned = pins_within(among, pinned)
        return order[:k] if among.all() and not len(pinned) else _rank(inputs, order, among, pinned, k)


def _rank(inputs: RankingInputs, order: IntArray, among: BoolArray, pinned: IntArray, k: int) -> IntArray:
    fit = among & ~stray_graphics(inputs, among)
    fit[pinned] = True
    twins = _twins(inputs, inputs.excluded)
    inputs = replace(inputs, merit=inputs.merit * (1 - (1 - _TWIN_MERIT) * twins))
    if inputs.codes[alike.sample_photos(np.flatnonzero(fit))].any():
        cover = _SubjectCover(inputs, fit, pinned, twins)
        cover.extend(cover.candidates, min(k, _MAX_CHOSEN) - len(pinned))
        views = np.array(cover.views, np.int64)
    else:
        views = Coverage().select(_with_firm_merit(inputs), order, among=fit, pinned=pinned, k=k)
    return fill_up(fill_up(views, order_within(fit, order), k), order_within(among & ~fit, order), k)


def _with_firm_merit(inputs: RankingInputs) -> RankingInputs:
    """Without embeddings there is only coverage, but a better shot is still worth a few matches."""
    return replace(inputs, merit=inputs.merit ** (0.5 / MILDNESS))


def _twins(inputs: RankingInputs, photos: IntArray) -> FloatArray:
    """For every photo, from 0 to 1: how surely it is the same view as one of these."""
    graph, twins = inputs.graph, np.zeros(inputs.graph.size, np.float32)
    links = graph.links_of_each(photos)[0]
    np.maximum.at(twins, graph.neighbours[links], np.minimum(graph.similarity[links] / FULL_MATCH, 1))
    if len(photos) and inputs.codes.size:
        table = alike.cosines(inputs.codes, np.arange(graph.size), photos[-_MAX_CHOSEN:])
        twins = np.maximum(twins, alike.sameness(table.max(axis=1)))
    return twins


class _SubjectCover(GreedyCover):
    """Likeness is reckoned between a bounded number of candidates and a sample of the photos."""

    def __init__(self, inputs: RankingInputs, among: BoolArray, pinned: IntArray, twins: FloatArray) -> None:
        # Excluded photos still count towards their subjects, so that excluding one view does not reshuffle the others.
        counted = among.copy()
        counted[inputs.excluded[~inputs.is_graphic[inputs.excluded]]] = True
        super().__init__(inputs, counted)
        photos = np.flatnonzero(counted)
        self._sample = sample = alike.sample_photos(photos)
        best_matched = photos[np.argsort(-self.opening_worth[photos], kind="stable")[:_MAX_MATCHED_CANDIDATES]]
        self._rows = rows = np.unique(np.r_[sample, best_matched, pinned])
        self._row_of = np.full(inputs.graph.size, -1)
        self._row_of[rows] = np.arange(len(rows))
        self.candidates = rows[among[rows]]
        self._codes = inputs.codes[rows].astype(np.float32)

        table = alike.cosines(inputs.codes, rows, sample)
        places, nearest = alike.nearest(table, rows, sample)
        self._scales, sampled = alike.local_scales(nearest), self._row_of[sample]
        self._shows = alike.shown(table, self._scales[sampled])
        self._shows[sampled, np.arange(len(sample))] = 1
        support = alike.ramp(nearest[sampled, (nearest.shape[1] - 1) // 4] / alike.usual_scale(nearest), *_SUPPORTED)
        support = np.maximum(support, np.where(inputs.graph.degrees[sample] > 0, 1, _LONE_WORTH))
        self._alike_need = (inputs.weight[sample] * support * len(photos) / len(sample)).astype(np.float32)

        # Subjects grow with the collection, and a photo's matches far more slowly.
        self._match_worth = _MATCH_WORTH * len(photos) ** 0.25
        self._family = self._families(places, nearest)
        sizes = np.bincount(self._family[sampled], support, len(rows))
        self._is_awaited = sizes >= max(_MIN_FAMILY, _MIN_FAMILY_SHARE * len(sample))
        self._is_new_event = np.ones(inputs.event.max() + 1, bool)
        self._novelty = np.ones((2, len(rows)))  # as a subject, and as a landmark
        self._first_need = [self._need_of_matches(photo) for photo in rows.tolist()]
        self._twins = twins[rows]
        self._is_open = among.copy()
        self.opening_worth = np.zeros(inputs.graph.size)
        self.opening_worth[self.candidates] = [self._worth_now(photo) for photo in self.candidates.tolist()]
        for photo in pinned.tolist():
            self.take(photo, np.inf)

    def _families(self, places: IntArray, nearest: FloatArray) -> IntArray:
        """Label the rows by connected component, of matches and of mutual nearest neighbours that are alike.

        A family is at least a whole subject, such as a building inside and out. A whole city may be one.
        """
        graph, rows = self._inputs.graph, np.arange(len(self._rows))
        others = self._row_of[self._sample[places]]
        is_mutual = nearest >= nearest[others, -1]
        is_link = (is_mutual | (np.arange(places.shape[1]) == 0)) & (alike.shown(nearest, self._scales[:, None]) > 0.5)
        matches, counts = graph.matches_of_each(self._rows)
        is_row = self._row_of[matches] >= 0
        a = np.r_[is_link.nonzero()[0], rows.repeat(counts)[is_row]]
        b = np.r_[others[is_link], self._row_of[matches[is_row]]]
        family = rows
        while not np.array_equal(family[a], family[b]):  # SciPy takes longer to import than all of this to run
            lowest = family.copy()
            np.minimum.at(lowest, np.r_[family[a], family[b]], np.r_[family[b], family[a]])
            family = lowest[lowest[family]]
        return family

    def extend(self, candidates: IntArray, count: int) -> None:
        """Each sizeable family gets a view before any gets a second."""
        goal = len(self.views) + count
        family = self._family[self._row_of]
        self._take_best(candidates, goal, lambda photo: self._is_awaited[family[photo]])
        self._take_best(candidates, goal, self._is_open.__getitem__)

    def take(self, view: int, worth: float) -> None:
        super().take(view, worth)
        inputs, row = self._inputs, self._row_of[view]
        self._alike_need *= 1 - (1 - _LEFT_FOR_OTHER_VIEWS) * self._shows[row]
        self._is_open[view] = self._is_awaited[self._family[row]] = self._is_new_event[inputs.event[view]] = False
        cosine = alike.cosines_to(self._codes, row)
        new_subject, new_view = 1 - alike.ramp(cosine / self._scales, *_REPEATS), 1 - alike.sameness(cosine)
        matches = self._row_of[inputs.graph.matches(view)]
        np.minimum.at(new_view, matches[matches >= 0], 1 - _MATCH_REPEATS)
        # Two churches across one water look alike, but geometry knows them for two landmarks.
        novelty = np.minimum([new_subject, np.sqrt(new_subject)], new_view) ** _NOVELTY_POWER
        novelty **= 1 + _TWIN_STRICTNESS * self._twins
        # Even among full repeats, the least like any view comes first.
        self._novelty = np.minimum(self._novelty, novelty + 1e-3 * (1.01 - cosine) ** 4 * (1.01 - self._twins))

    def _best_shot(self, photo: int) -> int:
        """A winner may be a dull shot that sits between two subjects, or an odd one that is unlike the earlier views.

        So its neighbours compete again, for the same photos, on their merit and on being matched.
        """
        inputs, row = self._inputs, self._row_of[photo]
        cosine = alike.cosines_to(self._codes, row)
        is_near, matches = cosine >= self._scales[row], self._row_of[inputs.graph.matches(photo)]
        is_near[matches[matches >= 0]] = True
        is_near &= self._is_open[self._rows] & (self._novelty[1] >= _NOVELTY_TO_SPARE * self._novelty[1, row])
        is_near[row] = True
        rivals = np.flatnonzero(is_near)
        gains = self._shows[rivals] @ (self._alike_need * self._shows[row])
        gains += [self._landmark_worth(self._need_of_matches(rival)) + 1e-3 for rival in self._rows[rivals].tolist()]
        return int(self._rows[rivals[np.argmax(gains * inputs.merit[self._rows[rivals]] ** _SHOT_MERIT_POWER)]])

    def _worth_now(self, photo: int) -> float:
        inputs, row = self._inputs, self._row_of[photo]
        event = (inputs.event_worth.item(photo) - 1) * self._is_new_event[inputs.event[photo]]
        subject = self._shows[row] @ self._alike_need + _EVENT_WORTH * event + 1e-3
        matches = self._need_of_matches(photo)
        gain = subject * self._novelty.item(0, row) + self._landmark_worth(matches) * self._novelty.item(1, row)
        # Its matches may be an earlier view's too, though a llama in front keeps the two from looking alike.
        unseen = (matches + _RETAKES) / (self._first_need[row] + _RETAKES)
        return float(gain * unseen * inputs.merit.item(photo) ** _MERIT_POWER)

    def _landmark_worth(self, matches: float) -> float:
        return max(self._match_worth * (matches - _RETAKES), matches / 2)


def count_subjects(inputs: RankingInputs, views: IntArray, among: BoolArray, *, otherwise: int) -> int:
    """How many of the views it takes until none adds a sizeable subject.

    Where those leave most of the photos out, or there are no embeddings, the answer is at least `otherwise`.
    """
    photos = alike.sample_photos(np.flatnonzero(among & ~inputs.is_graphic))
    if not inputs.codes[photos].any():
        return otherwise
    is_shown = alike.stands_for(alike.cosines(inputs.codes, views, photos), inputs.scales[photos])
    first = np.where(is_shown.any(axis=0), is_shown.argmax(axis=0), len(views))
    added = np.bincount(np.minimum(first, first_cover(inputs.graph, views)[photos]), minlength=len(views) + 1)[:-1]
    count = int(np.flatnonzero(added >= max(2, _MIN_SUBJECT_SHARE * len(photos))).max(initial=-1)) + 1
    return count if 2 * added[:count].sum() >= len(photos) else max(count, otherwise)
