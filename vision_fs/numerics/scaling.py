"""Columns brought to mean 0 and variance 1, in the precision that the size of the job calls for."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, diags_array

from vision_fs.numerics.matrices import CACHED_VALUES, Matrix, is_sparse, row_blocks
from vision_fs.numerics.memory import require_memory
from vision_fs.numerics.moments import class_moments

# Past this many values the products dominate, and float32 halves their time and memory.
_FLOAT64_VALUES = 1 << 22
_TRUSTED_BITS = 33
_SWAMPED = 1e-5  # The share of a column's spread that the rounding of its mean may reach.


def working_dtype(X: Matrix) -> type[np.floating]:
    """Return float64 for a small matrix and float32 for a large one, whatever it is stored as."""
    return np.float64 if X.shape[0] * X.shape[1] <= _FLOAT64_VALUES else np.float32


def standardise(X: Matrix, dtype: type[np.floating] | None = None) -> np.ndarray:
    """Return a new C-ordered array of z-scores, by default in `working_dtype`. Constant columns become 0."""
    (n, d), dtype = X.shape, dtype or working_dtype(X)
    job = f"Standardising {n:,} × {d:,} values"
    require_memory(2 * n * d * np.dtype(dtype).itemsize, job, "Use fewer rows or columns")
    _, (mean,), (variance,) = class_moments(X)
    scale, scores = _inverse_deviations(variance), np.empty((n, d), dtype)
    for rows, block in row_blocks(X, max(CACHED_VALUES, 16 * d)):
        np.multiply(block - mean, scale, out=scores[rows])
    return scores


def unit_variance(X: Matrix) -> Any:
    """Return the z-scores of X. A sparse matrix stays sparse: it is scaled, and not centred."""
    if not is_sparse(X):
        return standardise(X)
    return csr_array(X) @ diags_array(_inverse_deviations(class_moments(X).variances[0]))


def _inverse_deviations(variance: np.ndarray) -> np.ndarray:
    return np.divide(1, np.sqrt(variance), out=np.zeros_like(variance), where=variance > 0)


def near_origin(X: Any) -> tuple[Any, np.ndarray, np.ndarray]:
    """Return an array or sparse matrix with its columns' means and variances.

    X itself is returned unless a column's mean would swamp its spread in a product. Then it is a copy, in
    which those columns are centred.
    """
    _, (mean,), (variance,) = class_moments(X)
    far = np.abs(mean) * np.finfo(X.dtype).eps > _SWAMPED * np.sqrt(variance)
    if not far.any():
        return X, mean, variance
    shift = (mean * far).astype(X.dtype)
    if is_sparse(X):
        # So small a spread leaves next to no zeros in a column, and the copy is no fuller than X.
        return (
            X - csr_array(np.ones((X.shape[0], 1), X.dtype)) @ csr_array(shift[None]),
            mean - shift,
            variance,
        )
    return X - shift, mean - shift, variance


def without_noise(sums: ArrayLike) -> np.ndarray:
    """Round float64 sums to about 10 digits, so that equal ones tie however each was worked out."""
    fractions, exponents = np.frexp(sums)
    return np.ldexp(np.round(np.ldexp(fractions, _TRUSTED_BITS)), exponents - _TRUSTED_BITS)
