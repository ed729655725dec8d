"""Small jobs beside Faiss, on one core: k-means of a few vectors, and one query at a time.

python -m benchmarks.vectors.small WORK

WORK must hold the indexes of benchmarks.vectors.search.
"""

import argparse
import os
import time
import timeit
from pathlib import Path

import faiss
import numpy as np

import vedute.vectors
from benchmarks.vectors.clustering import distortion
from benchmarks.vectors.search import ours, theirs

PEERS = {"lopq": ("OPQ16,IVF1024,PQ16np", 16), "imi": ("IMI2x8,PQ16np", 128), "flat": ("Flat", 0)}  # with probes


def milliseconds(work, repeat: int) -> float:
    return 1000 * min(timeit.repeat(work, timer=time.process_time, number=1, repeat=repeat))


def cluster(vectors: np.ndarray, clusters: int) -> None:
    own, peer = vedute.vectors.KMeans(clusters, compute_labels=False), faiss.Kmeans(vectors.shape[1], clusters)
    mine, other = milliseconds(lambda: own.fit(vectors), 2), milliseconds(lambda: peer.train(np.float32(vectors)), 2)
    ratio = distortion(vectors, own.cluster_centers_) / distortion(vectors, peer.centroids)
    print(f"{len(vectors)} vectors, {clusters} clusters: {mine:.0f} ms, Faiss {other:.0f} ms; distortion x{ratio:.3f}")


def search(name: str, work: Path, query: np.ndarray) -> None:
    factory, probes = PEERS[name]
    own, peer = ours(work / f"vedute-{name}-16.index"), theirs(work / f"faiss-{factory}-16.index")
    mine, other = milliseconds(lambda: own(query, probes), 10), milliseconds(lambda: peer(query, probes), 10)
    print(f"one query of {name}: {mine:.2f} ms, Faiss {factory} {other:.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    faiss.omp_set_num_threads(1)
    for count in 5000, 50_000:
        cluster(np.load(work / "base.npy")[:count], count // 50)
    for name in PEERS:
        search(name, work, np.load(work / "queries.npy")[:1].astype(np.float32))


if __name__ == "__main__":
    main()
