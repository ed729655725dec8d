"""Moving a large update from threads to processes.

Kernels release the GIL, but the Python between them does not. On two cores, taking turns at it costs more than a second
process does to start, and it would cap what more cores can add.
"""

import contextlib
import functools
import operator
import queue
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import astuple, replace
from typing import Any

from vedute.errors import VeduteError
from vedute.methods import is_users_own
from vedute.mining.executors.decoders import decoding_in_place
from vedute.mining.run import Run
from vedute.store.file_table import photos_to_mine
from vedute.worker import Worker, WorkerLost

PHOTOS_A_PROCESS = 300  # with fewer, it would not earn its start
_MAX_RETRIES = 3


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


def persevere(worker: Worker, function: Callable[..., Any], *arguments: Any) -> Any:
    """A task that loses its worker runs again in a new one, with its decoding set apart to find the file at fault."""
    with contextlib.suppress(WorkerLost):
        return worker(decoding_in_place, function, *arguments)
    for _ in range(_MAX_RETRIES):
        try:
            return worker(function, *arguments)
        except WorkerLost as loss:
            status = loss.status
    raise VeduteError(
        f"one task brought {1 + _MAX_RETRIES} workers down, the last with status {status}; "
        "if memory ran short, mine again with fewer workers"
    )


@contextlib.contextmanager
def on_processes(run: Run) -> Iterator[Run]:
    """The same run, with as many of its threads working through a process of their own as pays."""
    methods = (*run.settings.features, *astuple(run.settings))
    can_move = isinstance(run.executor, ThreadPoolExecutor) and not any(map(is_users_own, methods))
    count = min(run.workers, photos_to_mine(run.store) // PHOTOS_A_PROCESS) if can_move and run.workers > 1 else 0
    with contextlib.ExitStack() as ending:
        performers: list[Callable[..., Any]] = []
        for _ in range(count):
            worker = ending.enter_context(contextlib.closing(Worker("vedute.mining.stages.extract")))
            worker.start()
            performers.append(functools.partial(persevere, worker))
        performers += [operator.call] * (run.workers - len(performers))
        yield replace(run, executor=_Relay(run.executor, performers)) if count else run
