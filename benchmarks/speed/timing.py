"""Measurement of calls and processes. They take turns, so that background load favours none."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

# A child inherits its parent's peak memory, so a small intermediate process measures it.
_MEASURE_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)
"""

Command = Sequence[object]


@dataclass(frozen=True, order=True)
class ProcessCost:
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float


def measure_best_seconds(*calls: Callable[[], object], rounds: int = 3) -> list[float]:
    """Return the lowest CPU time of each of `calls` over `rounds`."""

    def measure_call(call: Callable[[], object]) -> float:
        start = time.process_time()
        call()
        return time.process_time() - start

    return list(
        map(min, zip(*([measure_call(call) for call in calls] for _ in range(rounds)), strict=True))
    )


def measure_best_costs(*commands: Command, rounds: int = 3) -> list[ProcessCost]:
    """Return the cost of each command's run with the lowest CPU time. Exit if one fails."""

    def measure_command(command: Command) -> ProcessCost:
        arguments = [sys.executable, "-c", _MEASURE_SCRIPT, *map(str, command)]
        result = subprocess.run(arguments, capture_output=True, text=True, check=False)
        if result.returncode:
            sys.exit(result.stderr)
        return ProcessCost(*map(float, result.stdout.split()))

    return list(
        map(min, zip(*(list(map(measure_command, commands)) for _ in range(rounds)), strict=True))
    )
