"""Users' tables of labels: which photos are on the topic, and which show the same thing."""

import os
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from vedute.errors import VeduteError
from vedute.evaluation.graphs import NodeNames
from vedute.photos.user_tables import Row, read_table
from vedute.pipeline.progress import Progress
from vedute.queries.snapshot import Snapshot
from vedute.store.labels import label_key

Label = TypeVar("Label", bound=Hashable)

_PHOTO = ["photo", "file", "filename", "path", "filepath", "image", "imagename", "name"]
_YES = {"yes", "y", "true", "t", "1", "1.0", "1,0", "relevant"}
_NO = {"no", "n", "false", "f", "0", "0.0", "0,0", "irrelevant", "noise"}


def read_relevance(snapshot: Snapshot, path: str | os.PathLike, progress: Progress) -> dict[int, bool]:
    """Whether each labelled node is on the topic."""

    def is_relevant(row: Row) -> bool | None:
        word = row.cells.get("label", "").casefold()
        if word and word not in _YES | _NO:
            raise row.error("label", "is neither yes nor no")
        return word in _YES if word else None

    return _read(snapshot, path, ["relevant", "isrelevant", "relevance", "label"], is_relevant, progress)


def read_groups(snapshot: Snapshot, path: str | os.PathLike, progress: Progress) -> dict[int, int]:
    """A number for each listed node's group. It is 0 for an empty cell: a photo that matches nothing."""
    headings = ["group", "scene", "object", "landmark", "class", "label"]
    return _read(snapshot, path, headings, lambda row: label_key(row.cells.get("label")), progress)


def _read(
    snapshot: Snapshot,
    path: str | os.PathLike,
    headings: Sequence[str],
    parse: Callable[[Row], Label | None],
    progress: Progress,
) -> dict[int, Label]:
    rows = read_table(path, {"photo": _PHOTO, "label": headings}, required=["photo", "label"])
    names, labels, unknown = NodeNames(snapshot), dict[int, Label](), []
    for row in rows:
        if "photo" not in row.cells:
            raise VeduteError(f"{row.where}: the label names no photo")
        if (node := names[row.cells["photo"]]) is None:
            unknown.append(row.cells["photo"])
        elif (label := parse(row)) is not None and labels.setdefault(node, label) != label:
            raise row.error("photo", "or a copy of it already has another label")
    if not labels:
        raise VeduteError(f"{path} labels no photo of the collection")
    if unknown:
        progress.note(f'{path}: {len(unknown):,} of {len(rows):,} rows name no photo, such as "{unknown[0]}"')
    return labels
