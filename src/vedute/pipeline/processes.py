"""Moving a large update from threads to processes.

Kernels release the GIL, but the Python between them does not. On two cores, taking turns at it costs more than a second
process does to start, and it would cap what more cores can add.
"""

import contextlib
import operator
import queue
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import astuple, replace
from typing import Any

from vedute.methods import is_users_own
from vedute.pipeline.run import Run
from vedute.pipeline.worker import Worker
from vedute.store.lookups import photos_to_mine

PHOTOS_A_PROCESS = 300  # with fewer, it would not earn its start


class _Relay(Executor):
    """Each of a pool's threads hands its task to whichever performer is idle."""

    def __init__(self, pool: Executor, performers: list[Callable[..., Any]]) -> None:
        self._pool = pool
        self._idle: queue.LifoQueue[Callable[..., Any]] = queue.LifoQueue()
        for performer in performers:
            self._idle.put(performer)

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        return self._pool.submit(self._perform, function, *arguments)

    def _perform(self, function: Callable[..., Any], *arguments: Any) -> Any:
        performer = self._idle.get()
        try:
            return performer(function, *arguments)
        finally:
            self._idle.put(performer)


@contextlib.contextmanager
def on_processes(run: Run) -> Iterator[Run]:
    """The same run, with all but one of its threads working through a process of their own if that pays."""
    methods = (*run.settings.features, *astuple(run.settings))
    can_move = isinstance(run.executor, ThreadPoolExecutor) and not any(map(is_users_own, methods))
    count = min(run.workers - 1, photos_to_mine(run.store) // PHOTOS_A_PROCESS) if can_move else 0
    with contextlib.ExitStack() as ending:
        performers: list[Callable[..., Any]] = []
        with contextlib.suppress(OSError):  # threads do the work of any process that is refused
            for _ in range(count):
                performers.append(worker := Worker())
                ending.callback(worker.stop)
        performers += [operator.call] * (run.workers - len(performers))
        yield replace(run, executor=_Relay(run.executor, performers)) if count else run
