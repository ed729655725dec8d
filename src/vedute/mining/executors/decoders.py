"""Decoding where a crash or a hang does no harm: in small processes that do nothing else."""

import contextlib
import functools
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from vedute.errors import UnreadablePhoto
from vedute.worker import Worker, WorkerLost, time_limit

if TYPE_CHECKING:
    from vedute.metadata.record import Metadata
    from vedute.photos.decoding import Picture
    from vedute.photos.planes import Skimmed

_Decoded = TypeVar("_Decoded")
_File: TypeAlias = "bytes | Skimmed"

TIME_LIMIT_S = 15.0  # for the first try at a small file
_FILE_BYTES_A_LIMIT = 15e6  # each adds as much time again
_MEMORY_BYTES_A_LIMIT = 180e6  # likewise; decoding 15 megapixels borrows this
_SECOND_TRY_FACTOR = 3  # the machine may just be busy

_START_S = 0.15  # what a process takes to start
MAX_IDLE_S = 5.0
_MODULES = ("vedute.photos.decoding", "vedute.metadata.embedded", __name__)

_is_in_place = ContextVar("is_in_place", default=False)


class FatalPhoto(UnreadablePhoto):
    """A file that crashed or hung its decoder twice in a row."""

    position = 0  # among the files given to `Decoders.apply`


class Decoders:
    """A pool that grows and shrinks with the demand. Threads may share it; another process gets a pool of its own."""

    def __init__(self, time_limit_s: float | None = None) -> None:
        self._limit_s = time_limit_s or TIME_LIMIT_S
        self._workers: list[Worker] = []
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        self._changing = threading.Lock()
        self._closed = threading.Event()
        self._waited_s = 0.0  # by all threads, since the pool last grew
        self._is_in_use = False

    def __reduce__(self) -> tuple[Any, ...]:
        return _of_this_process, (self._limit_s,)

    def decode(self, data: bytes, max_side: int) -> "Picture":
        """Raises `UnreadablePhoto`, which may be a `FatalPhoto`."""
        return self._guarded(_decode, data, max_side)

    def decode_with_metadata(self, data: bytes, max_side: int) -> "tuple[Picture, Metadata]":
        return self._guarded(_decode_with_metadata, data, max_side)

    def apply(self, function: Callable[..., _Decoded], *files: tuple[bytes, int]) -> _Decoded:
        """Call a function on the pictures of some files, each given with its `max_side`.

        It runs in the decoder, since copying a whole picture out takes longer than decoding it.
        """
        skimmed = [(_skimmed(data, max_side), max_side) for data, max_side in files]
        with contextlib.suppress(WorkerLost), self._worker() as worker:
            return worker(_apply, self._limit_s, function, skimmed)
        pictures = []
        for position, file in enumerate(files):  # one at a time, to find the file at fault
            try:
                pictures.append(self.decode(*file))
            except FatalPhoto as error:
                error.position = position
                raise
        return function(*pictures)

    def _guarded(self, function: Callable[[_File, int], Any], original: bytes, max_side: int) -> Any:
        data = _skimmed(original, max_side)
        if _is_in_place.get():
            return _watched(self._limit_s, function, data, max_side)
        with self._worker() as worker:
            with contextlib.suppress(WorkerLost):  # perhaps to a kill, or to the harm that an earlier file did
                return worker(_watched, self._limit_s, function, data, max_side)
            try:
                return worker(_watched, _SECOND_TRY_FACTOR * self._limit_s, function, data, max_side)
            except WorkerLost as loss:
                if loss.was_killed:
                    raise UnreadablePhoto("its decoder was killed, perhaps for want of memory") from None
                fault = "hangs the decoder" if loss.timed_out else f"crashes the decoder (exit status {loss.status})"
                raise FatalPhoto(f"it {fault}") from None

    @contextlib.contextmanager
    def _worker(self) -> Iterator[Worker]:
        """One decoder can serve several threads, so another starts only once waiting has cost as much as that."""
        began = time.monotonic()
        try:
            worker = self._idle.get(bool(self._workers), max(0, _START_S - self._waited_s))
            self._waited_s += time.monotonic() - began
        except queue.Empty:
            worker = self._grow()
        try:
            yield worker
        finally:
            self._is_in_use = True
            self._idle.put(worker)

    def start(self) -> None:
        """Have a decoder get ready meanwhile."""
        worker = self._grow()
        worker.start()
        self._idle.put(worker)

    def _grow(self) -> Worker:
        with self._changing:
            if self._closed.is_set():
                raise CancelledError
            if not self._workers:
                threading.Thread(target=self._shrink, daemon=True).start()
            self._workers.append(worker := Worker(*_MODULES))
            self._waited_s, self._is_in_use = 0.0, True
        return worker

    def _shrink(self) -> None:
        """Later stages can use the memory, and a cluster's workers are not told when a run has ended."""
        while not self._closed.wait(MAX_IDLE_S):
            with self._changing, contextlib.suppress(queue.Empty):
                while not self._is_in_use:
                    self._workers.remove(worker := self._idle.get_nowait())
                    worker.close()
                    if not self._workers:
                        return
                self._is_in_use = False

    def close(self) -> None:
        with self._changing:
            self._closed.set()
            for worker in self._workers:
                worker.close()


@functools.cache
def _of_this_process(time_limit_s: float) -> Decoders:
    return Decoders(time_limit_s)


def decoding_in_place(function: Callable[..., Any], *arguments: Any) -> Any:
    """Spare a task the copying of its pictures, in a process whose loss costs no more than a second try."""
    token = _is_in_place.set(True)
    try:
        return function(*arguments)
    finally:
        _is_in_place.reset(token)


def _watched(limit_s: float, function: Callable[[_File, int], Any], data: _File, max_side: int) -> Any:
    size = len(data) if isinstance(data, bytes) else 0
    with time_limit(lambda memory: limit_s * (1 + size / _FILE_BYTES_A_LIMIT + memory / _MEMORY_BYTES_A_LIMIT)):
        return function(data, max_side)


def _apply(limit_s: float, function: Callable[..., _Decoded], files: Iterable[tuple[_File, int]]) -> _Decoded:
    return function(*(_watched(limit_s, _decode, *file) for file in files))


# Every update imports this module, and one that finds nothing new should not wait for the codecs.


def _skimmed(data: bytes, max_side: int) -> _File:
    """Done here, where Numba is loaded already. It also leaves less to send."""
    from vedute.photos.decoding import skim_jpeg

    return skim_jpeg(data, max_side) or data


def _decode(data: _File, max_side: int) -> "Picture":
    from vedute.photos.decoding import decode

    return decode(data, max_side=max_side)


def _decode_with_metadata(data: _File, max_side: int) -> "tuple[Picture, Metadata]":
    from vedute.metadata.embedded import read_embedded

    return _decode(data, max_side), read_embedded(data if isinstance(data, bytes) else data.header)
