"""Scenes: groups of photos gathered closely around one view."""

from dataclasses import dataclass

import numpy as np

from vedute.views.crowd import Crowd
from vedute.views.graph import IntArray, MatchGraph
from vedute.views.members import distinct_views, members


@dataclass(frozen=True, eq=False)
class Scenes:
    """`of_photo`, shape (photos,), is each photo's scene or -1. `views`, shape (scenes,), is each scene's view."""

    of_photo: IntArray
    views: IntArray


def find_scenes(crowd: Crowd, order: IntArray) -> Scenes:
    """Gather photos around the views of the coverage `order`, and number the scenes in that order.

    A scene is a view and the photos that it stands for. A later view that only mops up around an earlier one
    joins that scene with its photos, so every member matches its scene's view or a photo that does.
    """
    graph = crowd.graph
    views = distinct_views(graph, order[graph.degrees[order] > 0], k=graph.size)
    of_photo = np.full(graph.size, -1)
    # The scene whose view each photo matches directly. A collage's says nothing of the part that others match.
    anchored = np.full(graph.size, -1)
    scene_views: list[int] = []
    stragglers = []
    for group in members(graph, views):
        if len(group) == 1:
            stragglers.append(group)
        elif (scene := _scene_around(graph, group, anchored)) >= 0:
            of_photo[group] = scene
        else:
            of_photo[group] = anchored[group[crowd.collage[group] == 0]] = len(scene_views)
            scene_views.append(int(group[0]))
    for group in stragglers:
        scenes = anchored[graph.matches(group[0])]
        of_photo[group] = scenes[np.argmax(scenes >= 0)]
    return Scenes(of_photo, np.array(scene_views, np.int64))


def _scene_around(graph: MatchGraph, group: IntArray, anchored: IntArray) -> int:
    """The first scene that every photo of `group` reaches through an anchored match, or -1."""
    matches, counts = graph.matches_of_each(group)
    scenes, sources = anchored[matches], group.repeat(counts)
    for scene in sorted(set(scenes[: counts[0]].tolist()) - {-1}):
        ties = scenes == scene
        # A single wide shot can take in two different things, so one go-between is not enough.
        if len(set(sources[ties].tolist())) == len(group) and len(set(matches[ties].tolist())) > 1:
            return scene
    return -1
