"""The connected components of the match graph: all the photos that chains of matches join."""

from dataclasses import dataclass

import numpy as np

from vedute.queries.pictured import MAX_DRAWN, Group, Groups, Thumbnails
from vedute.queries.snapshot import Snapshot, cached_per_snapshot
from vedute.views.graph import IntArray
from vedute.views.groups import positions_in, split_by_group
from vedute.views.rankings import BY_GEOMETRY


@dataclass(frozen=True)
class Component(Group):
    """Photos that chains of matches join, as those along one street. It may hold many scenes.

    Attributes:
        component: Its number, from 1, the largest first.
        size: How many photos it has.
        view: The name of the photo that stands for it.
        photos: Their names, the view first. Copies are included.

    Examples:
        >>> largest = collection.components()[0]
        >>> len(collection.photos(component=largest.component)) == largest.size
        True
    """

    component: int
    size: int
    view: str
    photos: tuple[str, ...]

    def _names(self) -> tuple[str, ...]:
        return self.photos


class Components(Groups[Component]):
    """A list of components. A notebook shows it, and any slice of it, as a contact sheet of their views.

    Examples:
        >>> collection.components()[:10].draw().save("components.jpg")
    """


@cached_per_snapshot
def components_of_nodes(snapshot: Snapshot) -> IntArray:
    """Shape (nodes,): each one's component, or 0 if it matches nothing."""
    _, first_node, label = np.unique(snapshot.ranking_inputs.component, return_index=True, return_inverse=True)
    is_matched = snapshot.graph.degrees > 0
    sizes = np.bincount(label[snapshot.columns.node], is_matched[snapshot.columns.node], len(first_node))
    return (positions_in(np.lexsort((first_node, -sizes)))[label] + 1) * is_matched


def components(snapshot: Snapshot) -> Components:
    columns, names = snapshot.columns, snapshot.names()
    component = components_of_nodes(snapshot)[columns.node]
    place = positions_in(snapshot.order(BY_GEOMETRY))
    place[snapshot.marked("excluded")] += len(place)
    found = Components()
    for numbers in split_by_group(component):
        if len(numbers) and (number := int(component[numbers[0]])):
            nodes = columns.node[numbers]
            view = snapshot.photo_of(nodes[place[nodes].argmin()])
            in_turn = [view, *numbers[numbers != view].tolist()]
            photos = tuple(names[photo] for photo in in_turn)
            thumbnails = Thumbnails.of(snapshot, in_turn[:MAX_DRAWN])
            found.append(Component(number, len(photos), photos[0], photos, _thumbnails=thumbnails))
    return found
