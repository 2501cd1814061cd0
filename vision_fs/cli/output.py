"""Results to stdout; remarks and progress to stderr. Users' text is printed as text, never obeyed."""

import json
import logging
import sys
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from vision_fs.progress import Progress


def printable(text: str) -> str:
    """Spell out control characters and undecodable bytes, so that a name cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def remark(text: str) -> None:
    """Print one line to stderr."""
    print(printable(text), file=sys.stderr)


def print_json(rows: Iterable[Mapping[str, Any]]) -> None:
    """Print one JSON list, an item a line."""
    print("[" + ",\n ".join(json.dumps(row, allow_nan=False) for row in rows) + "]")


def print_summary(summary: Mapping[str, Any], template: str, as_json: bool) -> None:
    """Print what a command has made, in a sentence or as a JSON list of one."""
    if as_json:
        print_json([summary])
    else:
        print(printable(template.format_map(summary)))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], right: Iterable[str] = ()) -> None:
    """Print aligned columns; those named in `right` are aligned to the right."""
    from rich.cells import cell_len

    lines = [list(header), *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    to_right = set(right)
    for line in lines:
        cells = []
        for name, cell, width in zip(header, line, widths, strict=True):
            padding = " " * (width - cell_len(cell))
            cells.append(padding + cell if name in to_right else cell + padding)
        print("  ".join(cells).rstrip())


class _RemarkHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        remark(record.getMessage())


@contextmanager
def remarks_to_stderr() -> Iterator[None]:
    """Show the package's log, and any warning, as plain lines."""
    logger, handler = logging.getLogger("vision_fs"), _RemarkHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: remark(f"Warning: {message}")
            yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yield a Progress that draws a bar on a terminal, and prints a line now and then in a log."""
    if not sys.stderr.isatty():
        yield _progress_lines()
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn()
    counters = bars.MofNCompleteColumn(), bars.TimeRemainingColumn()
    with bars.Progress(*columns, *counters, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", visible=False)

        def draw(stage: str, done: int, total: int) -> None:
            bar.update(task, description=printable(stage), completed=done, total=total, visible=True)

        yield draw


def _progress_lines(interval: float = 5.0) -> Progress:
    last = time.monotonic()

    def log(stage: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= interval:
            last = time.monotonic()
            remark(f"{stage}: {done:,} of {total:,}")

    return log
