"""The time of one query, from Python and as a whole command.

python benchmarks/search_speed.py COLLECTION

Queries are the collection's own files, read and described afresh.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import vedute

QUERIES, COMMANDS = 100, 5


def report(
    title: str, run: Callable[..., object], inputs: Sequence, cpu: Callable[[], float] = time.process_time
) -> None:
    run(inputs[0])
    times = []
    for given in inputs:
        started = time.perf_counter(), cpu()
        run(given)
        times.append(1000 * np.subtract((time.perf_counter(), cpu()), started))
    for kind, column in zip(("clock", "CPU"), np.transpose(times), strict=True):
        print(f"{title}, {kind}: median {np.median(column):.1f} ms, slowest {column.max():.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collection", type=Path)
    arguments = parser.parse_args()
    collection = vedute.open(arguments.collection)
    photos = collection.photos()
    paths = [photo.path for photo in photos[:: max(1, len(photos) // QUERIES)]]
    report("from Python", collection.search, paths)
    command = [sys.executable, "-m", "vedute", "search", str(arguments.collection)]
    report(
        "whole command",
        lambda path: subprocess.run([*command, path], check=True, capture_output=True),
        paths[:COMMANDS],
        cpu=lambda: os.times().children_user + os.times().children_system,
    )


if __name__ == "__main__":
    main()
