import json
import os
from dataclasses import dataclass

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from vision_fs.cli import run
from vision_fs.cli.options import THREAD_VARIABLES

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def error(self):
        """The one line of a user's mistake."""
        assert self.code == 2, self.err
        last = self.err.splitlines()[-1]
        assert last.startswith("Error: ")
        return last


@pytest.fixture
def vfs(capsys, monkeypatch):
    """Run a `vfs` command line in this process, and undo what `--threads` sets."""
    for name in THREAD_VARIABLES:
        monkeypatch.setenv(name, os.environ.get(name, "1"))

    def call(*arguments):
        with threadpool_limits(None):
            code = run([str(argument) for argument in arguments])
        return Outcome(code, *capsys.readouterr())

    return call
