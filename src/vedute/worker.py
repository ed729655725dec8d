"""A process that performs tasks, and the pipe to it.

The standard pool would import the user's script again, fails whole when one worker dies, and leaves its workers behind
when the parent is killed. This one ends the moment that its pipe closes.
"""

import contextlib
import ctypes
import faulthandler
import gc
import importlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from types import SimpleNamespace
from typing import IO, Any

from vedute.photos.memory_budget import DECODING
from vedute.progress import Advance

_STARTED = b"started\n"
_TIMED_OUT = b"T"  # how faulthandler's report begins, and no pickle does
_ONE_THREAD = dict.fromkeys(["OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "OPENCV_FOR_THREADS_NUM"], "1")
# glibc would hand each picture's memory back, and fault it in again for the next. These are the most that it adapts to.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**26)}
_KILLED = (-9, -15)  # by a person, or by a system that is short of memory
_PR_SET_PDEATHSIG = 1


class WorkerLost(Exception):
    """The process ended before it had answered."""

    def __init__(self, status: int, *, timed_out: bool = False) -> None:
        super().__init__(status)
        self.status, self.timed_out = status, timed_out
        self.was_killed = status in _KILLED and not timed_out


class Worker:
    """Calls functions in another process, for one thread at a time. A call that finds no process starts one."""

    def __init__(self, *modules: str) -> None:
        """The process imports `modules` before it takes a task, so no task is blamed for their failure."""
        self._modules = modules
        self._process: Any = None
        self._is_ready = self._is_closed = self._cannot_start = False
        self._changing = threading.Lock()

    def start(self) -> Any:
        """Have the process get ready meanwhile. Returns it, or None if it is refused."""
        with self._changing, contextlib.suppress(OSError):
            if self._is_closed:
                raise CancelledError
            if self._process is None and not self._cannot_start:
                self._is_ready = False
                path = os.pathsep.join(map(str, filter(None, sys.path)))
                self._process = subprocess.Popen(
                    # -P keeps the current folder, which may be anybody's, off the import path.
                    [sys.executable or "", "-P", "-c", f"import {__name__} as worker; worker.serve()", *self._modules],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=_KEEP_MEMORY | os.environ | _ONE_THREAD | {"PYTHONPATH": path},
                    # Ctrl-C is for the coordinator alone.
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
        return self._process

    def __call__(self, function: Callable[..., Any], *arguments: Any, advance: Advance = lambda steps: None) -> Any:
        """Raises what the function raises, `WorkerLost`, or `CancelledError` once the worker is closed.

        `advance` hears of the steps that the function gives to `report`.
        """
        process = self.start()
        if process is None or not self._has_started(process):  # as where Python is embedded in another program
            return function(*arguments)
        with contextlib.ExitStack() as loan:
            kind, value = self._ask(process, (function, arguments))
            while kind in ("memory", "steps"):
                if kind == "steps":
                    advance(value)
                else:
                    loan.close()
                    if value:
                        loan.enter_context(DECODING.borrow(value))
                kind, value = self._ask(process, None)
        if kind == "error":
            raise value
        return value

    def _has_started(self, process: Any) -> bool:
        with contextlib.suppress(ValueError):  # another thread has closed the pipe
            self._is_ready = self._is_ready or any(line.endswith(_STARTED) for line in process.stdout)
        if not self._is_ready:
            if (loss := self._loss(process)).was_killed:
                raise loss
            self._cannot_start = True
        return self._is_ready

    def _ask(self, process: Any, message: Any) -> tuple[str, Any]:
        parts, timed_out = _pickled(message), False
        with contextlib.suppress(EOFError, OSError, ValueError, pickle.UnpicklingError):
            _write(process.stdin, parts)
            if not (timed_out := process.stdout.peek(1).startswith(_TIMED_OUT)):
                return pickle.load(process.stdout)
        raise self._loss(process, timed_out=timed_out)

    def _loss(self, process: Any, *, timed_out: bool = False) -> WorkerLost:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(1)  # for a status of its own
        self.stop()
        if self._is_closed:
            raise CancelledError
        return WorkerLost(process.wait(), timed_out=timed_out)

    def stop(self) -> None:
        """End the process, until the next call."""
        with self._changing:
            process, self._process = self._process, None
            if process is not None:
                process.kill()
                process.wait()
                process.stdout.close()
                with contextlib.suppress(OSError):
                    process.stdin.close()

    def close(self) -> None:
        """End it for good, even while another thread is calling."""
        self._is_closed = True
        self.stop()


def _pickled(message: Any) -> list[bytes]:
    """In parts, since joining them would copy a whole file or picture."""
    parts: list[bytes] = []
    pickle.dump(message, SimpleNamespace(write=parts.append))
    return parts


def _write(pipe: IO[bytes], parts: list[bytes]) -> None:
    pipe.writelines(parts)
    pipe.flush()


# The other end of the pipe.

TimeLimit = Callable[[int], float]  # seconds, given the bytes of memory borrowed so far


class _Server:
    def __init__(self) -> None:
        # On Windows, loading OpenBLAS waits for ever on a thread that is reading standard input (NumPy issue 24290).
        self._incoming, self._replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)  # what a codec prints must not be taken for a reply
        self._requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._limit: TimeLimit | None = None
        self._borrowed = 0

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        _write(self._replies, [_STARTED])
        while True:
            self._perform(*self._requests.get())

    def _listen(self) -> None:
        try:
            while True:
                self._requests.put(pickle.load(self._incoming))
        finally:
            os._exit(0)

    def _perform(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        try:
            reply = _pickled(("result", function(*arguments)))
        except Exception as error:
            error.add_note(f"In a worker:\n{traceback.format_exc()}")
            reply = _pickled(("error", error))
        _write(self._replies, reply)

    @contextlib.contextmanager
    def borrow(self, wanted_bytes: int) -> Iterator[None]:
        self._borrowed += wanted_bytes
        self._hold(wanted_bytes)
        try:
            yield
        finally:
            self._hold(0)

    def _hold(self, wanted_bytes: int) -> None:
        faulthandler.cancel_dump_traceback_later()  # a wait for memory is no hang
        self.tell("memory", wanted_bytes)
        self._watch()

    def tell(self, kind: str, value: int) -> None:
        _write(self._replies, _pickled((kind, value)))
        self._requests.get()

    @contextlib.contextmanager
    def watching(self, limit: TimeLimit) -> Iterator[None]:
        self._limit, self._borrowed = limit, 0
        self._watch()
        try:
            yield
        finally:
            self._limit = None
            faulthandler.cancel_dump_traceback_later()

    def _watch(self) -> None:
        if self._limit:  # this watchdog needs neither the GIL, which a hung codec may hold, nor a living parent
            faulthandler.dump_traceback_later(self._limit(self._borrowed), file=self._replies, exit=True)


_server: _Server | None = None


def time_limit(limit: TimeLimit) -> contextlib.AbstractContextManager[None]:
    """In a worker, end the process if the block takes longer. The clock starts again after each wait for memory."""
    return _server.watching(limit) if _server else contextlib.nullcontext()


def report(steps: int) -> None:
    """In a worker, tell the caller that so many more steps are done."""
    if _server:
        _server.tell("steps", steps)


def serve() -> None:
    global _server
    if sys.platform == "linux":  # the listener cannot see the pipe close while a hung codec holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    gc.set_threshold(10_000)  # imports make many objects and no garbage
    _server = _Server()
    DECODING.lender = _server.borrow
    warnings.filterwarnings("ignore", module="PIL")
    for module in sys.argv[1:]:
        importlib.import_module(module)
    with contextlib.suppress(BrokenPipeError):
        _server.serve()
    os._exit(0)
