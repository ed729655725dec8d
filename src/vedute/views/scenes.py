"""Scenes: groups of photos gathered closely around one view."""

from dataclasses import dataclass

import numpy as np

from vedute.views.crowd import Crowd
from vedute.views.graph import IntArray
from vedute.views.members import distinct_views, first_cover


@dataclass(frozen=True, eq=False)
class Scenes:
    """`of_photo`, shape (photos,), is each photo's scene or -1. `views`, shape (scenes,), is each scene's view."""

    of_photo: IntArray
    views: IntArray


def find_scenes(crowd: Crowd, order: IntArray) -> Scenes:
    """Gather photos around the views of the coverage `order`, and number the scenes in that order.

    A scene is a view and the photos that it stands for. A photo whose matches all went to other views joins
    the scene of its closest match, so no member is more than two steps from its view.
    """
    graph = crowd.graph
    views = distinct_views(graph, order[graph.degrees[order] > 0], k=graph.size)
    turn = first_cover(graph, views)
    has_members = np.bincount(turn, minlength=len(views) + 1)[:-1] > 1
    of_photo = np.r_[np.where(has_members, np.cumsum(has_members) - 1, -1), -1][turn]
    for straggler in views[~has_members].tolist():
        matches = graph.matches(straggler)
        # A collage's own scene says nothing about the part that this photo matches.
        telling = matches[crowd.collage[matches] == 0]
        if len(telling):
            of_photo[straggler] = of_photo[telling[0]]
    return Scenes(of_photo, views[has_members])
