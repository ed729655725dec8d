"""The memory and CPU time of the work that mining's coordinator does itself, on a mined collection repeated many times.

    python -m benchmarks.mining.coordinator COLLECTION TIMES

Each repeat has the collection's files, embeddings, tried pairs and edges under new names. Nothing is described, indexed
or verified, since workers do that.
"""

import contextlib
import shutil
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.harness.timing import private_bytes, watch_memory
from vedute.exports.formats import export
from vedute.mining.predictors.neighbours import neighbours_of_neighbours
from vedute.mining.run import Run, threads
from vedute.mining.stages import deduplicate, embed, match, metadata, publish
from vedute.progress import Progress
from vedute.queries.snapshot import Snapshots
from vedute.queries.views import Selection
from vedute.store.folder import open_for_writing

TABLES = "files", "contents", "holdings", "pairs", "edges"
CONTENTS = "content", "a", "b"  # the columns that hold one


def repeat(store, times):
    catalogue = store.catalogue
    with catalogue.writing():
        for table in TABLES:
            columns = [row[1] for row in catalogue.rows(f"PRAGMA table_info({table})")]
            new = {"file": "NULL", "relative": "CAST(value || '/' || relative AS BLOB)"}
            new |= {name: f"{name} + value" for name in CONTENTS}
            chosen = ", ".join(new.get(name, f"{table}.{name}") for name in columns)
            catalogue.rows(f"INSERT INTO {table} SELECT {chosen} FROM {table}, json_each(?)", str([*range(1, times)]))


class Planning(Run):
    """Makes each task, and has none of them done."""

    def perform(self, title, total, function, tasks):
        for _ in tasks:
            pass
        return iter(())


def main(collection, times):
    with tempfile.TemporaryDirectory() as folder, threads(1) as pool:
        copy = shutil.copytree(collection, Path(folder, "collection"))
        with open_for_writing(copy) as store:
            repeat(store, times)
            measure(Run(store, store.settings, *pool, Progress()))


def measure(run):
    store, megabytes, began = run.store, watch_memory(psutil.Process(), private_bytes), time.process_time()

    @contextlib.contextmanager
    def step(title):
        seen, started = len(megabytes), time.process_time()
        yield
        print(f"{title}: {time.process_time() - started:.1f} CPU s, {max(megabytes[seen - 1 :]):,.0f} MB", flush=True)

    with step("Listing photos"):
        metadata.read_sidecar_metadata(run)
        photos = publish.named_photos(store)
    with step("Grouping copies"):
        original_of = deduplicate.find_originals(run, photos.values())
        unique_ids = sorted(set(original_of.values()))
    with step("Finding themes"):
        embed.update_meaning(run, original_of)
    with step("Proposing neighbours"):
        neighbours_of_neighbours(store, unique_ids, since=0)
    with step("Handing out every pair"):
        with store.catalogue.writing():
            store.catalogue.rows("UPDATE pairs SET is_tried = 0")
        match.verify_waiting(Planning(**vars(run)), unique_ids, "")
    with step("Publishing"):
        publish.publish_results(store, photos, original_of)
    with step("The report"), Snapshots(store).latest() as snapshot:
        export(snapshot, "report", store.report, Selection())
    print(f"{len(photos):,} photos: {time.process_time() - began:.1f} CPU s, at most {max(megabytes):,.0f} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
