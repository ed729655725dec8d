"""Answers that hold for as long as a snapshot does."""

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from vedute.queries.snapshot import Snapshot

Answer = TypeVar("Answer")


def remembered(query: Callable[..., Answer]) -> Callable[..., Answer]:
    """Work a query out once for each snapshot, however many threads ask. The answer must not refer to the snapshot.

    Further arguments stand for what a run may change before it publishes. When they differ, the answer is replaced.
    """
    answers: WeakKeyDictionary[Snapshot, tuple[Any, Answer]] = WeakKeyDictionary()
    lock = threading.Lock()

    @functools.wraps(query)
    def ask(snapshot: Snapshot, *state: Any) -> Answer:
        with lock:
            if snapshot not in answers or answers[snapshot][0] != state:
                answers[snapshot] = state, query(snapshot, *state)
            return answers[snapshot][1]

    return ask
