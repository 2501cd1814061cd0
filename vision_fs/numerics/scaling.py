"""Columns brought to mean 0 and variance 1, in the precision that the size of the job calls for."""

import numpy as np

from vision_fs.numerics.matrices import Matrix, row_blocks
from vision_fs.numerics.memory import require_memory
from vision_fs.numerics.moments import class_moments

# Past this many values the products dominate, and float32 halves their time and memory.
_FLOAT64_VALUES = 1 << 22
_CACHED_VALUES = 1 << 16
_TRUSTED_BITS = 36


def working_dtype(X: Matrix) -> type[np.floating]:
    """Return float64 for a small matrix and float32 for a large one, whatever it is stored as."""
    return np.float64 if X.shape[0] * X.shape[1] <= _FLOAT64_VALUES else np.float32


def standardise(X: Matrix, dtype: type[np.floating] | None = None) -> np.ndarray:
    """Return a new C-ordered array of z-scores, by default in `working_dtype`. Constant columns become 0."""
    (n, d), dtype = X.shape, dtype or working_dtype(X)
    job = f"Standardising {n:,} × {d:,} values"
    require_memory(2 * n * d * np.dtype(dtype).itemsize, job, "Use fewer rows or columns")
    _, (mean,), (variance,) = class_moments(X)
    scale = np.divide(1, np.sqrt(variance), out=np.zeros_like(variance), where=variance > 0)
    scores = np.empty((n, d), dtype)
    for rows, block in row_blocks(X, max(_CACHED_VALUES, 16 * d)):
        np.multiply(block - mean, scale, out=scores[rows])
    return scores


def without_noise(sums: np.ndarray) -> np.ndarray:
    """Round float64 sums to about 11 digits, so that equal ones tie in whichever order they were added."""
    fractions, exponents = np.frexp(sums)
    return np.ldexp(np.round(np.ldexp(fractions, _TRUSTED_BITS)), exponents - _TRUSTED_BITS)
