"""Another match graph over a collection's photos, to score against."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from vedute.errors import VeduteError
from vedute.metadata.table_rows import has_header, read_table, text_of
from vedute.metadata.tables import read_pairs_table
from vedute.mining.stages.publish import photographers_of
from vedute.paths import as_path
from vedute.progress import Progress
from vedute.queries.browse import edges
from vedute.queries.snapshot import CollectionInput, Snapshot, reading
from vedute.store.folder import is_collection
from vedute.views.graph import IntArray, MatchGraph
from vedute.views.ranking_inputs import RankingInputs, gather_inputs

GraphInput: TypeAlias = CollectionInput | Sequence[CollectionInput]  # tables of pairs or collections; their union

_WEIGHTED = {"a": ["a"], "b": ["b"], "similarity": ["similarity"]}


def read_graph(snapshot: Snapshot, graphs: GraphInput, progress: Progress, *, ranked: bool = False) -> MatchGraph:
    """A graph over the snapshot's nodes. One that is to be `ranked` needs similarities; otherwise they are 1."""
    names, found = NodeNames(snapshot), []
    for graph in graphs if isinstance(graphs, list | tuple) else [graphs]:
        path = as_path(graph if isinstance(graph, str | os.PathLike) else graph.path)  # type: ignore[union-attr]
        rows = list(_edges(path, ranked))
        known = [(names[a], names[b], value) for a, b, value in rows if names[a] is not None and names[b] is not None]
        if len(known) < len(rows):
            example = next(name for row in rows for name in row[:2] if names[name] is None)
            problem = f'{path}: {len(rows) - len(known):,} of {len(rows):,} pairs name no photo, such as "{example}"'
            if not known:
                raise VeduteError(problem)
            progress.note(problem)
        found += known
    return MatchGraph.from_edges(snapshot.graph.size, *np.array(found, float).reshape(-1, 3).T)


def _edges(path: Path, ranked: bool) -> Iterator[tuple[str, str, float]]:
    if is_collection(path):
        with reading(path) as other:
            yield from [(edge.a, edge.b, edge.similarity) for edge in edges(other)]
    elif not ranked:
        yield from ((a, b, 1.0) for a, b in read_pairs_table(path))
    elif "json" not in path.suffix.lower() and not has_header(text_of(path), _WEIGHTED):
        raise VeduteError(
            f"{path} needs the columns a, b and similarity, as `vedute export --format edges` writes them"
        )
    else:
        for row in read_table(path, _WEIGHTED, required=list(_WEIGHTED)):
            if len(row.cells) < len(_WEIGHTED):
                raise VeduteError(f"{row.where}: a, b and similarity all need a value")
            try:
                similarity = float(row.cells["similarity"].replace(",", "."))  # it is at most 1, so has no thousands
            except ValueError:
                similarity = np.nan
            if not 0 <= similarity <= 1:
                raise row.error("similarity", "is not a similarity from 0 to 1")
            yield row.cells["a"], row.cells["b"], similarity


class NodeNames(dict[str, int | None]):
    """The node of the photo that a table means by a name, or None."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._names, self._node = snapshot.photo_names, snapshot.columns.node

    def __missing__(self, written: str) -> int | None:
        number = self._names.find(written)
        if number is None:  # exports put an apostrophe before a name that looks like a formula
            number = self._names.find(written.removeprefix("'"))
        self[written] = None if number is None else int(self._node[number])
        return self[written]


def pairs_of(graph: MatchGraph) -> IntArray:
    """Each match once, shape (matches, 2), the lower node first."""
    links = np.column_stack([graph.sources, graph.neighbours])
    return links[links[:, 0] < links[:, 1]]


def ranking_inputs_on(snapshot: Snapshot, graph: MatchGraph) -> RankingInputs:
    """What the rankings would know of the collection if this were its graph."""
    stored, photos = snapshot.ranking_inputs, snapshot.photos(snapshot.columns.photo_of_node)
    quality = [np.nan if photo.quality is None else photo.quality for photo in photos]
    inputs = gather_inputs(graph, quality=quality, appearance=stored.appearance, **photographers_of(photos))
    return replace(inputs, codes=stored.codes, scales=stored.scales, is_graphic=stored.is_graphic)
