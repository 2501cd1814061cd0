"""Run a `vfs encode` command line under repeated SIGKILL, and print what came of it as JSON.

Runs are forks of this process, which has loaded everything, so that twenty take about as long as one.
Usage: killing.py (moments | steps) ARGUMENTS..., in a folder of its own.
"""

import json
import os
import random
import shutil
import signal
import sys
import time
from itertools import count
from pathlib import Path

from vision_fs.cli import run
from vision_fs.fisher.encoder import Encoder
from vision_fs.storage import journal

SECONDS_AN_IMAGE = 0.004
OUTPUT, WORKSPACE, TALLY = Path("out.h5"), Path("out.h5.partial"), Path("tally")


def attempt(arguments, prepare=lambda: None):
    """Return whether the run was killed. Either way, the output is absent or whole."""
    if (child := os.fork()) == 0:
        prepare()
        os._exit(run([*arguments, "-o", str(OUTPUT)]))
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    assert (code and not OUTPUT.exists()) or OUTPUT.read_bytes() == Path("unbroken.h5").read_bytes()
    return code != 0


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def at_random_moments(arguments):
    """Kill twenty runs in a row, each soon after its first image, then let one finish."""
    encode, rng = Encoder.encode, random.Random(0)

    def slowly(encoder, source):
        if delay and not signal.getitimer(signal.ITIMER_REAL)[0]:
            signal.setitimer(signal.ITIMER_REAL, delay)
        with TALLY.open("a") as tally:
            tally.write(".")
        time.sleep(SECONDS_AN_IMAGE)
        return encode(encoder, source)

    Encoder.encode, journal.SAVE_SECONDS = slowly, SECONDS_AN_IMAGE
    signal.signal(signal.SIGALRM, die)
    kills = 0
    for delay in [*(rng.uniform(0.25, 12) * SECONDS_AN_IMAGE for _ in range(20)), 0]:  # noqa: B007
        kills += attempt(arguments)
    return {"kills": kills, "encodings": len(TALLY.read_text())}


def at_every_step(arguments):
    """Kill a fresh run before its first operation on our files, another before its second, and so on."""

    def die_at(step):
        steps = count()
        sys.addaudithook(lambda event, details: is_step(event, details) and next(steps) == step and die())

    def is_step(event, details):
        return (event == "open" or event.startswith("os.")) and OUTPUT.name in str(details)

    for step in count():
        OUTPUT.unlink(missing_ok=True)
        shutil.rmtree(WORKSPACE, ignore_errors=True)
        if not attempt(arguments, lambda step=step: die_at(step)):
            break
        attempt(arguments)
        assert not WORKSPACE.exists()
    return {"kills": step}


if __name__ == "__main__":
    mode, *arguments = sys.argv[1:]
    assert run([*arguments, "-o", "unbroken.h5"]) == 0
    print(json.dumps({"moments": at_random_moments, "steps": at_every_step}[mode](arguments)))
