"""Time calls and child processes, in CPU seconds and by the clock."""

import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

FLEETDX = (sys.executable, "-m", "fleetdx")


class Took(NamedTuple):
    cpu: float
    clock: float
    megabytes: float = 0.0  # a child's largest resident size


def once(work: Callable[[], object]) -> Took:
    cpu, clock = time.process_time(), time.perf_counter()
    work()
    return Took(time.process_time() - cpu, time.perf_counter() - clock)


def per_case(work: Callable[[], object], cases: int, seconds: float = 0.5) -> Took:
    """The least time for a case, over at least two runs and this many CPU seconds."""
    runs: list[Took] = []
    while len(runs) < 2 or sum(run.cpu for run in runs) < seconds:
        runs.append(once(work))
    return Took(min(run.cpu for run in runs) / cases, min(run.clock for run in runs) / cases)


def command(*words: object, runs: int = 1, **options) -> Took:
    """The least of `runs` of a command, whose output is thrown away.

    A child's largest size counts that of its parent, so a small process stands between.
    """
    line = [sys.executable, "-S", "-c", _WATCHER, *map(str, words)]
    reports = (
        subprocess.run(line, stdout=subprocess.PIPE, check=True, **options).stdout for _ in range(runs)
    )
    return min(Took(*map(float, report.split())) for report in reports)


_WATCHER = """
import resource, subprocess, sys, time
clock = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, time.perf_counter() - clock, used.ru_maxrss / 1024)
"""
