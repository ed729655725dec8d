"""Clusterers by name."""

from vedute.vectors.clustering.drvq import DRVQ
from vedute.vectors.clustering.estimator import Clusterer
from vedute.vectors.clustering.iqmeans import DynamicIQMeans, IQMeans
from vedute.vectors.clustering.lloyd import ApproximateKMeans, KMeans
from vedute.vectors.clustering.mixtures import ApproximateMixture, ExpandingMixture
from vedute.vectors.clustering.ranked_retrieval import RankedRetrieval

CLUSTERERS: dict[str, type[Clusterer]] = {
    "kmeans": KMeans,
    "approximate-kmeans": ApproximateKMeans,
    "ranked-retrieval": RankedRetrieval,
    "drvq": DRVQ,
    "iqmeans": IQMeans,
    "dynamic-iqmeans": DynamicIQMeans,
    "expanding-mixture": ExpandingMixture,
    "approximate-mixture": ApproximateMixture,
}
