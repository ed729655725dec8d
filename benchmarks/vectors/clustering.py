"""CPU time against distortion for 4,096 clusters, for vedute's clusterers and Faiss's, on one core.

python -m benchmarks.vectors.clustering WORK [--only NAME...] [--plot FILE]

WORK comes from benchmarks.vectors.data, and results are kept there. Times include all preparation, but no final
labelling.
"""

import argparse
import json
import os
import time
from pathlib import Path

import faiss
import numpy as np

import vedute.vectors

CLUSTERS = 4096
PEERS = {"Faiss Kmeans": (faiss.Kmeans, 25), "Faiss SuperKmeans": (faiss.SuperKmeans, 4)}  # with their iterations
ITERATIONS = {
    "kmeans": (1, 2, 20),  # the last is the default, which stops by itself
    "approximate-kmeans": (20,),
    "iqmeans": (20,),
    "dynamic-iqmeans": (20,),
    "ranked-retrieval": (10,),
    "drvq": (5,),
    "approximate-mixture": (10,),
}


def distortion(vectors: np.ndarray, centres: np.ndarray) -> float:
    index = vedute.vectors.Flat().fit(centres).add(centres)
    return float(index.search(vectors, 1).distances.mean(dtype=float))


def theirs(name: str, vectors: np.ndarray) -> list[dict]:
    """One run, its time shared evenly by its iterations. Each reports the distortion that the one before it left."""
    kind, iterations = PEERS[name]
    peer, floats = kind(vectors.shape[1], CLUSTERS, niter=iterations), vectors.astype(np.float32)
    start = time.process_time()
    peer.train(floats)
    seconds = time.process_time() - start
    after = [*(peer.obj[1:] / len(vectors)), distortion(vectors, peer.centroids)]
    return [
        {"iterations": done, "seconds": seconds * done / len(after), "distortion": value, "clusters": CLUSTERS}
        for done, value in enumerate(after, 1)
    ]


def ours(name: str, vectors: np.ndarray, iterations: int) -> dict:
    clusterer = vedute.vectors.CLUSTERERS[name](CLUSTERS, max_iter=iterations, compute_labels=False)
    type(clusterer)(600, max_iter=1).fit(vectors[:2000])  # load the kernels
    start = time.process_time()
    centres = clusterer.fit(vectors).cluster_centers_
    seconds = time.process_time() - start
    return {
        "iterations": clusterer.n_iter_,
        "seconds": seconds,
        "distortion": distortion(vectors, centres),
        "clusters": len(centres),
    }


def plot(results: dict, path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, panel = plt.subplots(figsize=(8, 5), layout="constrained")
    for name, points in results.items():
        found = points[-1]["clusters"]
        label = name if found == CLUSTERS else f"{name} ({found:,} clusters left)"
        line = zip(*((point["seconds"], point["distortion"]) for point in points), strict=True)
        panel.semilogx(*line, ".--" if name in PEERS else "o-", label=label)
    panel.set(xlabel="CPU seconds", ylabel="mean squared distance to the nearest centre")
    panel.set_title(f"{CLUSTERS:,} clusters of half a million SIFT descriptors")
    panel.grid(alpha=0.3)
    panel.legend(fontsize=8)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="*", default=[*PEERS, *ITERATIONS])
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    faiss.omp_set_num_threads(1)
    vectors, record = np.load(options.work / "base.npy"), options.work / "clustering.json"
    for name in options.only:
        points = theirs(name, vectors) if name in PEERS else [ours(name, vectors, n) for n in ITERATIONS[name]]
        for point in points:
            print(name, *(f"{key} {value:.6g}" for key, value in point.items()), sep=", ", flush=True)
        results = json.loads(record.read_text()) if record.exists() else {}
        record.write_text(json.dumps(results | {name: points}))
    if options.plot:
        plot(json.loads(record.read_text()), options.plot)


if __name__ == "__main__":
    main()
