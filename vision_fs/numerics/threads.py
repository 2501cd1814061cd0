"""Work spread over threads.

There is one setting, the number of threads that NumPy's BLAS may use, so `OPENBLAS_NUM_THREADS`,
`threadpoolctl.threadpool_limits` and `--threads` govern our kernels too.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401 (loads NumPy's BLAS and SciPy's, for the controller to find)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    """Return how many threads a job may use now."""
    return min((library.num_threads for library in _blas().lib_controllers), default=os.cpu_count() or 1)


def serial_blas() -> AbstractContextManager[object]:
    """Keep BLAS on one thread. Its rounding depends on how many it has.

    Calls into SciPy's BLAS that alternate with NumPy's belong in here too. Each library has its own pool,
    whose idle threads spin, and two pools that take turns on the same cores are slower than one thread.
    """
    serial = all(library.num_threads == 1 for library in _blas().lib_controllers)
    return nullcontext() if serial else _blas().limit(limits=1)


def ordered_map(
    executor: Executor, function: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """Yield `function(item)` in order, with at most `ahead` results in flight, so memory stays flat."""
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def thread_map(function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 2) -> Iterator[Result]:
    """Yield `function(item)` in order, from a pool with `ahead` items a thread. BLAS is serial meanwhile."""
    threads = thread_count()
    if threads == 1:
        yield from map(function, items)
        return
    with serial_blas(), ThreadPoolExecutor(threads) as pool:
        yield from ordered_map(pool, function, items, ahead * threads)
