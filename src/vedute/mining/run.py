"""One update of a collection: what its stages share, and how their tasks get done."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from vedute.ids import ContentId
from vedute.mining.executors.decoders import Decoders
from vedute.progress import Progress
from vedute.settings import Settings
from vedute.simd.threads import usable_cores
from vedute.store.folder import Store

_Batched = TypeVar("_Batched")
_Returned = TypeVar("_Returned")


class Task(NamedTuple):
    """Arguments for a function that reads shards, writes at most new ones, and can safely run twice."""

    steps: int  # its share of the stage's progress
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Run:
    store: Store
    settings: Settings
    executor: Executor
    workers: int
    progress: Progress
    addresses: Mapping[str, str] = field(default_factory=dict)  # of web photos, with secrets that are never stored
    decoders: Decoders = field(default_factory=Decoders)
    # The shard and slot with each newly indexed photo's visual words, which prediction needs again.
    assigned: dict[ContentId, tuple[str, int]] = field(default_factory=dict)

    def batches(self, items: Sequence[_Batched], most: int, least: int | None = None) -> Iterator[Sequence[_Batched]]:
        """Batches of at most `most` items. The last ones shrink, so that the workers finish together."""
        least = max(1, min(least or most // 8, len(items) // (2 * self.workers)))
        start = 0
        while start < len(items):
            size = min(most, max(least, (len(items) - start) // (2 * self.workers)))
            yield items[start : start + size]
            start += size

    def perform(
        self, title: str, total: int, function: Callable[..., _Returned], tasks: Iterable[Task]
    ) -> Iterator[_Returned]:
        """Yield the tasks' results as they finish, in any order. Only a few are under way at a time."""
        if not total:
            return
        remaining = iter(tasks)
        running: dict[Future[_Returned], int] = {}
        with self.progress.stage(title, total) as advance:
            try:
                while True:
                    for task in itertools.islice(remaining, 2 * self.workers + 1 - len(running)):
                        running[self.executor.submit(function, *task.arguments)] = task.steps
                    if not running:
                        return
                    # Windows delivers Ctrl-C only between waits.
                    for future in wait(running, 0.5, FIRST_COMPLETED).done:
                        yield future.result()
                        advance(running.pop(future))
            finally:
                for future in running:
                    future.cancel()


@contextlib.contextmanager
def threads(workers: int | None) -> Iterator[tuple[Executor, int]]:
    """An executor with a thread for each core, and their number. Kernels release the GIL."""
    from threadpoolctl import threadpool_limits

    count = workers or usable_cores()
    executor = ThreadPoolExecutor(count, "vedute")
    is_interrupted = False
    try:
        with threadpool_limits(1):
            yield executor, count
    except KeyboardInterrupt:
        is_interrupted = True
        raise
    finally:
        executor.shutdown(wait=not is_interrupted, cancel_futures=True)


@contextlib.contextmanager
def announcing_compilation(progress: Progress) -> Iterator[None]:
    """Explain the pause of a first run, once."""
    from vedute.simd.compiler import when_compiling

    once = threading.Lock()

    def tell() -> None:
        if once.acquire(blocking=False):
            progress.note("Compiling kernels for this CPU. This may take a minute, and happens only once.")

    with when_compiling(tell):
        yield
