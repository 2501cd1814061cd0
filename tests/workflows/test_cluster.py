import socket
import subprocess
import sys
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

from tests.images.pictures import TINY, fill, put
from vision_fs.workflows import cluster

LOOPBACK = "127.0.0.1"
WORKER = """if True:
    import asyncio, sys
    from distributed import Worker
    async def main():
        worker = Worker(sys.argv[1], host="127.0.0.1", nthreads=1, dashboard_address="127.0.0.1:0")
        async with worker:
            await worker.finished()
    asyncio.run(main())
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return fill(Path("images"), 40)


@pytest.fixture
def scheduler():
    """A real scheduler on loopback, with no workers and no dashboard."""
    options = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    with LocalCluster(
        n_workers=0, host=LOOPBACK, dashboard_address=None, scheduler_kwargs=options
    ) as running:
        yield running


@pytest.fixture
def workers(scheduler, tmp_path_factory):
    """Two processes in a folder from which the images' relative paths lead nowhere."""
    command = [sys.executable, "-c", WORKER, scheduler.scheduler_address]
    processes = [subprocess.Popen(command, cwd=tmp_path_factory.mktemp("worker")) for _ in range(2)]
    try:
        with Client(scheduler, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=100)
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_the_file_is_that_of_a_local_run_also_when_workers_die(vfs, folder, scheduler, workers, monkeypatch):
    fill(folder, 200)
    put(folder / "a/050.jpg", b"unreadable")
    (folder / "a/060.jpg").symlink_to("absent")
    vfs("encode", folder, *TINY, "-o", "local.h5")
    remote = "encode", folder, *TINY, "--scheduler", scheduler.scheduler_address

    def kill_at_row_50(worker):
        def progress(stage, done, total):
            if (stage, done) == ("Encoding", 50):
                worker.kill()

        monkeypatch.setattr("vision_fs.cli.output._progress_lines", lambda: progress)

    kill_at_row_50(workers[0])
    assert vfs(*remote, "-o", "one-died.h5").code == 0
    assert workers[0].poll() is not None
    assert Path("one-died.h5").read_bytes() == Path("local.h5").read_bytes()

    kill_at_row_50(workers[1])
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.1)
    assert "no worker" in vfs(*remote, "-o", "both-died.h5").error
    assert vfs("encode", folder, "-o", "both-died.h5", "--json").json[0]["encoded"] <= 152
    assert Path("both-died.h5").read_bytes() == Path("local.h5").read_bytes()


def test_an_address_with_no_scheduler_is_an_error(vfs, folder, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind((LOOPBACK, 0))
        for address in ("", f"tcp://{LOOPBACK}:{unanswered.getsockname()[1]}"):
            assert "No Dask scheduler" in vfs("encode", folder, *TINY, "--scheduler", address).error
