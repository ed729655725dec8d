"""Plain names for groups of photos, from what the text model said of each. The model itself is not needed."""

import numpy as np

from vedute.features.plain_names import PLAIN_NAMES
from vedute.queries.snapshot import Snapshot, cached_per_snapshot
from vedute.store.embeddings import rows_among
from vedute.store.text_table import TextTable, load_text_table
from vedute.views.graph import IntArray
from vedute.views.group_names import name_groups


def text_rows(snapshot: Snapshot) -> tuple[TextTable, IntArray] | None:
    """The table, if there is one, and each node's row in it: -1 for a photo that a run under way has yet to reach."""
    return _text_rows(snapshot, snapshot.store.state.text_shard)


@cached_per_snapshot
def _text_rows(snapshot: Snapshot, _shard: str | None) -> tuple[TextTable, IntArray] | None:
    table = load_text_table(snapshot.store)
    return (table, rows_among(table.contents, snapshot.node_contents)) if table else None


def preparing_words(snapshot: Snapshot) -> str:
    """The command that makes the table."""
    return f'`vedute mine -o "{snapshot.store.folder}" --text-search`'


def plain_names(snapshot: Snapshot, groups: IntArray) -> dict[int, str]:
    """For those groups that have one. `groups` is each node's, from 1, or 0 for none."""
    if not (found := text_rows(snapshot)):
        return {}
    table, rows = found
    nodes = np.flatnonzero(rows >= 0)
    named = name_groups(groups[nodes], table.names[rows[nodes]], table.cosines[rows[nodes]])
    return {group: _as_title(PLAIN_NAMES[name]) for group, name in named.items() if name < len(PLAIN_NAMES)}


def plain_scene_names(snapshot: Snapshot) -> dict[int, str]:
    return _scene_names(snapshot, snapshot.store.state.text_shard)


@cached_per_snapshot
def _scene_names(snapshot: Snapshot, _shard: str | None) -> dict[int, str]:
    return plain_names(snapshot, snapshot.columns.scene)


def _as_title(name: str) -> str:
    bare = name.removeprefix("a ").removeprefix("an ").removeprefix("the ")
    return bare[0].upper() + bare[1:]
