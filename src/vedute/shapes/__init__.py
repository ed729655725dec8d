"""Distance maps, medial axes and shape decomposition. Names load on first use, as they bring Numba with them."""

from importlib import import_module
from typing import Any

_MODULES = {
    "axis": ("MedialAxis", "medial_axis"),
    "decomposition": ("Decomposition", "Steps", "decompose"),
    "distance": ("DistanceMap", "distance_map"),
    "masks": ("as_mask", "fill_polygon"),
    "peaks": ("AxisGraph", "axis_graph", "partition"),
    "regions": ("Regions", "merge_regions"),
    "salience": ("SALIENCES", "CutMeasures", "Salience"),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
