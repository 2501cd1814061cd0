"""One way to read a matrix that is in memory, sparse, or made on demand (from disk or from codes)."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from vision_fs.numerics.memory import require_memory, sample_bytes

if TYPE_CHECKING:
    from scipy.sparse import sparray

Index: TypeAlias = slice | np.ndarray
Matrix: TypeAlias = "np.ndarray | sparray | LazyMatrix"

State: TypeAlias = dict[str, Any]
"""What a fitted object saves: arrays, JSON values and further States, by name."""

ALL = slice(None)
BLOCK_VALUES = 1 << 23
CACHED_VALUES = 1 << 16
"""A block of this size stays in the processor's cache, with its temporaries, from one step to the next."""


class LazyMatrix(ABC):
    """An (n, d) float32 matrix that is never whole in memory."""

    shape: tuple[int, int]
    dtype = np.dtype(np.float32)

    @abstractmethod
    def read(self, rows: Index, columns: slice = ALL) -> np.ndarray:
        """Return a C-ordered float32 block. `rows` is a slice or integer indices in any order."""

    def take_rows(self, rows: np.ndarray) -> LazyMatrix:
        """Return a view of the rows with these indices."""
        return _RowView(self, rows)


class _RowView(LazyMatrix):
    def __init__(self, whole: LazyMatrix, rows: np.ndarray) -> None:
        self.whole, self.rows = whole, rows
        self.shape = (len(rows), whole.shape[1])

    def read(self, rows: Index, columns: slice = ALL) -> np.ndarray:
        return self.whole.read(self.rows[rows], columns)


def is_sparse(X: object) -> bool:
    """Tell a SciPy sparse matrix without importing SciPy."""
    return hasattr(X, "tocsr")


def stored_once(X: Any) -> Any:
    """Return a CSR or CSC matrix with one stored value a cell, for code that reads its arrays directly."""
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def read_block(X: Matrix, rows: Index = ALL, columns: slice = ALL) -> np.ndarray:
    """Return a dense block. It may be a view of X, so never write to it."""
    if isinstance(X, LazyMatrix):
        return X.read(rows, columns)
    if isinstance(X, np.ndarray):
        return X[rows, columns]
    return X[rows, columns].toarray(order="C")


def spans(length: int, size: int) -> Iterator[slice]:
    """Cut range(length) into slices of `size`."""
    size = max(size, 1)
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def row_blocks(X: Matrix, values: int = BLOCK_VALUES) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield (rows, dense block) down X, about `values` entries at a time. The quickest way through a file."""
    n, d = X.shape
    source = X if isinstance(X, np.ndarray | LazyMatrix) else X.tocsr()
    return ((rows, read_block(source, rows)) for rows in spans(n, values // max(d, 1)))


def column_blocks(X: Matrix, values: int = BLOCK_VALUES) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield (columns, dense block) across X, about `values` entries at a time."""
    n, d = X.shape
    source = X if isinstance(X, np.ndarray | LazyMatrix) else X.tocsc()
    return ((columns, read_block(source, ALL, columns)) for columns in spans(d, values // max(n, 1)))


def take_rows(X: Matrix, rows: np.ndarray) -> Matrix:
    """Return the rows with these integer indices, in the same kind of matrix, without a copy if possible."""
    if isinstance(X, LazyMatrix):
        return X.take_rows(rows)
    if not isinstance(X, np.ndarray):
        return X.tocsr()[rows]
    if len(rows) and (np.diff(rows) == 1).all():
        return X[rows[0] : rows[-1] + 1]
    return X[rows]


def take_columns(X: Matrix, columns: np.ndarray) -> Matrix:
    """Return the columns with these integer indices, in memory. A sparse matrix stays sparse."""
    if isinstance(X, np.ndarray):
        return X.take(columns, axis=1)
    if not isinstance(X, LazyMatrix):
        return X.tocsr()[:, columns]
    require_memory(4 * X.shape[0] * len(columns), f"Holding {len(columns):,} columns", "Keep fewer")
    taken = np.empty((X.shape[0], len(columns)), X.dtype)
    for rows, block in row_blocks(X):
        taken[rows] = block.take(columns, axis=1)
    return taken


def dense(X: Matrix) -> np.ndarray:
    """Return all of X as an array, or refuse with the memory that it would need."""
    if isinstance(X, np.ndarray):
        return X
    n, d = X.shape
    job = f"Holding {n:,} × {d:,} values in memory"
    require_memory(
        n * d * X.dtype.itemsize, job, "Use fewer rows or columns, or a one-pass method such as mi"
    )
    return read_block(X)


def sample_rows(n: int, size: int, y: np.ndarray | None = None, seed: int = 0) -> np.ndarray:
    """Return at most `size` sorted random row indices. Classes keep their shares, and each is present."""
    if n <= size:
        return np.arange(n)
    shuffled = np.random.default_rng(seed).permutation(n)
    if y is None:
        return np.sort(shuffled[:size])
    _, classes, counts = np.unique(y[shuffled], return_inverse=True, return_counts=True)
    by_class = np.argsort(classes, kind="stable")
    place_in_class = np.arange(n) - np.repeat(np.cumsum(counts) - counts, counts)
    earliest = np.argsort(place_in_class / np.repeat(counts, counts), kind="stable")[:size]
    return np.sort(shuffled[by_class[earliest]])


def fitting_sample(X: Matrix, y: np.ndarray | None, notes: list[str]) -> tuple[Matrix, np.ndarray | None]:
    """Bring a lazy matrix into memory: whole if it is small enough, or else a sample stated in `notes`."""
    if not isinstance(X, LazyMatrix):
        return X, y
    n, d = X.shape
    rows = sample_rows(n, max(sample_bytes() // (4 * d), 2), y)
    if len(rows) < n:
        notes.append(f"fitted on a sample of {len(rows):,} of {n:,} rows")
    return X.read(rows), None if y is None else y[rows]


class Stacked(LazyMatrix):
    """Matrices of one width, one below another."""

    def __init__(self, parts: list[Matrix]) -> None:
        self.parts, self.starts = parts, np.cumsum([0, *(part.shape[0] for part in parts)])
        self.shape = (int(self.starts[-1]), parts[0].shape[1])

    def read(self, rows: Index, columns: slice = ALL) -> np.ndarray:
        wanted = np.arange(self.shape[0])[rows]
        block = np.empty((len(wanted), len(range(self.shape[1])[columns])), self.dtype)
        for part, start in zip(self.parts, self.starts, strict=False):
            inside = (start <= wanted) & (wanted < start + part.shape[0])
            if inside.any():
                block[inside] = read_block(part, wanted[inside] - start, columns)
        return block
