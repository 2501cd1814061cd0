"""The report of a comparison: one self-contained page, its main plot, and the rows as CSV."""

from pathlib import Path

from vision_fs.errors import VfsError
from vision_fs.storage.atomic import check_output, replacing
from vision_fs.storage.tables.writing import write_csv
from vision_fs.workflows.compare.results import Comparison

PAGE, PLOT, ROWS = "report.html", "scores.svg", "results.csv"


def prepare_folder(folder: Path, force: bool, *inputs: Path) -> None:
    """Create the folder, and refuse before any work if the report could not be put in it."""
    if folder.exists() and not folder.is_dir():
        raise VfsError(f"{folder} is a file, and a report is a folder. Choose another output with -o.")
    folder.mkdir(parents=True, exist_ok=True)
    for name in (PAGE, PLOT, ROWS):
        check_output(folder / name, force, *inputs)


def write_report(folder: Path, comparison: Comparison, title: str, force: bool) -> None:
    """Write the rows first, so that they survive whatever happens to the drawing."""
    with replacing(folder / ROWS, force) as temporary:
        write_csv(temporary, list(comparison.rows[0]), (list(row.values()) for row in comparison.rows))

    # Matplotlib is slow to import, and most comparisons have no report.
    from vision_fs.workflows.report.page import render_page
    from vision_fs.workflows.report.plots import score_plot

    plot = score_plot(comparison)
    for name, text in ((PLOT, plot), (PAGE, render_page(comparison, title, plot))):
        with replacing(folder / name, force) as temporary:
            temporary.write_text(text, "utf-8", "backslashreplace")
