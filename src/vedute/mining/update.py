"""Bringing a collection up to date. A first run, a resumed one and a repair are all updates."""

import contextlib
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from pathlib import Path

from vedute.errors import VeduteError
from vedute.exports.formats import export, is_report_outdated
from vedute.mining.executors.decoders import Decoders
from vedute.mining.executors.processes import on_processes
from vedute.mining.given_embeddings import Given
from vedute.mining.outdated import write_off_outdated
from vedute.mining.repair import find_damage, write_off
from vedute.mining.run import Run, announcing_compilation, threads
from vedute.progress import Progress
from vedute.queries.snapshot import Snapshots
from vedute.queries.views import Selection
from vedute.settings import BUILT_IN_MODEL
from vedute.sources.kinds import Archive
from vedute.store import file_table
from vedute.store.backup import back_up
from vedute.store.folder import Store, open_for_writing


def run_stages(run: Run, scanned: Set[int], pairs: Sequence[tuple[str, str]], embeddings: Given | None) -> None:
    """The whole order of mining. Each stage does only what the catalogue shows to be undone.

    The first, `scan`, has been run by the caller, which alone knows the sources to look at.
    """
    store = run.store
    with on_processes(run) as apart, announcing_compilation(run.progress), _opencv_on_one_thread():
        # Numba and SciPy take longer to import than an unchanged collection takes to check. Workers start meanwhile.
        from vedute.mining.predictors.given import propose_given
        from vedute.mining.stages import appraise, deduplicate, embed, extract, index, match, metadata, publish

        # A process would have to index each archive, and open each connection, all over again.
        is_on_disk = all(source.kind.is_cheap_to_open for source in file_table.sources(store))
        is_on_disk = is_on_disk and not any(Archive.owns(file.relative) for file in file_table.unread_files(store))
        extract.read_photos(apart if is_on_disk else run, extract.default_channels(run.settings), scanned)
        if (
            run.settings.deep == BUILT_IN_MODEL
            and scanned
            and (store.state.awaits_model or not store.state.is_published)
        ):
            embed.fetch_built_in_model(run)
        if store.state.is_published and store.state.postponed_copies:
            deduplicate.find_originals(run, publish.named_photos(store).values())  # a verdict outdates the results
        if store.state.is_published and not pairs and not embeddings:  # skipped files have failed again
            return
        metadata.read_sidecar_metadata(run)
        photos = publish.named_photos(store)
        if not photos and not store.state.summary and (skipped := publish.skipped_files(store)):
            raise VeduteError(f"none of the {len(skipped):,} files could be read; {': '.join(skipped[0])}")
        original_of = deduplicate.find_originals(run, photos.values()) if photos else {}
        unique_ids = sorted(set(original_of.values()))
        if run.settings.deep:
            if embeddings:
                embed.keep_given(run, embeddings, photos, original_of)
            elif run.settings.model:
                embed.embed_photos(apart if run.settings.deep == BUILT_IN_MODEL else run, unique_ids)
            embed.update_meaning(run, original_of)
        if unique_ids:
            appraise.measure_photos(apart, unique_ids)
            index.update_index(apart, unique_ids)
            propose_given(run, pairs, photos, original_of)
            match.build_graph(apart, unique_ids)
    with run.progress.stage("Ranking views", 1) as advance:
        publish.publish_results(store, photos, original_of)
        advance(1)
    if run.settings.text_search:  # it may take hours, and nothing else has to wait for it
        from vedute.mining.stages import text_search

        text_search.update_text_search(run, unique_ids)


@contextlib.contextmanager
def _opencv_on_one_thread() -> Iterator[None]:
    """The workers fill every core, and OpenCV's own threads would spin beside them."""
    import cv2

    usual = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(usual)


@contextlib.contextmanager
def updating(folder: Path, progress: Progress, *, repair: bool = False) -> Iterator[Run]:
    """Hold the collection's lock."""
    with threads(None) as pool, open_for_writing(folder, progress.note, repair=repair) as store:
        yield Run(store, store.settings, *pool, progress)


def update(
    run: Run, scanned: Set[int] = frozenset(), pairs: Sequence[tuple[str, str]] = (), embeddings: Given | None = None
) -> None:
    """Run the stages if anything is undone, then write the report and the backup, and delete what is left over."""
    store = run.store
    write_off_outdated(store)
    if store.state.is_restored:  # the backup may name shards that have been swept away since
        write_off(run, find_damage(run)[1])
    if not store.state.is_published or not store.backup.is_file():
        back_up(store.catalogue)  # now too, since the update may take hours
    may_retry = file_table.has_files_to_retry(store) or store.state.postponed_copies or store.state.awaits_model
    if pairs or embeddings or not store.state.is_published or may_retry:
        with contextlib.closing(Decoders()) as decoders:
            if any(not file.problem for file in file_table.unread_files(store)):
                decoders.start()  # while the stages are being imported
            run = replace(run, decoders=decoders)
            run_stages(run, scanned, pairs, embeddings)
            if write_off_outdated(store):  # some files were known only once they had been read, as after a move
                run_stages(run, scanned, (), None)
    if not store.state.is_published or not store.report.is_file() or is_report_outdated(store):
        with Snapshots(store).latest() as snapshot:
            export(snapshot, "report", store.report, Selection())
        _mark_finished(store)
    _sweep(store)


def _mark_finished(store: Store) -> None:
    with store.catalogue.writing(outdates=False):
        store.state.is_compressing = False
    back_up(store.catalogue)
    with store.catalogue.writing(outdates=False):
        store.state.is_published = True


def _sweep(store: Store) -> None:
    left = store.sweep()
    if not store.state.is_erasing:
        return
    if left:
        raise VeduteError(
            f"{left[0]} still holds what was to be erased, and cannot be deleted; "
            "close every program that has the collection open, and run this again"
        )
    store.comparisons.unlink(missing_ok=True)  # only now, since readers of the old snapshot write it
    store.catalogue.vacuum()
    with store.catalogue.writing(outdates=False):
        store.state.is_erasing = False
