"""How much of a subset some views stand for."""

from collections.abc import Sequence
from dataclasses import dataclass

from vedute.queries.snapshot import Snapshot
from vedute.queries.subsets import Subset, nodes_of
from vedute.queries.views import View


@dataclass(frozen=True)
class Covered:
    """Copies count once, and excluded photos not at all."""

    views: int
    covered: int  # photos that a view stands for, the views among them
    photos: int
    matched: int  # photos with a match anywhere in the collection; each of the others needs a view of its own


def covered(snapshot: Snapshot, subset: Subset, views: Sequence[View]) -> Covered:
    among = nodes_of(snapshot, subset).among
    members = {name for view in views for name in view.members}
    return Covered(len(views), len(members), int(among.sum()), int((among & (snapshot.graph.degrees > 0)).sum()))
