"""Indexing and prediction alone, on synthetic index entries that are fitted to a real collection.

    python -m benchmarks.mining.million COLLECTION PHOTOS [--work FOLDER] [--waves N] [--exact]

Mining's own stages index all PHOTOS, and predict pairs for as many as `--waves` waves hold. Only the signatures are
made up. The vocabulary is as large as so many photos get. It is trained, and timed in use, on COLLECTION's features.
A million photos need 20 GB of disk.
"""

import argparse
import functools
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from threadpoolctl import threadpool_limits

from benchmarks.harness.cities import Cities, fit_cities
from benchmarks.harness.timing import peak_megabytes, private_bytes, watch_memory
from benchmarks.mining.scale import Stopwatch, cpu_seconds
from vedute.mining.predictors.asmk import ENTRIES_A_QUERY, shortlists, wave_size
from vedute.mining.run import Run
from vedute.mining.signing import Signed, Signer
from vedute.mining.stages.index import add_photos
from vedute.retrieval import vocabulary as vocabularies
from vedute.retrieval.match_kernels import encode
from vedute.retrieval.vocabulary import ProductVocabulary, centres_for, samples_for
from vedute.settings import Settings
from vedute.store import pair_table
from vedute.store.channels import THUMBNAILS, ChannelReader
from vedute.store.features import FeatureReader
from vedute.store.folder import Store, open_for_writing
from vedute.store.index import QUERY_WORDS, StoredIndex

WORKERS = 2
# A photo's content is a multiple of its number, as scattered as a hash and easy to undo.
SCATTER = 0x1E3779B97F4A7C15
GATHER = pow(SCATTER, -1, 2**63)


def times(numbers, factor):
    return (np.asarray(numbers).astype(np.uint64) * np.uint64(factor) % np.uint64(2**63)).astype(np.int64)


load_cities = functools.cache(Cities.load)


@dataclass(frozen=True)
class CitySigner(Signer):
    model: Path

    def sign(self, contents, *, words):
        cities, assigned = load_cities(self.model), np.empty((0, QUERY_WORDS), np.int32)
        for number in times(contents, GATHER).tolist():
            yield Signed(cities.signatures(number, is_query=words > 1), assigned)


def real_signatures(collection, centres, most=None):
    """Each real photo's signatures in the index and as a query. As in mining, it is read twice and assigned once."""
    store, vocabulary = Store(collection), ProductVocabulary(centres)
    features, contents = FeatureReader.of(store), real_contents(store)[:most]
    with tempfile.TemporaryDirectory() as folder, open_for_writing(Path(folder)) as scratch:
        index = StoredIndex(scratch.shards.write("vocabulary", {"centres": centres}), 0, [])
        signed = Signer(index, features, ChannelReader(scratch.shards, {})).sign(contents, words=QUERY_WORDS)
        for content, (asked, assigned) in zip(contents, signed, strict=True):
            photo = features[content]
            kept = slice(None) if photo.masked is None else ~photo.masked
            yield encode(photo.unmasked_descriptors, assigned[kept, :1], vocabulary)[0], asked


def real_contents(store):
    return FeatureReader.of(store).in_stored_order(
        np.concatenate(StoredIndex.of(store).load_keys(store.shards)).tolist()
    )


def time_signing(collection, centres):
    """The CPU seconds a photo, in a task of the usual size."""
    list(real_signatures(collection, centres, 1))  # loads the kernels
    started = time.process_time()
    photos = sum(1 for _ in real_signatures(collection, centres, 1024))
    return (time.process_time() - started) / photos


def fit(collection, photos, folder):
    """Leave in the folder the cities, and then their vocabulary and one city's true pairs."""
    store = Store(collection)
    features, contents = FeatureReader.of(store), real_contents(store)
    pool = np.concatenate([features[content].descriptors for content in contents])
    count, started = centres_for(len(pool) * photos // len(contents)), time.process_time()
    centres = ProductVocabulary.train(pool[:: max(1, len(pool) // samples_for(count))], count).centres
    training = time.process_time() - started

    pairs = pair_table.edge_table(store).numbered(contents).pairs
    scenes = connected_components(coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(contents),) * 2))[1]
    signed = zip(*real_signatures(collection, centres), strict=True)
    fit_cities(*signed, count**2, scenes, entries=ENTRIES_A_QUERY * len(contents) // photos).save(folder / "cities.npz")
    np.savez(folder / "truth.npz", centres=centres, pairs=pairs, photos=len(contents), training=training)


def start_worker(is_exact):
    threadpool_limits(1)
    if is_exact:
        vocabularies.SHORTLIST = 2**20


def recall(predicted, true_pairs, city, queries):
    """In the cities that were asked whole: the share of true pairs found, and of matched photos that found one."""
    truth = (true_pairs + city * np.arange(queries // city)[:, None, None]).reshape(-1, 2)
    found = truth[np.isin(np.sort(truth) @ [2**32, 1], np.sort(predicted) @ [2**32, 1])]
    return len(found) / len(truth), len(np.unique(found)) / len(np.unique(truth))


def mine(run, collection, model, photos, waves):
    store, count = run.store, run.settings.candidates
    with np.load(model / "truth.npz") as truth:
        centres, true_pairs, city = truth["centres"], truth["pairs"], int(truth["photos"])
        costs = {"Training the vocabulary": float(truth["training"]) / photos}
    costs["Signing real features"] = run.executor.submit(time_signing, collection, centres).result()
    unique_ids = np.sort(times(np.arange(photos), SCATTER)).tolist()
    with store.catalogue.writing():  # the coordinator holds these, although nothing reads the shards
        for channel in (*run.settings.features, THUMBNAILS):
            slots = (divmod(content * GATHER % 2**63, 64) for content in unique_ids)
            rows = (
                (channel, c, f"{channel}-{n:032}.npy", slot) for c, (n, slot) in zip(unique_ids, slots, strict=True)
            )
            store.catalogue.each("INSERT INTO holdings VALUES (?, ?, ?, ?, 0)", rows)

    def signer(index, contents=None):
        features, assigned = FeatureReader.of(store, contents), ChannelReader(store.shards, run.assigned)
        return CitySigner(index, features, assigned, model / "cities.npz")

    started = cpu_seconds()
    index = StoredIndex(store.shards.write("vocabulary", {"centres": centres}), photos, [])
    add_photos(run, signer(index), unique_ids)
    costs["Indexing"] = (cpu_seconds() - started) / photos
    index = StoredIndex.of(store)
    size = sum((store.folder / "shards" / name).stat().st_size for name in store.index_shards())
    print(f"{centres.shape[1] ** 2:,} words, {len(index.segments)} segments, {size / photos / 1000:.1f} KB a photo")

    started = cpu_seconds()
    asking = signer(index, unique_ids)
    queries = asking.features.in_stored_order(unique_ids)[: waves * wave_size(photos)]
    planned = cpu_seconds()
    pairs = times(shortlists(run, asking, queries, unique_ids, count), GATHER)
    costs["Predicting"] = (planned - started) / photos + (cpu_seconds() - planned) / len(queries)
    shares = recall(pairs, true_pairs, city, len(queries))
    print(
        f"{len(queries):,} queries found {shares[0]:.1%} of the true pairs, and one for {shares[1]:.1%} of the photos"
    )

    # The sample's pairs stand in for the others', so that the coordinator has as many to hold and record.
    pairs = times(np.concatenate([(pairs + first) % photos for first in range(0, photos, len(queries))]), SCATTER)
    started = cpu_seconds()
    with store.catalogue.writing():
        pair_table.propose(store, pairs)
    costs["Recording pairs"] = (cpu_seconds() - started) / photos
    for title, seconds in (costs | {"In all": sum(costs.values())}).items():
        print(f"{title}: {1000 * seconds:.3f} CPU ms a photo")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("collection", type=Path, metavar="COLLECTION")
    parser.add_argument("photos", type=int, metavar="PHOTOS")
    parser.add_argument("--work", type=Path, help="keep what is fitted here, for the next run on this COLLECTION")
    parser.add_argument("--waves", type=int, default=1)
    parser.add_argument("--exact", action="store_true", help="compare each descriptor with every centre")
    options = parser.parse_args()
    pool = functools.partial(
        ProcessPoolExecutor,
        mp_context=multiprocessing.get_context("spawn"),
        initializer=start_worker,
        initargs=[options.exact],
    )
    with tempfile.TemporaryDirectory(dir=options.work) as temporary:
        model = (options.work or Path(temporary)) / f"cities-{options.photos}{'-exact' * options.exact}"
        if not (model / "truth.npz").exists():
            model.mkdir(exist_ok=True)
            with pool(1) as apart:
                apart.submit(fit, options.collection, options.photos, model).result()
        with pool(WORKERS) as workers, open_for_writing(Path(temporary, "collection")) as store:
            with store.catalogue.writing():
                store.remember(Settings())
            private, stopwatch = watch_memory(psutil.Process(), private_bytes), Stopwatch()
            mine(
                Run(store, store.settings, workers, WORKERS, stopwatch),
                options.collection,
                model,
                options.photos,
                options.waves,
            )
    usage = resource.getrusage(resource.RUSAGE_SELF)
    print("CPU s:", ", ".join(f"{title.lower()} {seconds:.1f}" for title, seconds in stopwatch.seconds.items()))
    print(f"The coordinator: {time.process_time():.0f} CPU s, and at most {peak_megabytes(usage):,.0f} MB")
    print(f"With its {WORKERS} workers: at most {max(private):,.0f} MB that is not a mapped file")


if __name__ == "__main__":
    main()
