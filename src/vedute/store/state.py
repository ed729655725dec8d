"""The catalogue's `state` table: single values that say how far mining has come, each stored as JSON."""

import copy
from typing import Any, Generic, TypedDict, TypeVar

from vedute.ids import ContentId
from vedute.store.catalogue import Catalogue

Value = TypeVar("Value")


class _Entry(Generic[Value]):
    """One row of the table. Reading gives a copy, so a changed list must be assigned again."""

    def __init__(self, default: Value, stored_as: str = "") -> None:
        self._default, self._name = default, stored_as

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = self._name or name

    def __get__(self, state: "State", owner: type) -> Value:
        return state.catalogue.get(self._name, copy.copy(self._default))

    def __set__(self, state: "State", value: Value) -> None:
        state.catalogue.put(self._name, value)


class IndexShards(TypedDict):
    vocabulary: str
    trained_on: int
    segments: list[str]
    weights: str | None


class Outcome(TypedDict):
    skipped: list[tuple[str, str]]  # paths and reasons
    warnings: list[str]


class State:
    # What the user asked for.
    settings = _Entry[dict[str, Any]]({})
    documents = _Entry[list[dict[str, Any]]]([])  # tables and tracks
    stack_marks = _Entry[list[Any]]([])  # a copy; see `store.marks`
    is_simulated = _Entry(False)

    # What scanning saw. The keys are the sources' numbers.
    unreadable = _Entry[dict[str, list[tuple[str, str]]]]({})  # relative paths and reasons
    mounts = _Entry[dict[str, list[str]]]({})
    replaced = _Entry[list[ContentId]]([])  # what edited files held before

    # Work that is left to do.
    rules = _Entry(1)  # the `RULES_VERSION` that the results follow
    to_describe = _Entry[list[ContentId]]([])  # those that earlier rules may have seen wrongly
    postponed_copies = _Entry(0)  # pairs that wait for their files to be in reach
    awaits_model = _Entry(False)  # the built-in one could not be downloaded
    round = _Entry(0)  # of matching
    is_screening = _Entry(False)  # the waiting pairs were only predicted, so may be rejected early
    rounds_left = _Entry(0)  # of neighbours of neighbours
    expanded = _Entry(0)  # the last such round
    is_restored = _Entry(False)  # from the backup, and not checked since
    is_erasing = _Entry(False)  # until the last file with a trace has gone
    is_compressing = _Entry(False)

    # Results.
    index = _Entry[IndexShards | None](None)
    embedding_shards = _Entry[list[str]]([], "meaning")  # none, or one, which in a large collection an index follows
    model = _Entry[str | None](None)  # a digest of the model that gave the embeddings
    text_shard = _Entry[str | None](None)
    summary = _Entry[str | None](None)  # its shard
    outcome = _Entry[Outcome]({"skipped": [], "warnings": []})
    edition = _Entry[str | None](None)  # new with each summary
    is_published = _Entry(False)  # any change to the catalogue clears it
    has_erased = _Entry(False)

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
