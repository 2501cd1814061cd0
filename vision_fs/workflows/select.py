"""`vfs select`: rank the columns of any data, and perhaps write the best."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from vision_fs.numerics.matrices import take_columns
from vision_fs.progress import Progress, silent
from vision_fs.selection import make_selector
from vision_fs.storage.atomic import check_output, replacing
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.tables import write_table
from vision_fs.storage.tables.formats import naming_file, table_format
from vision_fs.storage.vectors import write_vectors
from vision_fs.workflows.data import Source, read_source, training_part, with_vectors
from vision_fs.workflows.fitting import fitting_rows, marked_as_chosen, uses_labels

log = logging.getLogger(__name__)


def select_features(
    source: Source,
    method: str,
    k: int,
    output: Path | None = None,
    force: bool = False,
    seed: int = 0,
    progress: Progress = silent,
) -> list[dict[str, object]]:
    """Return the best k columns as {rank, index, name, score}, fitting on the training rows alone."""
    selector = make_selector(method, k=k, seed=seed)
    if output is not None:
        with naming_file(output):
            table_format(output)
        check_output(output, force, *source.files)
    listed = read_source(source)
    labelled = uses_labels(listed, selector.labels, method)
    with with_vectors(listed if output else training_part(listed), source, seed, progress) as data:
        selector.fit(*fitting_rows(data, labelled, method))
        for note in selector.notes_:
            log.info(f"{method}: {note}")
        best = selector.order_[: selector.k].tolist()
        names = data.column_names(best)
        if output is not None:
            _write_reduced(output, marked_as_chosen(data, labelled), np.array(best), names, force)
    return [
        {"rank": rank, "index": index, "name": name, "score": float(selector.scores_[index])}
        for rank, (index, name) in enumerate(zip(best, names, strict=True), 1)
    ]


def _write_reduced(path: Path, data: Dataset, best: np.ndarray, names: list[str], force: bool) -> None:
    columns = best if data.columns is None else data.columns[best]
    reduced = replace(data, X=take_columns(data.X, best), names=names, columns=columns)
    if table_format(path) == "hdf5":
        write_vectors(path, reduced, force)
    else:
        with replacing(path, force) as temporary:
            write_table(temporary, reduced)
    log.info(f"Wrote {len(data.ids):,} rows and {len(best):,} features, best first, to {path}.")
    if data.chosen_with is not None and not len(data.held_out_rows()):
        log.warning(
            "They were chosen with these rows' labels, so any score on this file will be too high. "
            "To judge the choice, run `vfs compare --features` on the original."
        )
