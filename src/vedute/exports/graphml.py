"""The match graph as GraphML, for Gephi, Cytoscape, igraph and NetworkX."""

from collections.abc import Iterator, Mapping
from functools import cache

from vedute.exports.formats import Export, Exported
from vedute.exports.tables import COLUMNS, flat_rows
from vedute.exports.xml_text import as_attribute, as_content
from vedute.queries.browse import edge_rows
from vedute.writing import write_whole

_TYPES = {
    **dict.fromkeys(("width", "height", "scene", "rank", "covers", "inliers"), "int"),
    **dict.fromkeys(("lat", "lon", "quality", "similarity", "weight"), "double"),
}
# Layout and community algorithms look for "weight" by that name.
_KEYS = {"node": COLUMNS, "edge": ["inliers", "similarity", "weight"]}


def write(export: Export) -> Exported:
    write_whole(export.path, "\n".join(_lines(export)).encode())
    return export.done(len(export.chosen.photos))


def _lines(export: Export) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
    for kind, names in _KEYS.items():
        for name in names:
            yield f'<key id="{name}" for="{kind}" attr.name="{name}" attr.type="{_TYPES.get(name, "string")}"/>'
    yield '<graph edgedefault="undirected">'
    quoted = cache(as_attribute)
    for row in flat_rows(export):
        yield f"<node id={quoted(row['photo'])}>{_data(row)}</node>"
    values = _data({"inliers": "{0}", "similarity": "{1}", "weight": "{1}"}).format
    for a, b, inliers, similarity in edge_rows(export.snapshot, export.chosen.numbers):
        yield f"<edge source={quoted(a)} target={quoted(b)}>{values(inliers, str(similarity))}</edge>"
    yield "</graph>\n</graphml>\n"


def _data(values: Mapping[str, object]) -> str:
    return "".join(
        f'<data key="{key}">{as_content(value) if isinstance(value, str) else value}</data>'
        for key, value in values.items()
        if value is not None
    )
