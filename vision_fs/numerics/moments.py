"""The count, mean and variance of every column in every class, from one pass down the rows.

With s the first row of a class, mean = s + Σ(x − s)/n and variance = Σ(x − s)²/n − (Σ(x − s)/n)²,
in float64. The shift keeps the variance right under a large offset, and exactly zero where a class
is constant. O(nd) time, or O(stored values + cd) for a sparse matrix, and O(cd) memory for c classes.
"""

from typing import Any, NamedTuple

import numpy as np

from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import BLOCK_VALUES, Matrix, is_sparse, row_blocks
from vision_fs.numerics.memory import require_memory

# The sums of one class over this many columns stay in cache while its rows go by.
_TILE = 4096


class Moments(NamedTuple):
    """(c,) counts, and (c, d) float64 means and variances. The variances divide by the count."""

    counts: np.ndarray
    means: np.ndarray
    variances: np.ndarray


def class_moments(X: Matrix, y: np.ndarray | None = None) -> Moments:
    """Return the moments of classes numbered from 0, each of which has a row. Without y there is one."""
    y = np.zeros(X.shape[0], np.int64) if y is None else y
    counts = np.bincount(y)
    shape = (len(counts), X.shape[1])
    job = f"Summing {shape[1]:,} columns in {shape[0]:,} classes"
    require_memory(40 * shape[0] * shape[1], job, "Check that the labels are classes")
    if is_sparse(X):
        return _sparse_moments(X, y, counts)
    shifts, means, variances = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    started = np.zeros(len(counts), bool)
    for rows, block in row_blocks(X, X.shape[0] * X.shape[1] if _ready(X) else BLOCK_VALUES):
        block = block if _ready(block) else np.ascontiguousarray(block, np.float64)
        _add_rows(block, y[rows], np.argsort(y[rows], kind="stable"), started, shifts, means, variances)
    means /= counts[:, None]
    variances /= counts[:, None]
    for mean, variance in zip(means, variances, strict=True):
        np.maximum(variance - mean**2, 0, out=variance)
    means += shifts
    return Moments(counts, means, variances)


def _ready(X: Matrix) -> bool:
    return isinstance(X, np.ndarray) and X.dtype in (np.float32, np.float64) and X.flags.c_contiguous


@kernel
def _add_rows(
    X: np.ndarray,
    y: np.ndarray,
    by_class: np.ndarray,
    started: np.ndarray,
    shifts: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
) -> None:
    for i in by_class:
        if not started[y[i]]:
            started[y[i]] = True
            for j in range(X.shape[1]):
                shifts[y[i], j] = X[i, j]
    for start in range(0, X.shape[1], _TILE):
        stop = start + _TILE
        for i in by_class:
            x, shift = X[i, start:stop], shifts[y[i], start:stop]
            total, square = sums[y[i], start:stop], squares[y[i], start:stop]
            for j in range(len(x)):
                deviation = x[j] - shift[j]
                total[j] += deviation
                square[j] += deviation * deviation


def _sparse_moments(X: Any, y: np.ndarray, counts: np.ndarray) -> Moments:
    stored = X.tocsr(copy=True)
    stored.sum_duplicates()
    cells = np.repeat(y, np.diff(stored.indptr)) * X.shape[1] + stored.indices

    def average(values: np.ndarray | None) -> np.ndarray:
        return np.bincount(cells, values, len(counts) * X.shape[1]).reshape(len(counts), -1) / counts[:, None]

    means = average(stored.data)
    zeros_share = 1 - average(None)
    return Moments(counts, means, average((stored.data - means.ravel()[cells]) ** 2) + zeros_share * means**2)
