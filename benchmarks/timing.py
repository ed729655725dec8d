"""Timing whole processes and single calls."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

VEDUTE = [sys.executable, "-m", "vedute"]


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # peak resident memory, mapped shards included; never less than this process had at the start

    def __str__(self):
        return f"{self.wall:7.2f} s wall {self.cpu:7.2f} s CPU {self.megabytes:6.0f} MB"


def cost_of(*command, env=None):
    started = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=os.environ | (env or {})
    )
    messages = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(messages.decode())
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, megabytes)


def least_ms(call, repeats=20):
    """The fastest of several calls, which is the one least disturbed by other work."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return 1000 * min(times)


def warm_up(folder):
    """Compile the kernels that mining uses, on a crowd large enough to be predicted."""
    from vedute.simulation.crowd import simulate_crowd

    simulate_crowd(folder / "warm", photos=80, sources=[], side=320)
    return cost_of(*VEDUTE, "mine", folder / "warm/photos", "-o", folder / "warm/collection")
