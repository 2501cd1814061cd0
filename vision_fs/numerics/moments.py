"""The count, mean and variance of every column in every class, from one pass down the rows.

With s the first row of a class, mean = s + Σ(x − s)/n and variance = Σ(x − s)²/n − (Σ(x − s)/n)²,
in float64. The shift keeps the variance right under a large offset, and exactly zero where a class
is constant. O(nd) time, or O(stored values + cd) for a sparse matrix, and O(cd) memory for c classes.
"""

from typing import Any, NamedTuple

import numpy as np

from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import BLOCK_VALUES, Matrix, is_sparse, row_blocks, stored_once
from vision_fs.numerics.memory import require_memory

# The sums of one class over this many columns stay in cache while its rows go by.
_TILE = 16384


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
    for count, shift, mean, variance in zip(counts, shifts, means, variances, strict=True):
        mean /= count
        np.maximum(variance / count - mean**2, 0, out=variance)
        mean += shift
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
        columns, place = slice(start, start + _TILE), 0
        while place < len(X):
            # Four rows of a class, where there are as many, share each load and store of its sums.
            rows, k = by_class[place : place + 4], y[by_class[place]]
            shift, total, square = shifts[k, columns], sums[k, columns], squares[k, columns]
            if len(rows) == 4 and y[rows[3]] == k:
                p, q = X[rows[0], columns], X[rows[1], columns]
                r, s = X[rows[2], columns], X[rows[3], columns]
                for j in range(len(p)):
                    a, b, c, d = p[j] - shift[j], q[j] - shift[j], r[j] - shift[j], s[j] - shift[j]
                    total[j] += a + b + c + d
                    square[j] += a * a + b * b + c * c + d * d
                place += 4
            else:
                p = X[rows[0], columns]
                for j in range(len(p)):
                    a = p[j] - shift[j]
                    total[j] += a
                    square[j] += a * a
                place += 1


def _sparse_moments(X: Any, y: np.ndarray, counts: np.ndarray) -> Moments:
    stored = stored_once(X.tocsr())
    cells = np.repeat(y, np.diff(stored.indptr)) * X.shape[1] + stored.indices

    def average(values: np.ndarray | None) -> np.ndarray:
        return np.bincount(cells, values, len(counts) * X.shape[1]).reshape(len(counts), -1) / counts[:, None]

    means = average(stored.data)
    zeros_share = 1 - average(None)
    return Moments(counts, means, average((stored.data - means.ravel()[cells]) ** 2) + zeros_share * means**2)
