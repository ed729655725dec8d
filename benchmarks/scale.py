"""Each stage's cost, and the memory and disk used, on simulated crowds of growing size.

python benchmarks/scale.py 2400 24000 [--sources PHOTOS]
"""

import argparse
import contextlib
import multiprocessing
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import psutil
from timing import warm_up

import vedute
from vedute.simulation.crowd import simulate_crowd


class Stopwatch(vedute.Progress):
    def __init__(self):
        self.seconds, self.steps = Counter(), Counter()

    @contextlib.contextmanager
    def stage(self, title, total):
        started = time.process_time()
        yield lambda steps: None
        self.seconds[title] += time.process_time() - started
        self.steps[title] += total


def mine(work, photos):
    stopwatch, private, is_done = Stopwatch(), [0], threading.Event()

    def watch_memory():
        while not is_done.wait(0.1):
            memory = psutil.Process().memory_info()
            private.append(memory.rss - getattr(memory, "shared", 0))

    threading.Thread(target=watch_memory, daemon=True).start()
    wall, cpu = time.perf_counter(), time.process_time()
    collection = vedute.mine(work / "photos", work / "c", metadata=work / "metadata.csv", progress=stopwatch)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    is_done.set()
    size = sum(path.stat().st_size for path in collection.path.rglob("*"))
    print(
        f"{photos:,} photos, {collection.overview().edges:,} edges: {wall:.1f} s wall, {cpu:.1f} s CPU, "
        f"{max(private) / 1e6:.0f} MB private, {size / photos / 1000:.0f} KB a photo"
    )
    stopwatch.seconds["Coordinator"] = cpu - stopwatch.seconds.total()
    for title, seconds in stopwatch.seconds.items():
        print(f"  {title:24}{stopwatch.steps[title]:10,} steps {1000 * seconds / photos:6.2f} ms a photo")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="+")
    parser.add_argument("--sources", type=Path, help="photos to shoot; scenes are invented without")
    options = parser.parse_args()
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            warm_up(Path(folder))
            sources = sorted(options.sources.glob("*.jpg")) if options.sources else []
            simulate_crowd(Path(folder), photos=size, sources=sources, scenes=size // 20)
            process = multiprocessing.get_context("spawn").Process(target=mine, args=(Path(folder), size))
            process.start()
            process.join()
