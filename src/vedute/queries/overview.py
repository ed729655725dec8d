"""A collection in a few numbers."""

from dataclasses import dataclass

from vedute.queries.groups import count_edges
from vedute.queries.snapshot import Snapshot


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


@dataclass(frozen=True)
class Overview:
    photos: int  # copies included
    skipped: tuple[Skipped, ...]
    edges: int
    scenes: int
    matched: int  # photos with at least one edge
    copies: int
    warnings: tuple[str, ...]  # about metadata
    finished: bool  # false while mining is under way, or after it was interrupted
    report: str | None  # the path of the HTML page


def overview(snapshot: Snapshot) -> Overview:
    store, photos = snapshot.store, len(snapshot.columns.node)
    outcome = store.catalogue.get("outcome", {})
    return Overview(
        photos=photos,
        skipped=tuple(Skipped(*entry) for entry in outcome.get("skipped", ())),
        edges=count_edges(snapshot),
        scenes=len(snapshot.columns.scene_views),
        matched=int((snapshot.graph.degrees > 0).sum()),
        copies=photos - snapshot.graph.size,
        warnings=tuple(outcome.get("warnings", ())),
        finished=store.catalogue.get("is_published", False),
        report=str(store.report) if store.report.is_file() else None,
    )
