"""What every selector, codec and classifier requires of its input."""

from typing import Any

import numpy as np

from vision_fs.errors import VfsError
from vision_fs.numerics.matrices import Matrix, is_sparse, row_blocks

_FIRST_ROWS = 16  # Most columns vary within these, and need not be compared again.


def varying_columns(X: Matrix) -> np.ndarray:
    """Return a (d,) mask of the columns that are not constant, refusing NaN and infinity on the way."""
    if is_sparse(X):
        low, high = column_ranges(X)
        require_finite_columns(np.isfinite(low) & np.isfinite(high))
        return low < high
    varying, finite = np.zeros(X.shape[1], bool), np.ones(X.shape[1], bool)
    for rows, block in row_blocks(X):
        if rows.start == 0:
            first = block[0].copy()
            varying |= (block[:_FIRST_ROWS] != first).any(axis=0)
        if len(flat := np.flatnonzero(~varying)):
            varying[flat] = (block.take(flat, axis=1) != first[flat]).any(axis=0)
        # A mean is the quickest read of every value. At half its size it cannot overflow.
        with np.errstate(invalid="ignore"):
            finite &= np.isfinite(np.full(len(block), 0.5 / len(block), block.dtype) @ block)
    require_finite_columns(finite)
    return varying


def column_ranges(X: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the least and the greatest value in each column of an array or sparse matrix."""
    low, high = (end.toarray().ravel() if is_sparse(X) else end for end in (X.min(axis=0), X.max(axis=0)))
    return low, high


def require_finite_columns(finite: np.ndarray) -> None:
    """Refuse the first column that a (d,) mask shows not to be finite."""
    if not finite.all():
        raise VfsError(
            f"Column {finite.argmin()} (from 0) holds NaN or infinity. Fill in or drop those values."
        )


def require_finite_rows(values: np.ndarray) -> None:
    """Refuse rows of which some values, or anything computed from them, are not finite."""
    if not np.isfinite(values).all():
        raise VfsError("A vector holds NaN or infinity. Fill in or drop those values.")


def class_numbers(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (classes, int64 numbers from 0), in order of first appearance so that names do not matter."""
    if y.dtype == object and all(isinstance(label, int | float | np.number) for label in y):
        y = np.array(y.tolist())
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise VfsError("Some labels are missing (NaN or infinity). Drop those rows.")
    if y.dtype == object and not all(isinstance(label, str) for label in y):
        raise VfsError("Unknown label type: text is mixed with numbers or gaps. Give each row a class.")
    classes, first, numbers = np.unique(y, return_index=True, return_inverse=True)
    if y.dtype.kind == "f" and (classes % 1).any() and len(classes) > max(2, len(y) // 5):
        raise VfsError("The labels are continuous values, not classes. Group them into classes first.")
    if len(classes) < 2:
        raise VfsError(f"The labels hold only one class ({classes[0]}). At least two are needed.")
    order = np.argsort(first)
    return classes[order], np.argsort(order)[numbers].astype(np.int64)


def require_range(name: str, value: float, low: float, high: float = np.inf, *, whole: bool = False) -> None:
    """Refuse a parameter outside [low, high]."""
    kinds = (int, np.integer) if whole else (int, float, np.number)
    if not isinstance(value, kinds) or not low <= value <= high:
        bounds = f"of at least {low:g}" if high == np.inf else f"from {low:g} to {high:g}"
        raise VfsError(f"{name} cannot be {value!r}. Give a {'whole ' * whole}number {bounds}.")
