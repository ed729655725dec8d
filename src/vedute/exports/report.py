"""The report: one self-contained HTML page of a collection's views, which is safe to send on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from vedute.exports.coverage_chart import coverage_chart
from vedute.exports.gallery import Card, embedded_gallery
from vedute.queries.themes import Theme
from vedute.wording import counted

_MOST_VIEWS = 40
_MOST_THEMES = 30
_VIEWS_OF_A_THEME = 4
_THEME_BYTES = 1_000_000


@dataclass(frozen=True)
class ReportView:
    """A view and the names of the photos that it stands for: itself first, then the most similar."""

    photo: str
    members: Sequence[str]


@dataclass(frozen=True)
class Report:
    """What the page shows. `curve[i]` photos are covered by the first i + 1 views; `thumbnail` gives a photo's JPEG."""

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


def render_report(report: Report) -> str:
    """Return the page, which runs no script and makes no request. It stays within 4 MB, or 5 MB with themes."""
    views = [(view.photo, view.members) for view in report.views[:_MOST_VIEWS]]
    shown = min(len(views), len(report.curve))
    page = templates().get_template("report.html")
    html = page.render(
        report=report,
        cards=embedded_gallery(views, report.thumbnail),
        themes=list(_pictured_themes(report)),
        covered=report.curve[shown - 1] if shown else len(views),
        chart=coverage_chart(report.curve, shown) if report.matched and len(report.curve) > 1 else None,
    )
    # File names that are not valid UTF-8 hold surrogates, which could not be saved.
    return html.encode(errors="replace").decode()


def _pictured_themes(report: Report) -> Iterator[tuple[Theme, Card]]:
    """The largest themes that there is room for, each with small pictures of its views as a card's members."""
    room = _THEME_BYTES
    for theme in report.themes[:_MOST_THEMES]:
        first = theme.views[0]
        [card] = embedded_gallery([(first, [first, *theme.views[:_VIEWS_OF_A_THEME]])], report.thumbnail)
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
    return environment
