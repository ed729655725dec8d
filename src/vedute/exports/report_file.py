"""Filling the report from a collection."""

from dataclasses import replace

from vedute.exports.formats import Export, Exported
from vedute.exports.report import Report, ReportView, render_report
from vedute.photos.finding import display_name
from vedute.queries.overview import overview
from vedute.queries.themes import themes
from vedute.queries.views import USUAL_VIEWS, select, views
from vedute.views.members import coverage_curve
from vedute.writing import write_whole

_CURVE_VIEWS = 200


def write(export: Export) -> Exported:
    snapshot, selection = export.snapshot, export.selection

    def thumbnail(name: str) -> bytes:
        return snapshot.thumbnail(snapshot.number_of(name))

    is_simulated = snapshot.store.catalogue.get("is_simulated", False)
    shown = views(snapshot, selection, thumbnail)
    order, nodes = select(snapshot, replace(selection, k=max(_CURVE_VIEWS, selection.k or USUAL_VIEWS)))
    counts = overview(snapshot)
    report = Report(
        title=display_name(snapshot.store.folder.name.removesuffix(".vedute")),
        photos=counts.photos,
        matched=counts.matched,
        edges=counts.edges,
        scenes=counts.scenes,
        copies=counts.copies,
        skipped=len(counts.skipped),
        # A simulated crowd's unmatched photos are only noise.
        views=[ReportView(view.photo, view.members) for view in shown if view.covers > 1 or not is_simulated],
        curve=coverage_curve(snapshot.graph, order, among=nodes.among).tolist(),
        thumbnail=thumbnail,
        simulated=is_simulated,
        themes=themes(snapshot, among=nodes.among),
    )
    write_whole(export.path, render_report(report).encode())
    return export.done(len(report.views))
