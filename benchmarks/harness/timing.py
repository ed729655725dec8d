"""Timing whole processes and single calls."""

import contextlib
import itertools
import json
import os
import statistics
import subprocess
import sys
import threading
import time
from typing import NamedTuple

import psutil

VEDUTE = [sys.executable, "-m", "vedute"]
SLOW_CALL = 4  # seconds


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # peak resident memory, mapped shards included, with what its workers hold alone

    def __str__(self):
        return f"{self.wall:7.2f} s wall {self.cpu:7.2f} s CPU {self.megabytes:6.0f} MB"


class Failed(Exception):
    """What was to be timed did not work. The last line of the message says why."""


def run_timed(*command, env=None):
    """A process's cost, and what it printed.

    A child's peak memory starts from its parent's size, so this file, run as a small process, stands between them.
    """
    done = subprocess.run(
        [sys.executable, __file__, *map(str, command)], capture_output=True, env=os.environ | (env or {})
    )
    if done.returncode:
        raise Failed(done.stderr.decode(errors="replace").strip() or f"exit status {done.returncode}")
    printed, _, cost = done.stdout.decode(errors="replace").rpartition("\n")
    return Cost(*json.loads(cost)), printed


def cost_of(*command, env=None):
    return run_timed(*command, env=env)[0]


def least_ms(call, repeats=20):
    """The fastest of several calls, which is the one least disturbed by other work."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return 1000 * min(times)


class Calls(NamedTuple):
    count: int
    first: float  # milliseconds by the clock, like the next two
    median: float  # of the later calls, if there were any
    slowest: float
    cpu: float  # their mean, since another process's CPU time comes in steps of 10 ms


def cpu_with_ended_workers():
    return time.process_time() + sum(os.times()[2:4])


def time_calls(calls, seconds, cpu=cpu_with_ended_workers):
    """Make the first call and, unless that was slow, further ones for so many seconds."""
    walls, cpus = [], [cpu()]
    for call in calls:
        started = time.perf_counter()
        call()
        walls.append(time.perf_counter() - started)
        cpus.append(cpu())
        if walls[0] > SLOW_CALL or sum(walls[1:]) > seconds:
            break
    later = walls[1:] or walls
    times = walls[0], statistics.median(later), max(later), (cpus[-1] - cpus[-1 - len(later)]) / len(later)
    return Calls(len(walls), *(1000 * time for time in times))


def peak_megabytes(usage):
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def warm_up(folder, env=None):
    """Compile the kernels that mining uses, on a crowd large enough to be predicted and screened."""
    from vedute.simulation.crowd import simulate_crowd

    simulate_crowd(folder / "warm", photos=120, sources=[], side=400)
    return cost_of(*VEDUTE, "mine", folder / "warm/photos", "-o", folder / "warm/collection", env=env)


def start_up_cost(folder):
    """Mining two of `warm_up`'s photos pays for starting Python, importing, and loading kernels and templates."""
    import vedute

    two = [photo.path for photo in vedute.open(folder / "warm/collection").photos(scene=1)[:2]]
    return min(cost_of(*VEDUTE, "mine", *two, "-o", folder / f"two-{turn}") for turn in range(3))


def kilobytes_on_disk(folder):
    return sum(path.stat().st_size for path in folder.rglob("*")) / 1000


def private_bytes(process):
    """Resident memory that is not a mapped file. Only Linux tells the two apart."""
    memory = process.memory_info()
    return memory.rss - getattr(memory, "shared", 0)


def watch_memory(process, own_bytes):
    """A list that gains, twenty times a second, the megabytes of a process and of its workers."""
    seen = [0]

    def watch():
        for turn in itertools.count():
            with contextlib.suppress(psutil.Error):
                if turn % 10 == 0:
                    workers = process.children()
                seen.append((own_bytes(process) + sum(map(private_bytes, workers))) / 2**20)
            time.sleep(0.05)

    threading.Thread(target=watch, daemon=True).start()
    return seen


if __name__ == "__main__":
    started = time.perf_counter()
    child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ)
    megabytes = watch_memory(psutil.Process(child), lambda process: process.memory_info().rss)
    _, status, usage = os.wait4(child, 0)
    cost = time.perf_counter() - started, usage.ru_utime + usage.ru_stime, max(peak_megabytes(usage), *megabytes)
    print(f"\n{list(cost)}", end="")
    sys.exit(os.waitstatus_to_exitcode(status))
