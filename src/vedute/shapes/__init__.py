"""Distance maps, medial axes and shape decomposition. Names load on first use, as they bring Numba with them."""

from vedute.lazy import lazy_names

_MODULES = {
    "axis": ("MedialAxis", "medial_axis"),
    "decomposition": ("Decomposition", "Steps", "decompose"),
    "distance": ("DistanceMap", "distance_map"),
    "masks": ("as_mask", "fill_polygon"),
    "peaks": ("AxisGraph", "axis_graph", "partition"),
    "regions": ("Regions", "merge_regions"),
    "salience": ("SALIENCES", "CutMeasures", "Salience"),
}
__getattr__, __dir__, __all__ = lazy_names(__name__, _MODULES)
