"""`compare`, for arrays in Python."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, column_or_1d

from vision_fs.errors import VfsError
from vision_fs.numerics.checks import class_numbers
from vision_fs.numerics.matrices import LazyMatrix, Matrix
from vision_fs.progress import Progress, silent
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.tables.labels import text_array, tidy_split
from vision_fs.workflows.compare.plan import Request, Sizes
from vision_fs.workflows.compare.run import run_comparison


def compare(
    X: Any,
    y: Any,
    methods: str | Iterable[str] | None = None,
    n_bytes: Sizes = None,
    features: Sizes = None,
    *,
    task: str | None = None,
    classifier: str = "svm",
    split: Any = None,
    queries: Any = None,
    fit_on: Any = None,
    coded: bool = False,
    seed: int = 0,
    progress: Progress = silent,
) -> list[dict[str, Any]]:
    """Score methods on the rows of X, with labels y, and return what `vfs compare --json` prints.

    Args:
        y: a class for each row; None, NaN or "" where it is not known.
        methods: strings such as "mi+sign" or "pq". `full` and `random` are always added.
        n_bytes: sizes of a code. Or give `features`: counts, or shares such as "30%".
        task: "classify", "retrieve" or "cluster".
        classifier: "svm" or "1nn".
        split: "train" or "test" for each row. Without it, the rows are cross-validated.
        queries: for retrieval, a mask of the rows to search with.
        fit_on: other vectors to fit the methods on.
        coded: for retrieval, whether queries are coded too.
    """
    request, X = Request(methods, n_bytes, features, task, classifier, coded, seed), _matrix(X)
    n = X.shape[0]
    data = Dataset(
        X,
        ids=np.arange(n),
        labels=None if y is None else _labels(_column(y, n, "labels")),
        split=None if split is None else tidy_split(text_array(_column(split, n, "parts in split"))),
        queries=None if queries is None else _column(queries, n, "marks in queries").astype(bool),
    )
    elsewhere = None
    if fit_on is not None:
        other = _matrix(fit_on)
        if other.shape[1] != X.shape[1]:
            raise VfsError(
                f"X has {X.shape[1]:,} columns and fit_on {other.shape[1]:,}. Give the same columns."
            )
        elsewhere = Dataset(other, np.arange(other.shape[0]))
    return run_comparison(data, request, elsewhere, progress).rows


def _matrix(X: Any) -> Matrix:
    if isinstance(X, LazyMatrix):
        return X
    return check_array(
        X, accept_sparse="csr", dtype=[np.float64, np.float32], order="C", ensure_all_finite=False
    )


def _labels(y: np.ndarray) -> np.ndarray:
    known = np.array([not (label is None or str(label) in ("", "nan", "<NA>")) for label in y.tolist()])
    if known.any():
        class_numbers(y[known])  # Refuses fractions, while they are still numbers.
    return np.where(known, text_array(y), "")


def _column(values: Any, n: int, what: str) -> np.ndarray:
    column = column_or_1d(values)
    if len(column) != n:
        raise VfsError(f"There are {n:,} rows but {len(column):,} {what}. Give one a row.")
    return column
