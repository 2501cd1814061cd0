"""Time vision_fs beside its peers on one core, check the answers, and print a Markdown table.

Each job runs in a process of its own. A side that is quick is warmed up and then timed several times,
and its best time counts. Memory is the peak added during a run (Linux only). docs/speed.md lists the
peers to install and the data that `--data` must hold.
"""

import argparse
import ctypes
import gc
import os
import pkgutil
import re
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import benchmarks
from benchmarks import Process, status_megabytes

sys.path.append(str(Path(__file__).parents[1]))  # Answers are checked against the references in tests/.

REPEAT_SECONDS = 2.0
LONG_RUN_SECONDS = 30.0  # A first run is repeated unless it is too long for compiling to explain it.
HEADER = (
    "| job | peer | ours, s | peer, s | ratio | target | ours, MB | peer, MB | check |\n" + "|---" * 9 + "|"
)


def all_jobs() -> list[benchmarks.Job]:
    modules = (
        import_module(f"benchmarks.{found.name}") for found in pkgutil.iter_modules(benchmarks.__path__)
    )
    return [job for module in modules for job in getattr(module, "JOBS", [])]


def run_once(side: Callable[[], Any]) -> tuple[float, float, Any]:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets this process's peak memory.
    before, start = status_megabytes("VmRSS"), time.perf_counter()
    result = side()
    seconds, added = time.perf_counter() - start, status_megabytes("VmHWM") - before
    return seconds, result.megabytes if isinstance(result, Process) else added, result


def measure(side: Callable[[], Any]) -> tuple[float, float, Any]:
    """Return the seconds, megabytes and result of the best run."""
    runs = [run_once(side)]
    if runs[0][0] < LONG_RUN_SECONDS:
        runs = [run_once(side)]
        while len(runs) < 5 and sum(run[0] for run in runs) < REPEAT_SECONDS:
            runs.append(run_once(side))
    return min(runs, key=lambda run: run[0])


def alternate(race: benchmarks.Race) -> Iterator[tuple[float, float, Any]]:
    """Yield each side's mean seconds, most megabytes and last result."""
    turns = [(run_once(race.ours), run_once(race.peer)) for _ in range(race.turns)]
    for runs in zip(*turns, strict=True):
        seconds, megabytes, results = zip(*runs, strict=True)
        yield sum(seconds) / race.turns, max(megabytes), results[-1]


def table_row(index: int, data: Path) -> str:
    job = all_jobs()[index]
    race = job.prepare(data)
    sides = alternate(race) if race.turns > 1 else map(measure, (race.ours, race.peer))
    (our_seconds, our_megabytes, ours), (peer_seconds, peer_megabytes, theirs) = sides
    peer_seconds *= race.peer_scale
    ratio = peer_seconds / our_seconds
    cells = [
        job.name,
        job.peer,
        f"{our_seconds:.3g}",
        "~" * (race.peer_scale != 1) + f"{peer_seconds:.3g}",
        f"{ratio:,.1f}×",
        f"{job.target:g}×" + " missed" * (ratio < job.target),
        f"{our_megabytes:.0f}",
        f"{peer_megabytes:.0f}",
        race.check(ours, theirs),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds flowers17/, scene15/ and tabular/")
    parser.add_argument("--only", default="", help="run the jobs whose name matches this regular expression")
    arguments = parser.parse_args()
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")
    print(HEADER)
    failures = 0
    for index, job in enumerate(all_jobs()):
        if re.search(arguments.only, job.name, re.IGNORECASE):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                try:
                    print(process.submit(table_row, index, arguments.data).result(), flush=True)
                except Exception as error:
                    failures += 1
                    print(f"| {job.name} | {job.peer} |{' |' * 6} FAILED: {error!r} |", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
