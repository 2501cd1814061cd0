"""What every selector, codec and classifier requires of its input."""

import numpy as np

from vision_fs.errors import VfsError
from vision_fs.numerics.matrices import LazyMatrix, Matrix, row_blocks


def varying_columns(X: Matrix) -> np.ndarray:
    """Return a (d,) mask of the columns that are not constant, refusing NaN and infinity on the way."""
    if isinstance(X, np.ndarray | LazyMatrix):
        low, high = np.full(X.shape[1], np.inf, X.dtype), np.full(X.shape[1], -np.inf, X.dtype)
        # Blocks of an array are kept small enough to be still in cache for the second reduction.
        for _, block in row_blocks(X, 1 << 21):
            np.minimum(low, block.min(axis=0), out=low)
            np.maximum(high, block.max(axis=0), out=high)
    else:
        low, high = X.min(axis=0).toarray().ravel(), X.max(axis=0).toarray().ravel()
    bad = np.flatnonzero(~(np.isfinite(low) & np.isfinite(high)))
    if len(bad):
        raise VfsError(f"Column {bad[0]} (from 0) holds NaN or infinity. Fill in or drop those values.")
    return low < high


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
