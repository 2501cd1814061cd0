"""Benchmark jobs: each module lists its own in `JOBS`, and `scripts/benchmark.py` runs them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Race:
    """Two ways to do one job on the same input."""

    ours: Callable[[], Any]
    peer: Callable[[], Any]
    check: Callable[[Any, Any], str]
    """Given both results, says how well ours agrees with the reference, or calls `require` and fails."""
    peer_scale: float = 1.0
    """Above 1 where a slow peer does only part of the job, and its time is multiplied up."""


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
