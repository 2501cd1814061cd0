"""Inner products of all pairs of rows, summed over blocks of columns so that X is never copied whole.

Each block is one symmetric BLAS product, half the work of a general one: n²d operations in all.
"""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array

from vision_fs.numerics.matrices import Matrix, column_blocks, is_sparse
from vision_fs.numerics.scaling import working_dtype
from vision_fs.numerics.threads import serial_blas

# Eigenvalues under this many rounding errors of the largest belong to the null space.
_RANK_ROUNDINGS = 100


def weighted_gram(X: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return X diag(weights) Xᵀ in the precision of X, for weights that are not negative."""
    roots = np.sqrt(weights).astype(X.dtype)
    return _summed(block * roots[columns] for columns, block in column_blocks(X))


def centred_gram(X: Matrix) -> np.ndarray:
    """Return the (n, n) inner products of the rows about their mean, in `working_dtype`."""
    if is_sparse(X):
        stored = csr_array(X, dtype=np.float64)
        return centre_gram((stored @ stored.T).toarray(order="C"))
    return _summed(centre(block, working_dtype(X)) for _, block in column_blocks(X))


def centre_gram(K: np.ndarray) -> np.ndarray:
    """Move the origin of a Gram matrix to the mean of its points, in place."""
    K -= K.mean(axis=0, dtype=np.float64).astype(K.dtype)
    K -= K.mean(axis=1, keepdims=True)
    return K


def centre(X: np.ndarray, dtype: type[np.floating]) -> np.ndarray:
    """Return a copy of X less its column means, which are subtracted in float64."""
    return np.subtract(X, X.mean(axis=0, dtype=np.float64), out=np.empty(X.shape, dtype))


def positive_eigenpairs(K: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues and vectors of a Gram matrix outside its null space, largest first."""
    values, vectors = np.linalg.eigh(K.astype(np.float64))
    kept = np.flatnonzero(values > _RANK_ROUNDINGS * np.finfo(K.dtype).eps * values.max(initial=0))[::-1]
    return values[kept], vectors[:, kept]


def lowest_eigenpairs(A: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `count` least eigenvalues of a symmetric matrix, rising, and their vectors as columns."""
    with serial_blas():
        return eigh(A, subset_by_index=(0, count - 1), driver="evx", check_finite=False)


def product(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Return AB in float64, worked in the precision of A, so that a large float32 A is never converted."""
    return (B.T.astype(A.dtype, copy=False) @ A.T).T.astype(np.float64, order="C")


def _summed(blocks: Iterable[np.ndarray]) -> np.ndarray:
    products = (block @ block.T for block in blocks)
    total = next(products)
    for term in products:
        total += term
    return total
