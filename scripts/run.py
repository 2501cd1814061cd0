"""Set up .venv in this checkout if need be, then run the demo or the tests. Needs only Python 3.11+."""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# For each action: what to install, and what to run.
ACTIONS = {
    "demo": (".", ["vision_fs", "compare", "data/sample", "--output", "report", "--force"]),
    "test": (".[dev]", ["pytest", "--numprocesses", "auto", "--maxprocesses", "4"]),
}


def install(action: str) -> None:
    """Install what an action needs, unless that was done since pyproject.toml last changed."""
    stamp, project = ENVIRONMENT / f"installed-{action}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == project:
        return
    print(f"Installing into {ENVIRONMENT}", file=sys.stderr)
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    subprocess.run(
        [PYTHON, "-m", "pip", "install", "--quiet", "-e", ACTIONS[action][0]], cwd=ROOT, check=True
    )
    stamp.write_bytes(project)


def main() -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 (nothing has checked the version yet)
        sys.exit("vision_fs needs Python 3.11 or newer.")
    parser = argparse.ArgumentParser(description=__doc__, epilog="Further arguments are passed on.")
    parser.add_argument("action", choices=ACTIONS)
    arguments, further = parser.parse_known_args()
    try:
        install(arguments.action)
    except subprocess.CalledProcessError:
        sys.exit("The installation failed; the messages above say why.")
    return subprocess.call([PYTHON, "-m", *ACTIONS[arguments.action][1], *further], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main())
