"""Timing whole processes and single calls."""

import json
import os
import subprocess
import sys
import time
from typing import NamedTuple

VEDUTE = [sys.executable, "-m", "vedute"]


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # peak resident memory, mapped shards included

    def __str__(self):
        return f"{self.wall:7.2f} s wall {self.cpu:7.2f} s CPU {self.megabytes:6.0f} MB"


class Failed(Exception):
    """What was to be timed did not work. The last line of the message says why."""


def run_timed(*command, env=None):
    """A process's cost, and what it printed.

    A child's peak memory starts from its parent's size, so this file, run as a small process, stands between them.
    """
    done = subprocess.run(
        [sys.executable, "-S", __file__, *map(str, command)], capture_output=True, env=os.environ | (env or {})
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


def warm_up(folder):
    """Compile the kernels that mining uses, on a crowd large enough to be predicted."""
    from vedute.simulation.crowd import simulate_crowd

    simulate_crowd(folder / "warm", photos=80, sources=[], side=320)
    return cost_of(*VEDUTE, "mine", folder / "warm/photos", "-o", folder / "warm/collection")


if __name__ == "__main__":
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"\n{[time.perf_counter() - started, usage.ru_utime + usage.ru_stime, megabytes]}", end="")
    sys.exit(os.waitstatus_to_exitcode(status))
