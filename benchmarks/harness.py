"""Timing, peak memory and result tables, for every benchmark."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

ROOT = Path(__file__).resolve().parent.parent
SHARED_DATA = ROOT.parent / "shared" / "data"
SSPC = [str(Path(sys.executable).with_name("sspc"))]

geometric_mean = statistics.geometric_mean


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The best wall time of `repeats` calls, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


class Measured(NamedTuple):
    seconds: float
    peak_mb: float  # resident memory of the command and all its descendants together
    stdout: str
    cpu_seconds: float  # of the same processes, up to when each was last seen


def resident_mb(process: psutil.Process) -> float:
    total = 0
    with suppress(psutil.Error):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                total += member.memory_info().rss
    return total / 2**20


def cpu_seconds(process: psutil.Process) -> dict[int, float]:
    """By process id, for it and its descendants."""
    used = {}
    with suppress(psutil.Error):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                used[member.pid] = sum(member.cpu_times()[:2])
    return used


def measure_command(command: Sequence[Any], env: dict[str, str] | None = None) -> Measured:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start, peak = time.perf_counter(), 0.0
        process = psutil.Popen([str(word) for word in command], stdout=out, stderr=err, env=env)
        status, used = None, {}
        while status is None:
            peak = max(peak, resident_mb(process))
            used |= cpu_seconds(process)
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                status = process.wait(0.2)
        seconds = time.perf_counter() - start
        out.seek(0)
        err.seek(0)
        if status:
            raise RuntimeError(f"{command} exited with {status}:\n{err.read()[-3000:]}")
        return Measured(seconds, peak, out.read(), sum(used.values()))


def print_row(*cells: Any) -> None:
    """One line of a Markdown table, as soon as it is known."""
    shown = (f"{c:,.{0 if abs(c) >= 100 else 3}f}" if isinstance(c, float) else c for c in cells)
    print("| " + " | ".join(map(str, shown)) + " |", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print("|" + "---|" * len(names))
