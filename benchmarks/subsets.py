"""Views of subsets from Python, on a synthetic catalogue.

python benchmarks/subsets.py [PHOTOS]
"""

import statistics
import sys
import tempfile
import timeit
from collections import Counter
from functools import partial
from pathlib import Path

from synthetic import synthetic_collection

import vedute

with tempfile.TemporaryDirectory() as folder:
    synthetic_collection(Path(folder, "c"), int(sys.argv[1]) if sys.argv[1:] else 100_000)
    collection = vedute.open(Path(folder, "c"))
    photos = collection.photos()
    tags = [tag for tag, _ in Counter(tag for photo in photos for tag in photo.tags).most_common()]
    middle = statistics.median(photo.lon for photo in photos if photo.lon is not None)
    for subset in (
        {"tags": tags[0]},
        {"tags": tags[-1]},
        {"bbox": (-180, -90, middle, 90)},
        {"owner": next(photo.owner for photo in photos if photo.owner)},
        {"since": 1900},
        {"scene": 1},
    ):
        milliseconds = 1000 * statistics.median(timeit.repeat(partial(collection.views, **subset), number=1, repeat=21))
        print(f"{next(iter(subset)):6}{len(collection.photos(**subset)):8,} photos {milliseconds:6.1f} ms")
