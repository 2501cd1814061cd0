"""`thread_map` for a Dask cluster. Dask itself repeats the work of a worker that dies."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from itertools import chain
from typing import Any, TypeVar

from vision_fs.errors import VfsError
from vision_fs.numerics.threads import ordered_map

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

# Small items share a task, which costs the scheduler a millisecond; large ones would fill its memory.
BATCH_ITEMS, BATCH_BYTES = 8, 1_000_000
BATCHES_AHEAD = 3  # For each thread of the cluster.
CONNECT_SECONDS = 10
PATIENCE_SECONDS = 60.0  # How long the cluster may be without a worker.
_GO_ON = "then run the same command again"


def cluster_map(
    function: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item], address: str
) -> Iterator[Result]:
    """Yield `function(shared, item)` in order. `shared` travels to each worker once."""
    with _connected(address) as client:
        from distributed import KilledWorker

        try:
            cluster = _Cluster(client)
            # As the result of a task, unlike scattered data, it outlives the workers that hold it.
            constant = client.submit(tuple, [function, shared], pure=False)
            tasks = ((constant, batch) for batch in _batches(items))
            ahead = BATCHES_AHEAD * cluster.wait_for_threads()
            yield from chain.from_iterable(ordered_map(cluster, _run_batch, tasks, ahead))
        except KilledWorker as error:
            raise VfsError(
                f"Workers keep dying on the same images. Give them more memory, {_GO_ON}."
            ) from error
        except (CancelledError, OSError) as error:
            raise VfsError(f"Lost the Dask scheduler at {address}. Start it, {_GO_ON}.") from error
        except (ImportError, RuntimeError) as error:
            raise VfsError(
                f"The cluster cannot run the job ({str(error).splitlines()[0]}). "
                f"Install this version of vision_fs[cluster] on the scheduler and every worker, {_GO_ON}."
            ) from error


def require_scheduler(address: str) -> None:
    """Refuse a wrong address, before any long work."""
    with _connected(address):
        pass


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        import dask
        from distributed import Client
    except ImportError as error:
        raise VfsError("--scheduler needs Dask. Install vision_fs with its `cluster` extra.") from error
    absent = VfsError(f"No Dask scheduler answers at {address!r}. Give one as tcp://HOST:PORT.")
    if not address:  # Dask would start a cluster of its own.
        raise absent
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise absent from error
    # Dask would log a traceback beside our one line, and warn each time that a task carries a whole file.
    dask_log = logging.getLogger("distributed.client")
    was_disabled, dask_log.disabled = dask_log.disabled, True
    try:
        with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            yield client
    finally:
        dask_log.disabled = was_disabled


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    for item in items:
        batch.append(item)
        if len(batch) == BATCH_ITEMS or sum(map(sys.getsizeof, batch)) >= BATCH_BYTES:
            yield batch
            batch = []
    if batch:
        yield batch


def _run_batch(task: tuple[tuple[Callable, Any], list]) -> list:
    (function, shared), batch = task
    return [function(shared, item) for item in batch]


class _Cluster(Executor):
    """An executor whose futures give up when no worker is left, where Dask's would wait for ever."""

    def __init__(self, client: Any) -> None:
        self.client = client

    def submit(self, function: Callable, /, *arguments: Any) -> Any:  # type: ignore[override]
        return _Task(self, self.client.submit(function, *arguments, pure=False))

    def wait_for_threads(self) -> int:
        """Return the number of the workers' threads, once there are any."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (threads := sum(self.client.nthreads().values())):
            if time.monotonic() > deadline:
                raise VfsError(
                    f"The cluster has had no worker for {PATIENCE_SECONDS:g} s. Start some, {_GO_ON}."
                )
            time.sleep(0.2)
        return threads


class _Task:
    def __init__(self, cluster: _Cluster, future: Any) -> None:
        self.cluster, self.future = cluster, future

    def result(self) -> Any:
        while True:
            try:
                return self.future.result(timeout=1)
            except TimeoutError:
                self.cluster.wait_for_threads()

    def cancel(self) -> None:
        self.future.release()
