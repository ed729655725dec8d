"""Everything that the rankings know about a collection."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from vedute.errors import UsageError
from vedute.views.collages import score_collages
from vedute.views.graph import FloatArray, IntArray, MatchGraph
from vedute.views.layout import lay_out
from vedute.views.merit import judge_merit
from vedute.views.photographers import damp_bursts, find_events, guess_photographers, weigh_events

# Seventy-five inliers among 1,500 features. The weakest verified matches share only a corner or a distant skyline.
FULL_MATCH = 0.05
FULL_LIKENESS = 0.01  # about a fifth of the inliers of two tourists' shots look the same in both


@dataclass(frozen=True, eq=False)
class Crowd:
    """The match graph, and arrays with one row a photo that hold for any subset. They are never written to."""

    graph: MatchGraph
    weight: FloatArray
    """What covering the photo is worth: 1, or less within one photographer's burst."""
    shown: FloatArray
    """A row for each of the graph's links: how much of the photo at its end the one at its start shows, up to 1."""
    merit: FloatArray
    """In (0, 1]: how central, sharp, well exposed and typical in colour it is."""
    collage: FloatArray
    """Above 0 where the photo seems to be several pictures in one."""
    event: IntArray
    event_worth: FloatArray
    """What the photo is worth as the only view of its event."""
    appearance: FloatArray
    """Shape (photos, length), where the length may be 0."""
    component: IntArray
    place: FloatArray
    slenderness: FloatArray
    """These three are described in `lay_out`."""


def gather_crowd(
    graph: MatchGraph,
    *,
    likeness: MatchGraph | None = None,
    quality: ArrayLike | None = None,
    appearance: ArrayLike | None = None,
    owner: ArrayLike | None = None,
    camera: ArrayLike | None = None,
    seconds: ArrayLike | None = None,
    lat: ArrayLike | None = None,
    lon: ArrayLike | None = None,
) -> Crowd:
    """Work out, once, all that ranking needs beyond the graph.

    `likeness` has the same edges, weighted by `matching.matcher.likeness`; similarity stands in for it.
    Each other argument has one row a photo, or is None where nothing is known. `quality` and `appearance` come from
    `measure_look`. `owner` and `camera` are codes, -1 where unknown. `seconds`, `lat` and `lon` are NaN where unknown.
    """

    def column(name: str, values: ArrayLike | None, unknown: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
        array = (
            np.full((graph.size, *np.shape(unknown)), unknown, dtype) if values is None else np.asarray(values, dtype)
        )
        if array.ndim != 1 + np.ndim(unknown) or len(array) != graph.size:
            raise UsageError(f"{name} needs one row for each of the {graph.size} photos, but has shape {array.shape}")
        return array

    quality = np.nan_to_num(column("quality", quality, 1, np.float64), nan=0.5).clip(0, 1)
    appearance = np.nan_to_num(column("appearance", appearance, [], np.float32))
    owner, camera = column("owner", owner, -1, np.int64), column("camera", camera, -1, np.int64)
    seconds = column("seconds", seconds, np.nan, np.float64)

    collage = score_collages(graph)
    event = find_events(seconds, column("lat", lat, np.nan, np.float64), column("lon", lon, np.nan, np.float64))
    component, place, slenderness = lay_out(graph)
    return Crowd(
        graph=graph,
        weight=damp_bursts(graph, guess_photographers(owner, camera, seconds)).astype(np.float32),
        shown=_shown(graph, likeness),
        merit=judge_merit(graph, quality, appearance, collage).astype(np.float32),
        collage=collage.astype(np.float32),
        event=event.astype(np.int32),
        event_worth=weigh_events(event, owner, camera, seconds).astype(np.float32),
        appearance=appearance,
        component=component.astype(np.int32),
        place=place,
        slenderness=slenderness.astype(np.float32),
    )


def _shown(graph: MatchGraph, likeness: MatchGraph | None) -> FloatArray:
    strength, full = graph.similarity, FULL_MATCH
    if likeness is not None:
        ours, theirs = (np.argsort(g.sources * g.size + g.neighbours) for g in (graph, likeness))
        strength, full = np.empty_like(strength), FULL_LIKENESS
        strength[ours] = likeness.similarity[theirs]
    # A photo's closest match shows at least half of it, or a subject that is hard to match would count for nothing.
    enough = np.clip(2 * graph.reduce_links(np.maximum, strength), 1e-30, full)
    return np.minimum(strength / enough[graph.neighbours], 1)
