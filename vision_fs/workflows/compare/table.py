"""A comparison as the cells of a table, for the terminal and the report."""

from collections.abc import Callable
from typing import Any

from vision_fs.numerics.memory import format_bytes
from vision_fs.workflows.compare.results import Comparison

TEXT_COLUMNS = ("method", "note")


def percent(share: float) -> str:
    """Return a share as a percentage with one decimal."""
    return f"{100 * share:.1f}"


def table_cells(comparison: Comparison) -> tuple[list[str], list[list[str]]]:
    """Return the header, and a row of text for each entry. Columns that would be empty are left out."""
    task, rows = comparison.task, comparison.rows
    columns: dict[str, tuple[str, Callable[[Any], str]]] = {
        "method": ("method", str),
        "bytes": ("bytes", "{:,}".format),
        "features": ("features", "{:,}".format),
        "score": (f"{task.title} %", percent),
        "std": ("±", percent),
        **{name: (f"{name} %", percent) for name in task.measures[1:]},
        "stability": ("stability", "{:z.2f}".format),
        "model_bytes": ("model", format_bytes),
        "fit_seconds": ("fit s", "{:.2f}".format),
        "encode_seconds": ("encode s", "{:.2f}".format),
        "note": ("note", str),
    }
    shown = {
        key: column for key, column in columns.items() if any(row[key] not in (None, "") for row in rows)
    }
    cells = [
        ["" if row[key] is None else write(row[key]) for key, (_, write) in shown.items()] for row in rows
    ]
    return [title for title, _ in shown.values()], cells
