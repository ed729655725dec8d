"""Recall@10 against queries a second, and the time to build, for vedute's indexes and Faiss's, on one core.

python -m benchmarks.vectors.search WORK [--bytes N] [--only TEXT...] [--plot FILE]

WORK comes from benchmarks.vectors.data. Trained indexes and results are kept there.
"""

import argparse
import json
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import faiss
import numpy as np

import vedute.vectors

PROBES = (1, 2, 4, 8, 16, 32, 64)
FAISS_SAMPLE = 262_144  # Faiss itself keeps at most 256 vectors a centre
EXHAUSTIVE_QUERIES = 1000
# Each of ours, with how many cells count as one probe, or 0 if it scans every code. +sample is fitted as Faiss is.
OURS = {"lopq": 1, "lopq+sample": 1, "multi-lopq": 8, "imi": 8}
OURS |= dict.fromkeys(["opq", "pq", "itq", "spectral-hashing", "flat"], 0)
Search = Callable[[np.ndarray, int], np.ndarray]


def factories(size: int) -> dict[str, int]:
    """As `OURS`. `np` skips polysemous training, which changes no result here; `r` encodes residuals."""
    return {
        f"OPQ{size},IVF1024,PQ{size}np": 1,
        f"IVF1024,PQ{size}np": 1,
        f"IMI2x8,PQ{size}np": 8,
        f"IVF1024,PQ{2 * size}x4fs": 1,
        f"OPQ{2 * size},IVF1024,PQ{2 * size}x4fsr": 1,
        f"PQ{size}np": 0,
        f"PQ{2 * size}x4fs": 0,
        f"ITQ{8 * size},LSH": 0,
        "Flat": 0,
    }


def sample(base: np.ndarray) -> np.ndarray:
    return base[np.random.default_rng(0).choice(len(base), FAISS_SAMPLE, replace=False)]


def build(name: str, size: int, base: np.ndarray, path: Path) -> float:
    """Fit an index, fill it and save it. Returns the CPU seconds of the first two."""
    method, _, sampled = name.partition("+")
    if name in OURS:
        index = vedute.vectors.INDEXES[method](**({} if name == "flat" else {"code_bytes": size}))
        index.fit(base[:2000]).add(base[:2000])  # load the kernels
        some, start = sample(base) if sampled else base, time.process_time()
        index.fit(some).add(base).search(base[:1])  # the first search puts the codes in their cells
    else:
        index, floats = faiss.index_factory(base.shape[1], name), base.astype(np.float32)
        some, start = sample(floats), time.process_time()
        index.train(some)
        index.add(floats)
    seconds = time.process_time() - start
    index.save(path) if name in OURS else faiss.write_index(index, str(path))
    return seconds


def theirs(path: Path) -> Search:
    index = faiss.read_index(str(path))

    def search(queries: np.ndarray, probes: int) -> np.ndarray:
        if probes:
            faiss.extract_index_ivf(index).nprobe = probes
        return index.search(queries, 10)[1]

    return search


def ours(path: Path) -> Search:
    index = vedute.vectors.load(path)
    return lambda queries, probes: index.search(queries, 10, probes=probes or None).ids


def curve(search: Search, queries: np.ndarray, truth: np.ndarray, settings: list[int]) -> Iterator[dict]:
    search(queries[:20], settings[0])
    for probes in settings:
        times: list[float] = []
        while len(times) < 3 and sum(times) < 0.5:
            start = time.process_time()
            found = search(queries, probes)
            times.append(time.process_time() - start)
        recall = float((found == truth[:, None]).any(axis=1).mean())
        yield {"probes": probes, "recall": recall, "rate": round(len(queries) / min(times))}


def rate_at(recall: float, points: list[dict]) -> str:
    """Queries a second at a recall, interpolated between probes."""
    recalls, rates = zip(*((point["recall"], point["rate"]) for point in points), strict=True)
    return f"{np.exp(np.interp(recall, recalls, np.log(rates))):.0f}" if recall <= recalls[-1] else "never"


def plot(results: dict, size: int, path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, panel = plt.subplots(figsize=(8, 5), layout="constrained")
    for name, result in results.items():
        if len(result["curve"]) > 1:
            line = zip(*((point["recall"], point["rate"]) for point in result["curve"]), strict=True)
            panel.semilogy(*line, "o-" if name in OURS else ".--", label=name if name in OURS else f"Faiss {name}")
    panel.set(title=f"{size} bytes a vector", xlabel="recall@10", ylabel="queries a second, one core")
    panel.grid(alpha=0.3)
    panel.legend(fontsize=8, loc="lower left")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--bytes", type=int, default=16, help="the length of a code")
    parser.add_argument("--only", nargs="*", default=[""], help="run the indexes whose names start with these")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    faiss.omp_set_num_threads(1)
    base, queries, truth = (np.load(options.work / f"{name}.npy") for name in ("base", "queries", "truth"))
    queries, record = queries.astype(np.float32), options.work / f"search-{options.bytes}.json"
    for name, cells in (factories(options.bytes) | OURS).items():
        if not name.startswith(tuple(options.only)):
            continue
        results = json.loads(record.read_text()) if record.exists() else {}
        path = options.work / f"{'vedute' if name in OURS else 'faiss'}-{name}-{options.bytes}.index"
        result = results[name] if path.exists() else {"seconds": build(name, options.bytes, base, path)}
        search, asked = (ours if name in OURS else theirs)(path), slice(None if cells else EXHAUSTIVE_QUERIES)
        settings = sorted({cells * probes for probes in PROBES})
        result["curve"] = list(curve(search, queries[asked], truth[asked], settings))
        print(f"{name}: built in {result['seconds']:.1f} CPU s; {path.stat().st_size / 1e6:.1f} MB")
        print(" ", *(f"{p['probes']}: {p['recall']:.4f} at {p['rate']}/s;" for p in result["curve"]), flush=True)
        if cells:
            print(" ", *(f"at {recall}: {rate_at(recall, result['curve'])};" for recall in (0.8, 0.9, 0.95)))
        if name.endswith("+sample"):
            unseen = ~np.isin(truth, sample(np.arange(len(base))))
            [point] = curve(search, queries[unseen], truth[unseen], settings[-1:])
            print(f"  recall where the true neighbour was not in the sample: {point['recall']:.4f}")
        results = json.loads(record.read_text()) if record.exists() else {}
        record.write_text(json.dumps(results | {name: result}))
    if options.plot:
        plot(json.loads(record.read_text()), options.bytes, options.plot)


if __name__ == "__main__":
    main()
