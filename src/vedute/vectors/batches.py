"""Working through vectors a batch at a time, so that input of any type or size is never converted whole."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from vedute.simd.threads import usable_cores

Floats = NDArray[np.float32]
Task = TypeVar("Task")
Result = TypeVar("Result")

BATCH = 2048


def floats(vectors: NDArray) -> Floats:
    """The one kind of array that kernels are compiled for. It is copied only if need be, so do not write to it."""
    return np.require(vectors, np.float32, ["C", "W", "A", "E"])


def batches(count: int, size: int = BATCH) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def shares(count: int, most: int = BATCH) -> list[slice]:
    """Batches that are small enough for every core to get one, unless there is too little to share."""
    return batches(count, min(max(most, 1), max(16, -(-count // usable_cores()))))


def on_all_cores(work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    if len(tasks) <= 1 or threading.current_thread().name.startswith(__name__):  # one of ours: the cores are busy
        return [work(task) for task in tasks]
    with ThreadPoolExecutor(usable_cores(), thread_name_prefix=__name__) as pool:
        return list(pool.map(work, tasks))


def sample(vectors: NDArray, most: int | np.integer, random: np.random.Generator) -> NDArray:
    """Up to `most` different rows, in the order that they lie on disk."""
    return vectors if len(vectors) <= most else vectors[np.sort(random.choice(len(vectors), int(most), replace=False))]


def members(labels: NDArray[np.integer], groups: int) -> list[NDArray[np.intp]]:
    """The rows that carry each label."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels, minlength=groups))[:-1])
