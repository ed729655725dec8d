"""The time of one query: from Python, as a whole command, and the part that grows with the collection.

python benchmarks/search_speed.py COLLECTION [--grow PHOTOS]

Queries are the collection's own files, read and described afresh. `--grow` repeats its photos, under the vocabulary
that a collection of that size would have, and needs 16 KB of memory a photo.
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
from vedute.queries.search_index import SearchIndex, best, raised
from vedute.retrieval.inverted_file import SEGMENT_PHOTOS, InvertedFile, Segment, invert
from vedute.retrieval.signatures import sign
from vedute.retrieval.vocabulary import ProductVocabulary, centres_for

QUERIES, COMMANDS = 100, 5
SAMPLES_A_CENTRE = 40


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


def grown(index: SearchIndex, size: int) -> None:
    photos = [index.features[content].descriptors for content in index.contents.tolist()]
    centres = centres_for(size * sum(map(len, photos)) // len(photos))
    pool = np.vstack(photos)
    vocabulary = ProductVocabulary.train(pool[:: max(1, len(pool) // (SAMPLES_A_CENTRE * centres))], centres)
    signed = [sign(photo, vocabulary) for photo in photos]
    count = -(-size // SEGMENT_PHOTOS)
    repeated = [signed[place % len(signed)] for place in range(size // count)]
    segment = invert(repeated, range(len(repeated)), words=len(vocabulary))
    file = InvertedFile([Segment(*map(np.copy, segment)) for _ in range(count)])

    def rank(descriptors: np.ndarray) -> None:
        scores = file.scores(sign(descriptors, vocabulary, words=3))
        best(scores, 40)
        best(raised(scores, np.zeros(len(scores))), 20)

    report(f"scoring and ranking {len(file.keys):,} photos", rank, photos[:QUERIES])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collection", type=Path)
    parser.add_argument("--grow", type=int)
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
    if arguments.grow:
        grown(collection.ask(SearchIndex.of), arguments.grow)


if __name__ == "__main__":
    main()
