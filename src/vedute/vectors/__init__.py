"""Nearest-neighbour search and clustering of byte or float vectors. Names are imported when first used."""

import importlib
from typing import Any

_MODULES = {
    "clustering.drvq": ["DRVQ"],
    "clustering.estimator": ["Clusterer"],
    "clustering.iqmeans": ["DynamicIQMeans", "IQMeans"],
    "clustering.lloyd": ["ApproximateKMeans", "KMeans"],
    "clustering.methods": ["CLUSTERERS"],
    "clustering.mixtures": ["ApproximateMixture", "ExpandingMixture"],
    "clustering.ranked_retrieval": ["RankedRetrieval"],
    "files": ["read_vectors"],
    "indexes.flat": ["Flat"],
    "indexes.hashing": ["ITQ", "SpectralHashing"],
    "indexes.index": ["Index", "Neighbours"],
    "indexes.loading": ["INDEXES", "load"],
    "indexes.product": ["LOPQ", "OPQ", "PQ", "MultiIndex", "MultiLOPQ"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
