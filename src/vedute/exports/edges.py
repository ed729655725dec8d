"""The match graph as a CSV table with the columns a, b, inliers and similarity."""

from vedute.exports.csv_files import write_csv
from vedute.exports.formats import Export, Exported
from vedute.queries.groups import edges


def write(export: Export) -> Exported:
    rows = ((edge.a, edge.b, edge.inliers, edge.similarity) for edge in edges(export.snapshot, export.chosen.numbers))
    write_csv(export.path, ["a", "b", "inliers", "similarity"], rows)
    return export.done(len(export.chosen.numbers))
