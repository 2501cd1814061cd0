import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
EXAMPLE = DOCS / "example-plugin"


def test_the_example_installs_and_runs(tmp_path):
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        *offline,
        "--target",
        tmp_path / "site",
        EXAMPLE,
    ]
    subprocess.run(install, check=True)
    table = tmp_path / "table.csv"
    table.write_text("noise,signal,kind\n1,0,a\n3,1,a\n2,8,b\n4,9,b\n")
    select = ["select", table, "--label", "kind", "-m", "median-gap:trim=0", "-k", "1", "--json"]
    output = subprocess.check_output(
        [sys.executable, "-m", "vision_fs", *select], env=os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    )
    [best] = json.loads(output)
    assert (best["name"], best["score"]) == ("signal", pytest.approx(8 / 9))


def test_the_page_shows_the_example_as_it_is():
    assert (EXAMPLE / "median_gap.py").read_text() in (DOCS / "plugins.md").read_text()
