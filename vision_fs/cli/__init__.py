"""The `vfs` command. Each command imports its workflow when it runs, so that `--help` is quick."""

import gc
import io
import os
import signal
import sys
from typing import Annotated

import typer

from vision_fs.cli import compare, compress, encode, info, methods, predict, search, select, train
from vision_fs.cli.output import remark, remarks_to_stderr
from vision_fs.errors import VfsError

USER_MISTAKE, INTERRUPTED = 2, 130

app = typer.Typer(
    help="Images to Fisher vectors, and feature selection against compression at equal bytes.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    encode.encode,
    compare.compare,
    select.select,
    compress.compress,
    train.train,
    predict.predict,
    search.search,
    methods.methods,
    info.info,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"vision_fs {version('vision_fs')}")
        raise typer.Exit


Version = Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")]


@app.callback()
def _own_options(version: Version = False) -> None:
    pass


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit code. A user's mistake is one line on stderr."""
    try:
        with remarks_to_stderr():
            return app(arguments or ["--help"], prog_name="vfs", standalone_mode=False) or 0
    except typer.TyperException as error:
        message = error.format_message()
        remark(f"Error: {message}{'.' * (message[-1] not in '.?')} See --help.")
    except VfsError as error:
        remark(f"Error: {error}")
    except OSError as error:
        remark(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
    except MemoryError:
        remark("Error: out of memory. Use fewer rows, columns or threads.")
    return USER_MISTAKE


def main() -> None:
    """The entry point of `vfs`."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that temporary files are removed.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A pipe on Windows cannot hold every name.
    code = run(sys.argv[1:])
    if code == INTERRUPTED:
        remark("Interrupted.")
        os._exit(code)  # An ordinary exit would wait for any fit that is still running on a thread.
    gc.freeze()  # A last collection of numba's objects would take a fifth of a second.
    sys.exit(code)
