import json
import resource
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.images.pictures import TINY, fill, picture, put
from vision_fs.storage import journal
from vision_fs.storage.workspace import open_workspace
from vision_fs.workflows import images

OUTPUT, WORKSPACE = Path("features.h5"), Path("features.h5.partial")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return fill(Path("images"), 40)


@pytest.fixture
def interrupt(vfs, monkeypatch):
    """Run `vfs encode images`, with Ctrl-C pressed after some rows."""

    def call(rows, *options):
        def progress(stage, done, total):
            if stage == "Encoding" and done == rows:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr("vision_fs.cli.output._progress_lines", lambda: progress)
            assert vfs("encode", "images", *options).code == 130

    return call


def assert_equals_an_unbroken_run(vfs, *options):
    assert vfs("encode", "images", *(options or TINY), "-o", "unbroken.h5").code == 0
    assert OUTPUT.read_bytes() == Path("unbroken.h5").read_bytes()
    assert not WORKSPACE.exists()


def under_kills(mode):
    command = [sys.executable, Path(__file__).with_name("killing.py"), mode, "encode", "images", *TINY]
    done = subprocess.run([*map(str, command), "--threads", "1"], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_twenty_kills_at_random_moments(folder):
    fill(folder, 200)
    put(folder / "a/050.jpg", b"unreadable")
    result = under_kills("moments")
    assert result["kills"] == 20
    assert result["encodings"] < 201 + 20 * 5


def test_a_kill_before_any_operation_on_the_files():
    assert under_kills("steps")["kills"] > 20


@pytest.mark.parametrize("force", [(), ("--force",)])
def test_ctrl_c_keeps_the_rows_and_the_encoder(vfs, interrupt, monkeypatch, force):
    interrupt(25, *TINY, *force)
    assert not OUTPUT.exists()
    with monkeypatch.context() as patch:
        patch.delattr(images, "learn_encoder")
        assert vfs("encode", "images", *TINY, *force, "--json").json[0]["encoded"] == 15
    assert_equals_an_unbroken_run(vfs)


def test_rows_are_kept_when_the_folder_changes_between_attempts(vfs, interrupt, folder):
    vfs("encode", "images", *TINY, "-o", "encoder.h5")
    interrupt(25, "--encoder", "encoder.h5")
    put(folder / "a/0.png", picture(100))
    interrupt(10)
    (folder / "a/002.png").unlink()
    assert vfs("encode", "images", "--json").json[0]["encoded"] == 15
    assert_equals_an_unbroken_run(vfs, "--encoder", "encoder.h5")


def test_unfinished_rows_are_not_dropped_without_force(vfs, interrupt):
    interrupt(25, *TINY)
    assert "all 25 rows" in vfs("encode", "images", *TINY, "--gaussians", 5).error
    assert vfs("encode", "images", *TINY, "--gaussians", 5, "--force", "--json").json[0]["encoded"] == 40


def test_an_interrupted_overwrite_spares_the_old_file_and_still_needs_force(vfs, interrupt):
    vfs("encode", "images", *TINY)
    before = OUTPUT.read_bytes()
    interrupt(25, *TINY, "--gaussians", 5, "--force")
    assert "all 40 rows" in vfs("encode", "images").error
    assert OUTPUT.read_bytes() == before


@pytest.mark.parametrize("pattern", ["*.journal", "*.rows"])
def test_a_torn_end_is_done_again(vfs, interrupt, monkeypatch, pattern):
    monkeypatch.setattr(journal, "SAVE_SECONDS", 100)
    interrupt(10, *TINY)
    interrupt(25)
    [path] = WORKSPACE.glob(pattern)
    path.write_bytes(path.read_bytes()[:-1])
    assert vfs("encode", "images", "--json").json[0]["encoded"] == 30
    assert_equals_an_unbroken_run(vfs)


@contextmanager
def files_limited_to(n_bytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("rows_that_fit", "left"), [(30.5, 10), (41, 0)], ids=["in the rows", "in finishing"]
)
def test_a_full_disk(vfs, rows_that_fit, left):
    options = *TINY, "--pyramid", "4x4"
    [summary] = vfs("encode", "images", *options, "-o", "unbroken.h5", "--json").json
    with files_limited_to(int(rows_that_fit * 4 * summary["dimensions"])):
        outcome = vfs("encode", "images", *options)
    assert "Make room" in outcome.error
    assert not OUTPUT.exists()
    assert vfs("encode", "images", *options, "--json").json[0]["encoded"] == left
    assert_equals_an_unbroken_run(vfs, *options)


def test_too_little_space_is_refused_before_any_work(vfs, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    monkeypatch.delattr(images, "learn_encoder")
    assert "1 kB is free" in vfs("encode", "images").error
    assert not WORKSPACE.exists()


def test_a_second_run_on_the_same_output_is_turned_away(vfs):
    with open_workspace(OUTPUT):
        for _ in range(2):
            assert "Another run" in vfs("encode", "images", *TINY, "--force").error
    assert vfs("encode", "images", *TINY).code == 0


def test_other_peoples_files_in_the_workspace_are_left(vfs):
    notes = put(WORKSPACE / "notes.txt", b"mine")
    assert vfs("encode", "images", *TINY).code == 0
    assert list(WORKSPACE.iterdir()) == [notes]
