"""How much memory a job may take, and the refusal when it needs more."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from vision_fs.errors import VfsError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def _machine_limits() -> tuple[int, ...]:
    limits = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return tuple(limits)


def memory_limit() -> int:
    """Return the bytes that this process can have: the least of the machine's, a container's and ulimit's."""
    limits = list(_machine_limits())
    if psutil.LINUX:
        limits += [psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)


def sample_bytes() -> int:
    """Return the size of the largest sample of rows that is read from disk to fit a method."""
    return min(2 << 30, memory_limit() // 6)


def require_memory(n_bytes: float, job: str, advice: str) -> None:
    """Refuse a job whose arrays would leave under a quarter of the memory for everything else."""
    allowed = memory_limit() * 3 // 4
    if n_bytes > allowed:
        raise VfsError(
            f"{job} needs {format_bytes(n_bytes)}; the limit is {format_bytes(allowed)}. {advice}."
        )


def format_bytes(n_bytes: float) -> str:
    """Return a size such as `512 B` or `1.5 GB`."""
    for unit in ("B", "kB", "MB", "GB"):
        if n_bytes < 999.5:
            return f"{n_bytes:.3g} {unit}"
        n_bytes /= 1000
    return f"{n_bytes:,.1f} TB"
