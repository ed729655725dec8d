"""Distance maps, medial axes and shape decomposition. Names load on first use, as they bring Numba with them."""

from typing import TYPE_CHECKING

from vedute.methods import lazy_names

_MODULES = {
    "axis": ("MedialAxis", "medial_axis"),
    "decomposition": ("Decomposition", "Steps", "decompose"),
    "distance": ("DistanceMap", "distance_map"),
    "masks": ("as_mask", "fill_polygon"),
    "regions": ("AxisGraph", "Regions", "axis_graph", "merge_regions", "partition"),
    "salience": ("SALIENCES", "CutMeasures", "Salience"),
}

if TYPE_CHECKING:
    from vedute.shapes.axis import MedialAxis, medial_axis
    from vedute.shapes.decomposition import Decomposition, Steps, decompose
    from vedute.shapes.distance import DistanceMap, distance_map
    from vedute.shapes.masks import as_mask, fill_polygon
    from vedute.shapes.regions import AxisGraph, Regions, axis_graph, merge_regions, partition
    from vedute.shapes.salience import SALIENCES, CutMeasures, Salience
else:
    __getattr__, __dir__ = lazy_names(__name__, _MODULES)

__all__ = [
    "SALIENCES",
    "AxisGraph",
    "CutMeasures",
    "Decomposition",
    "DistanceMap",
    "MedialAxis",
    "Regions",
    "Salience",
    "Steps",
    "as_mask",
    "axis_graph",
    "decompose",
    "distance_map",
    "fill_polygon",
    "medial_axis",
    "merge_regions",
    "partition",
]
