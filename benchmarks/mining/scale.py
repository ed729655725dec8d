"""Each stage's cost, and the memory and disk used, on simulated crowds of growing size; and searching them."""

import contextlib
import json
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import psutil

import vedute
from benchmarks.harness.timing import (
    VEDUTE,
    kilobytes_on_disk,
    private_bytes,
    run_timed,
    time_calls,
    warm_up,
    watch_memory,
)
from benchmarks.harness.workbench import Table
from vedute.simulation.crowd import simulate_crowd

SIZES, QUICK_SIZES = (2_400, 10_000, 12_000, 24_000, 100_000), (100, 200)
PHOTOS_A_SCENE, QUERIES = 20, 200
STAGES = {
    "Describing": ["Recognising files", "Describing photos"],
    "Indexing": ["Training the vocabulary", "Assigning words", "Indexing photos", "Weighing words"],
    "Predicting": ["Predicting pairs"],
    "Verifying": ["Verifying pairs", "Verifying neighbours"],
}


def cpu_seconds():
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in (own, *own.children()))


class Stopwatch(vedute.Progress):
    def __init__(self):
        self.seconds = Counter()

    @contextlib.contextmanager
    def stage(self, title, total):
        started = cpu_seconds()
        yield lambda steps: None
        self.seconds[title] += cpu_seconds() - started


def mine(crowd, path):
    """Prints the CPU seconds of each stage, and the peak of the memory that is not a mapped file."""
    stopwatch, private = Stopwatch(), watch_memory(psutil.Process(), private_bytes)
    vedute.mine(crowd / "photos", path, metadata=crowd / "metadata.csv", progress=stopwatch)
    print(json.dumps([[sum(stopwatch.seconds[title] for title in titles) for titles in STAGES.values()], max(private)]))


def run(bench):
    warm_up(bench.vacant("warm-up"))
    table = Table(
        "Scale",
        f"Stages are in CPU ms a photo. A query is a file, read afresh, from Python; there are {QUERIES}.",
        ["Photos"],
        ["Wall s", "CPU s", "Private MB", "KB a photo", "Edges", *STAGES, "The rest", "Query ms", "Slowest"],
    )
    for size in QUICK_SIZES if bench.quick else SIZES:
        if not bench.wants(title := f"crowd of {size:,}"):
            continue
        crowd = bench.kept(
            f"crowd-{size}", partial(simulate_crowd, photos=size, sources=[], scenes=size // PHOTOS_A_SCENE)
        )
        cost, printed = run_timed(sys.executable, "-m", __name__, crowd, path := bench.vacant("crowd.vedute"))
        stages, private = json.loads(printed)
        kilobytes = kilobytes_on_disk(path) / size
        with vedute.open(path) as collection:
            queries = sorted((crowd / "photos").iterdir())[:: max(1, size // QUERIES)]
            run_timed(*VEDUTE, "search", path, queries[0], queries[-1])  # so that no query waits for compiling
            calls = time_calls((partial(collection.search, query) for query in queries), seconds=60)
            each = [1000 * seconds / size for seconds in (*stages, cost.cpu - sum(stages))]
            totals = cost.wall, cost.cpu, private, kilobytes, collection.overview().edges
        table.row(title, *totals, *each, calls.median, calls.slowest, note=f"The first query took {calls.first:.0f} ms")
    return table.failures


if __name__ == "__main__":
    mine(*map(Path, sys.argv[1:]))
