"""Answers that hold for as long as a snapshot does."""

import functools
import threading
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakKeyDictionary

from vedute.queries.snapshot import Snapshot

Answer = TypeVar("Answer")


def remembered(query: Callable[[Snapshot], Answer]) -> Callable[[Snapshot], Answer]:
    """Work a query out once for each snapshot, however many threads ask. The answer must not refer to the snapshot."""
    answers: WeakKeyDictionary[Snapshot, Answer] = WeakKeyDictionary()
    lock = threading.Lock()

    @functools.wraps(query)
    def ask(snapshot: Snapshot) -> Answer:
        with lock:
            if snapshot not in answers:
                answers[snapshot] = query(snapshot)
            return answers[snapshot]

    return ask
