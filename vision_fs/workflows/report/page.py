"""The report's page. Jinja escapes all text, and every picture is inside the file."""

import base64
import io
from collections import Counter
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment

from vision_fs.storage.dataset import Dataset
from vision_fs.workflows.compare.results import Comparison, Entry
from vision_fs.workflows.compare.table import TEXT_COLUMNS, table_cells
from vision_fs.workflows.report.plots import layout_plot, position_plot

MATRIX_CLASSES = 25  # With more, the matrix shows those that are most often confused.
SAMPLE_QUERIES = 6
LISTED_COLUMNS = 15


def render_page(comparison: Comparison, title: str, score_plot: str) -> str:
    """Return the HTML. Its details are those of the method advised at the middle size."""
    task, sizes = comparison.task, comparison.plan.sizes
    size = sizes[len(sizes) // 2]
    featured = comparison.choice(size) or comparison.entries[0]
    selection = next((entry for entry in comparison.at(size) if entry.chosen), None)
    header, cells = table_cells(comparison)
    advised = [comparison.choice(size) for size in sizes]
    source = files(__package__).joinpath("page.html").read_text("utf-8")
    return (
        Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        .from_string(source)
        .render(
            title=title,
            comparison=comparison,
            score_plot=_svg_address(score_plot),
            header=header,
            text_columns=TEXT_COLUMNS,
            rows=[
                (row, any(entry is one for one in advised))
                for row, entry in zip(cells, comparison.entries, strict=True)
            ],
            featured=featured,
            confusion=_confusion(featured, task.classes) if "guess" in featured.outcome else None,
            queries=_sample_queries(featured, task.data) if "query" in featured.outcome else None,
            selection=selection and _selection(selection, task.data),
        )
    )


def _confusion(entry: Entry, classes: np.ndarray) -> dict[str, Any]:
    truth, guess = entry.outcome["truth"], entry.outcome["guess"]
    wrong = truth != guess
    muddle = np.bincount(np.r_[truth[wrong], guess[wrong]], minlength=len(classes))
    shown = sorted(np.argsort(-muddle, kind="stable")[:MATRIX_CLASSES], key=classes.__getitem__)
    pairs, totals = Counter(zip(truth, guess, strict=True)), Counter(truth)
    shares = [[pairs[row, column] / max(totals[row], 1) for column in shown] for row in shown]
    return {"names": classes[shown], "shares": shares, "is_partial": len(shown) < len(classes)}


def _sample_queries(entry: Entry, data: Dataset) -> list[list[dict[str, Any]]]:
    """Return queries evenly spread from the best to the worst, each followed by its results."""
    assert data.labels is not None
    by_score = np.argsort(-entry.outcome["map"], kind="stable")
    samples = []
    for index in by_score[np.unique(np.linspace(0, len(by_score) - 1, SAMPLE_QUERIES).astype(int))]:
        query, found = entry.outcome["query"][index], entry.outcome["found"][index]
        samples.append(
            [
                {
                    "id": data.ids[row],
                    "matches": data.labels[row] == data.labels[query],
                    "picture": _picture(data, row),
                }
                for row in (query, *found[found >= 0])
            ]
        )
    return samples


def _picture(data: Dataset, row: int) -> str | None:
    if data.root is None:
        return None
    from vision_fs.workflows.contact_sheet import thumbnail

    picture, contents = thumbnail(str(data.root / data.ids[row])), io.BytesIO()
    if picture is None:
        return None
    picture.save(contents, "JPEG", quality=80)
    return _address("jpeg", contents.getvalue())


def _selection(entry: Entry, data: Dataset) -> dict[str, Any]:
    columns = entry.chosen[0]
    if data.encoder is None:
        plot = position_plot(columns, data.X.shape[1])
    else:
        plot = layout_plot(
            data.encoder.column_names, columns if data.columns is None else data.columns[columns]
        )
    return {"entry": entry, "plot": _svg_address(plot), "names": data.column_names(columns[:LISTED_COLUMNS])}


def _svg_address(svg: str) -> str:
    return _address("svg+xml", svg.encode())


def _address(kind: str, contents: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(contents).decode()}"
