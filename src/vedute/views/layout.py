"""Where each photo lies within its chain of overlaps, so that distances need no search of the graph."""

import numpy as np

from vedute.views.graph import FloatArray, IntArray, MatchGraph

# Two ends fix a place along a line; four also fix it on a loop or in a survey's grid.
EXTREMES = 4


def lay_out(graph: MatchGraph) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return each photo's component, its place in it, and the component's slenderness.

    A place, shape (photos, EXTREMES), is the number of steps to each of a few photos at the component's far ends.
    Slenderness is the component's length in steps over the number of views that it needs: about 2 for a
    single chain, and near 0 for a city shot from all sides.
    """
    from scipy.sparse.csgraph import connected_components, dijkstra

    links = graph.to_sparse()
    # Every link runs both ways, so the strong components are the components, and need no transposing.
    count, component = connected_components(links, connection="strong")
    place = np.zeros((graph.size, EXTREMES), np.float32)
    if graph.size == 0:
        return component, place, np.zeros(0)
    first_of_component = np.searchsorted(np.sort(component), np.arange(count))

    def steps_from_farthest(distance: FloatArray) -> FloatArray:
        farthest = np.lexsort((-distance, component))[first_of_component]
        return dijkstra(links, indices=farthest, unweighted=True, min_only=True)

    distance = steps_from_farthest(np.zeros(graph.size))
    for extreme in range(EXTREMES):
        place[:, extreme] = steps_from_farthest(distance)
        distance = place[:, : extreme + 1].min(axis=1)

    length = np.zeros(count, np.float32)
    np.maximum.at(length, component, place.max(axis=1))
    views_needed = np.bincount(component, 1 / (1 + graph.degrees))  # The Caro-Wei bound on an independent set.
    return component, place, (length / views_needed)[component]
