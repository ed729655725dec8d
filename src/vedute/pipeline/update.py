"""The stages in order. A first run is an update of an empty collection, and a resumed one is just another."""

from collections.abc import Set

from vedute.errors import VeduteError
from vedute.pipeline.reading import read_photos
from vedute.pipeline.run import Run, announcing_compilation
from vedute.pipeline.suspects import try_suspects
from vedute.store.channels import THUMBNAILS


def update(run: Run, surveyed: Set[int] = frozenset()) -> bool:
    """Do whatever the catalogue shows to be undone. Returns whether there was anything to publish."""
    try_suspects(run)
    channels = [THUMBNAILS, *run.settings.features]
    if run.store.catalogue.get("is_published"):
        read_photos(run, channels, surveyed)  # only to retry files that were skipped
        if run.store.catalogue.get("is_published"):
            return False
    with announcing_compilation(run.progress):
        read_photos(run, channels, surveyed)
        _match_and_rank(run)
    return True


def _match_and_rank(run: Run) -> None:
    # These bring in Numba and SciPy, which would take longer to import than an unchanged collection does to check.
    from vedute.pipeline.annotating import read_sidecar_metadata
    from vedute.pipeline.indexing import update_index
    from vedute.pipeline.originals import find_originals
    from vedute.pipeline.pairing import build_graph
    from vedute.pipeline.publishing import publish_results, skipped_files
    from vedute.pipeline.roster import roster

    read_sidecar_metadata(run)
    photos = roster(run.store)
    if not photos and not run.store.catalogue.get("summary") and (skipped := skipped_files(run.store)):
        raise VeduteError(f"none of the {len(skipped):,} files could be read; {': '.join(skipped[0])}")
    original_of = find_originals(run, photos.values()) if photos else {}
    if originals := sorted(set(original_of.values())):
        update_index(run, originals)
        build_graph(run, originals)
    with run.progress.stage("Ranking views", 1) as advance:
        publish_results(run.store, photos, original_of)
        advance(1)
