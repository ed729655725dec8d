"""Half a million SIFT descriptors, queries from other photos, and each query's true nearest neighbour.

python -m benchmarks.vectors.data PHOTOS WORK
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import cv2
import faiss
import numpy as np

VECTORS, QUERIES, QUERIES_A_PHOTO = 500_000, 5_000, 100


def describe(photos: list[Path]) -> Iterator[np.ndarray]:
    sift = cv2.SIFT.create()
    for photo in photos:
        _, descriptors = sift.detectAndCompute(cv2.imread(str(photo), cv2.IMREAD_GRAYSCALE), None)
        if descriptors is not None:
            yield descriptors.astype(np.uint8)


def collect(batches: Iterator[np.ndarray], count: int) -> np.ndarray:
    held = []
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) >= count:
            return np.concatenate(held)[:count]
    raise ValueError(f"there are too few photos for {count:,} descriptors")


def write(photos: list[Path], work: Path, vectors: int = VECTORS, queries: int = QUERIES) -> None:
    random, photos = np.random.default_rng(0), list(photos)
    random.shuffle(photos)
    described = describe(photos)
    base = collect(described, vectors)
    asked = collect((random.permutation(batch)[:QUERIES_A_PHOTO] for batch in described), queries)
    _, truth = faiss.knn(asked.astype(np.float32), base.astype(np.float32), 1)
    work.mkdir(parents=True, exist_ok=True)
    for name, array in {"base": base, "queries": asked, "truth": truth[:, 0]}.items():
        np.save(work / f"{name}.npy", array)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("work", type=Path)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    write(sorted(options.photos.rglob("*.jpg")), options.work)


if __name__ == "__main__":
    main()
