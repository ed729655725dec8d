"""What early rejection saves and loses, on a sample of the pairs that mining tried.

python -m benchmarks.matching.screening COLLECTION...
"""

import itertools
import sys
import time

import numpy as np

import vedute
from vedute.matching.screening import Screen
from vedute.matching.verification import verify
from vedute.store import pair_table
from vedute.store.features import FeatureReader

PAIRS = 8000


def judged(snapshot):
    """Shape (pairs, 4): whether each is rejected, whether it matches, and the seconds that those two took."""
    store, rows = snapshot.store, []
    features, pairs = FeatureReader.of(store), pair_table.tried(store)[0]
    pairs = pairs[np.isin(pairs[:, 0], np.unique(pairs[:, 0])[:: 1 + len(pairs) // PAIRS])]
    for a, group in itertools.groupby(sorted(pairs.tolist()), key=lambda pair: pair[0]):
        first = features.photo(a)
        screen = Screen(first.features)
        for second in (features.photo(b) for _, b in group):
            start = time.process_time()
            is_rejected = screen.rejects(second.features)
            middle = time.process_time()
            is_match = len(verify(first, second, store.settings).inliers) > 0
            rows.append((is_rejected, is_match, middle - start, time.process_time() - middle))
    return np.array(rows)


if __name__ == "__main__":
    print("| Collection | Pairs | Failing pairs rejected | Matches lost | ms a glance | ms to verify a failing pair |")
    for path in sys.argv[1:]:
        rejected, matches, glance, verifying = vedute.open(path).ask(judged).T
        fails, lost = matches == 0, int(rejected @ matches)
        print(
            f"| {path} | {len(fails):,} | {rejected[fails].mean():.0%} | {lost} of {matches.sum():,.0f} "
            f"| {1e3 * np.median(glance):.2f} | {1e3 * np.median(verifying[fails]):.2f} |"
        )
