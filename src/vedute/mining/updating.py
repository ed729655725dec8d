"""How every change starts and ends: the lock, and then the update and the report."""

import contextlib
from collections.abc import Iterator, Sequence, Set
from pathlib import Path

from vedute.pipeline.given_embeddings import Given
from vedute.pipeline.progress import Progress
from vedute.pipeline.run import Run, threads
from vedute.queries.snapshot import Snapshots
from vedute.store import files as catalogue
from vedute.store.folder import open_for_writing


@contextlib.contextmanager
def updating(folder: Path, progress: Progress) -> Iterator[Run]:
    with threads(None) as pool, open_for_writing(folder) as store:
        yield Run(store, store.settings, *pool, progress)


def finish(
    run: Run, surveyed: Set[int] = frozenset(), pairs: Sequence[tuple[str, str]] = (), embeddings: Given | None = None
) -> None:
    store = run.store
    if pairs or embeddings or not store.catalogue.get("is_published") or catalogue.has_files_to_retry(store):
        # Numba and SciPy take longer to import than an unchanged collection takes to check.
        from vedute.pipeline.update import update

        update(run, surveyed, pairs, embeddings)
    if not store.catalogue.get("is_published") or not store.report.is_file():
        from vedute.exports.formats import export
        from vedute.queries.views import Selection

        with Snapshots(store).latest() as snapshot:
            export(snapshot, "report", store.report, Selection())
        with store.catalogue.writing(outdates=False):
            store.catalogue.put("is_published", True)
    store.sweep()
