"""Which of several photos that stand for much the same makes the best view."""

import numpy as np

from vedute.views.graph import FloatArray, MatchGraph

# The most that each fault can take off a photo's worth. They are small so that merit only decides near ties.
POOR_QUALITY = 0.3
ODD_COLOUR = 0.25
OFF_CENTRE = 0.15


def judge_merit(graph: MatchGraph, quality: FloatArray, appearance: FloatArray, collage: FloatArray) -> FloatArray:
    """A factor in (0, 1] on each photo's worth as a view. Shape (photos,)."""
    oddness = _against_matches(graph, _distance_from_matches(graph, appearance))
    strength = graph.reduce_links(np.add, graph.similarity.astype(np.float64))
    return (
        (1 - POOR_QUALITY * (1 - quality))
        # Light varies from shot to shot. The fault starts at 1.2 times as odd as the matches, and is whole at twice.
        * (1 - ODD_COLOUR * np.interp(oddness, [1.2 / 2.2, 2 / 3], [0, 1]))
        * (1 - OFF_CENTRE * (1 - _against_matches(graph, strength)))
        # A collage is worth half its largest part, so a plain photo of that part comes first and covers it.
        * np.where(collage > 0, (1 - collage) / 2, 1)
    )


def _distance_from_matches(graph: MatchGraph, appearance: FloatArray) -> FloatArray:
    """How far each photo's appearance lies from the mean of its matches'."""
    links = graph.to_sparse()
    links.data[:] = 1
    typical = links @ appearance / np.maximum(graph.degrees, 1).astype(np.float32)[:, None]
    return np.linalg.norm(appearance - typical, axis=1) * (graph.degrees > 0)


def _against_matches(graph: MatchGraph, values: FloatArray) -> FloatArray:
    """Compare each value with the mean of its matches', on a scale from 0 to 1 where 0.5 is level."""
    total = values + graph.sum_over_matches(values) / np.maximum(graph.degrees, 1)
    return np.divide(values, total, out=np.full(graph.size, 0.5), where=total > 1e-6)
