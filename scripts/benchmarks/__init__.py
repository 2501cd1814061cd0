"""Benchmark jobs: each module lists its own in `JOBS`, and `scripts/benchmark.py` runs them."""

import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Race:
    """Two ways to do one job on the same input."""

    ours: Callable[[], Any]
    peer: Callable[[], Any]
    check: Callable[[Any, Any], str]
    """Given both results, says how well ours agrees with the reference, or calls `require` and fails."""
    peer_scale: float = 1.0
    """Above 1 where a slow peer does only part of the job, and its time is multiplied up."""
    turns: int = 1
    """Above 1 for long runs, which alternate and are averaged, as a shared machine's speed drifts."""


@dataclass(frozen=True)
class Job:
    """A row of the benchmark table. `prepare` gets the data folder, and imports the peer itself."""

    name: str
    peer: str
    target: float
    prepare: Callable[[Path], Race]


def require(holds: bool, finding: str) -> str:
    """Return `finding` if the check holds, and fail the job with it otherwise."""
    if not holds:
        raise AssertionError(finding)
    return finding


class Process(NamedTuple):
    """The result of a side that ran in a process of its own, whose whole memory counts."""

    megabytes: float


def run_process(*command: str | Path) -> Process:
    """Run a command to its end, watching its peak memory."""
    peak = 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, status_megabytes("VmHWM", process.pid))
            time.sleep(0.05)
    require(process.returncode == 0, f"exit code {process.returncode}")
    return Process(peak)


def status_megabytes(field: str, process: int | str = "self") -> float:
    """Return one of Linux's memory figures for a process, or 0 for one that has just ended."""
    found = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) / 1000 if found else 0.0
