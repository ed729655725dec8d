"""How many threads kernels should run on."""

import functools
import math
import os
from pathlib import Path


def usable_cores() -> int:
    """The cores that this process may use: its affinity, less any container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, math.ceil(min(cores, _quota())))


@functools.cache  # reading it takes longer than a small search
def _quota() -> float:
    cgroup = Path("/sys/fs/cgroup")
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroups version 2, then 1
        try:
            allowed, period = (int(word) for file in files for word in (cgroup / file).read_text().split())
        except (OSError, ValueError):  # no such cgroup, or its quota is "max"
            continue
        if allowed > 0:
            return allowed / period
    return math.inf
