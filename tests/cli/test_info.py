import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.images.pictures import TINY, fill, put


@pytest.fixture
def vectors(vfs, tmp_path):
    assert vfs("encode", fill(tmp_path / "images"), *TINY, "-o", tmp_path / "x.h5").code == 0
    return tmp_path / "x.h5"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (("select", "-m", "fisher", "-k", 5), {"kind": "vectors", "dimensions": 5, "selected_from": 80}),
        (("compress", "-m", "mi+sign", "--bytes", 4), {"kind": "codes", "code_bytes": 4, "rows": 32}),
        (("train",), {"kind": "model", "classes": ["a", "b"], "training_rows": 32}),
    ],
)
def test_each_kind_of_file_is_described(vfs, vectors, command, expected):
    made = vectors.with_name("made.h5")
    assert vfs(command[0], vectors, *command[1:], "-o", made).code == 0
    [facts] = vfs("info", made, "--json").json
    assert facts.items() >= expected.items()
    assert facts["encoder"] == vfs("info", vectors, "--json").json[0]["encoder"]
    assert facts["encoder"] in vfs("info", made).out


def test_anything_else_is_one_line(vfs, tmp_path):
    assert "not a vfs file" in vfs("info", put(tmp_path / "x.csv", b"a,b")).error
    assert "not a file" in vfs("info", tmp_path).error
    assert "No such file" in vfs("info", tmp_path / "absent.h5").error


def test_the_version(vfs):
    assert vfs("--version").out.startswith("vision_fs 0.")


def test_a_name_that_stdout_cannot_hold_is_spelt_out(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "model-1.h5", tmp_path / "猫.h5")
    command = [sys.executable, "-m", "vision_fs", "info", tmp_path / "猫.h5"]
    done = subprocess.run(
        command, check=True, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert rb"\u732b.h5" in done.stdout
