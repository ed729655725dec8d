"""The report: one self-contained HTML page of a collection's views, which is safe to send on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from vedute.exports.formats import Export, Exported
from vedute.exports.report.chart import coverage_chart
from vedute.exports.report.gallery import Card, ReportView, embedded_gallery
from vedute.queries.browse import overview
from vedute.queries.filters import Subset
from vedute.queries.snapshot import Snapshot
from vedute.queries.themes import Theme, themes
from vedute.queries.views import Selection, covered, ranking_of, select, views, with_length
from vedute.sources.folders import display_name
from vedute.store.marks import marks_digest
from vedute.views.members import coverage_curve
from vedute.wording import counted
from vedute.writing import write_whole

_MAX_VIEWS = 40
_MAX_THEMES = 30
_VIEWS_OF_A_THEME = 4
_THEME_BYTES = 1_000_000


@dataclass(frozen=True)
class Report:
    """What the page shows. `curve[i]` photos are covered by the first i + 1 views; `thumbnail` gives a photo's JPEG.

    The counts are of the subset. `photos` has neither its copies nor its excluded photos.
    """

    title: str
    photos: int
    matched: int
    edges: int
    scenes: int
    copies: int
    skipped: int
    views: Sequence[ReportView]
    curve: Sequence[int]
    thumbnail: Callable[[str], bytes]
    simulated: bool = False
    themes: Sequence[Theme] = ()
    excluded: int = 0
    filters: Sequence[str] = ()  # in words
    order: str = ""  # a sentence
    marks: str = ""  # their digest, by which a page is known to be outdated


def render_report(report: Report) -> str:
    """Return the page, which runs no script and makes no request. It stays within 4 MB, or 5 MB with themes."""
    views = report.views[:_MAX_VIEWS]
    shown = min(len(views), len(report.curve))
    page = templates().get_template("report.html")
    html = page.render(
        report=report,
        cards=embedded_gallery(views, report.thumbnail),
        themes=list(_pictured_themes(report)),
        verified=sum(view.covers for view in views),
        alike=sum(len(view.alike) for view in views),
        chart=coverage_chart(report.curve, shown) if report.matched and len(report.curve) > 1 else None,
    )
    # File names that are not valid UTF-8 hold surrogates, which could not be saved.
    return html.encode(errors="replace").decode()


def _pictured_themes(report: Report) -> Iterator[tuple[Theme, Card]]:
    """The largest themes that there is room for, each with small pictures of its views as a card's members."""
    room = _THEME_BYTES
    for theme in report.themes[:_MAX_THEMES]:
        first = theme.views[0]
        [card] = embedded_gallery([ReportView(first, [first, *theme.views[:_VIEWS_OF_A_THEME]])], report.thumbnail)
        room -= sum(len(picture.source) for picture in card.members)
        if room < 0:
            return
        yield theme, card


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("vedute"), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["number"] = "{:,}".format
    environment.filters["counted"] = counted
    environment.filters["stood_for"] = lambda view: view.covers + len(view.alike)  # photos that no earlier view does
    return environment


# Filling the report from a collection.

_CURVE_VIEWS = 200
_ORDERS = {"coverage": "The most photographed come first.", "subjects": "The main subjects come first."}
# A position or a path would tell the page's readers more than it promises to.
_FILTERS = {
    "tags": "tagged {}",
    "owner": "by {}",
    "scene": "of scene {}",
    "component": "of component {}",
    "under": "from chosen folders",
    "only": "from a list",
    "where": "chosen by their metadata",
    "theme": "of theme {}",
    "since": "since {}",
    "until": "until {}",
    "bbox": "in one map area",
    "min_size": "of {} pixels or more",
    "about": "that fit “{}”",
}


def write(export: Export) -> Exported:
    snapshot, selection = export.snapshot, with_length(export.snapshot, export.selection)

    def thumbnail(name: str) -> bytes:
        return snapshot.thumbnail(snapshot.number_of(name))

    is_simulated, marks = snapshot.store.state.is_simulated, marks_digest(snapshot.store)
    # A simulated crowd's unmatched photos are only noise.
    shown = [view for view in views(snapshot, selection) if view.scene or view.pinned or not is_simulated]
    order, nodes = select(snapshot, replace(selection, k=max(_CURVE_VIEWS, selection.k or 0)))
    counts, whole = covered(snapshot, selection.subset, []), overview(snapshot)
    is_whole = counts.photos == snapshot.graph.size
    report = Report(
        title=display_name(snapshot.store.folder.name.removesuffix(".vedute")),
        photos=counts.photos,
        matched=counts.matched,
        edges=int(snapshot.graph.within(nodes.among).degrees.sum()) // 2,
        scenes=len(set(snapshot.columns.scene[nodes.among].tolist()) - {0}),
        copies=counts.copies,
        excluded=counts.excluded,
        skipped=len(whole.skipped) * is_whole,
        views=[ReportView(view.photo, view.members, view.alike, view.repeat) for view in shown],
        curve=coverage_curve(snapshot.graph, order, among=nodes.among).tolist(),
        filters=list(_filters_in_words(selection.subset)),
        order=_order_in_words(snapshot, selection, any(view.pinned for view in shown)),
        thumbnail=thumbnail,
        simulated=is_simulated,
        themes=themes(snapshot, among=nodes.among),
        marks=marks,
    )
    write_whole(export.path, render_report(report).encode())
    return export.done(len(report.views))


def _filters_in_words(subset: Subset) -> Iterator[str]:
    for name, value in vars(subset).items():
        if value is not None and (values := list(value) if isinstance(value, list | tuple) else [value]):
            joined = (" or " if name == "owner" else " and ").join(map(str, values))
            yield _FILTERS.get(name, f"chosen by --{name.replace('_', '-')}").format(joined)


def _order_in_words(snapshot: Snapshot, selection: Selection, has_pins: bool) -> str:
    if has_pins:
        return "Those that were pinned come first."
    if selection.connected:
        return "They were chosen to overlap each other."
    method = ranking_of(snapshot, selection)
    return _ORDERS.get(method, f"They follow the {method} ranking.")
