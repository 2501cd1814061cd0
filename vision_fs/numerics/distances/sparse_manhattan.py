"""The distances and margins of `manhattan` for a matrix that is mostly zeros, from its stored values alone.

    |a − b| = |a| + |b| − overlap(a, b)

The overlap is zero unless both values are stored, and the other terms are sums over one row or column. So a
column of s stored values costs O(s²) in place of O(n²), or O(ns) for the margin of every row.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array

from vision_fs.numerics.distances.manhattan import Factors, RangeScaled
from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import BLOCK_VALUES, is_sparse, spans, stored_once

_DENSEST = 0.1  # With a larger share of the values stored, the vectorised dense kernels are quicker.


def range_scaled(X: Any) -> RangeScaled:
    """Return whichever reading of an array or sparse matrix is the quicker."""
    few = is_sparse(X) and X.nnz <= _DENSEST * X.shape[0] * X.shape[1]
    return SparseRangeScaled(X) if few else RangeScaled(X)


class SparseRangeScaled(RangeScaled):
    """Holds z = x/range. Leaving out the shift keeps the zeros, and changes no difference."""

    def __init__(self, X: Any) -> None:
        super().__init__(X)
        self.Z = stored_once(csc_array(X.multiply(1 / self.range.astype(np.float64))))

    def distances(self, weights: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(weights)
        Z = csc_array(self.Z[:, used] * weights[used])
        sizes = abs(Z).sum(axis=1)
        distances = np.add.outer(sizes, sizes)
        _subtract_overlaps(*_arrays(Z), distances)
        np.fill_diagonal(distances, 0)
        return np.maximum(distances, 0, out=distances)

    def margins(self, C: Factors, columns: np.ndarray) -> Iterator[np.ndarray]:
        factors = self._square(C)
        totals, transposed = factors.sum(axis=1, dtype=np.float64), factors.T.copy()
        for some in spans(len(columns), BLOCK_VALUES // len(factors)):
            Z = self.Z[:, columns[some]]
            margins = abs(Z).T.astype(np.float32) @ transposed
            cells = Z.tocoo()
            margins[cells.col, cells.row] += _own_terms(*_arrays(Z), factors, totals)
            yield margins.T

    def mean_margins(self, C: Factors, columns: np.ndarray) -> np.ndarray:
        factors, Z = self._square(C), self.Z[:, columns]
        own = _own_terms(*_arrays(Z), factors, factors.sum(axis=1, dtype=np.float64))
        sums = factors.sum(axis=0, dtype=np.float64) @ abs(Z) + np.bincount(Z.tocoo().col, own, len(columns))
        return sums / len(factors)

    def _square(self, C: Factors) -> np.ndarray:
        return csr_array((C.values, C.others, C.starts), (self.shape[0],) * 2).toarray()


def _arrays(Z: csc_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return Z.indptr.astype(np.int64), Z.indices.astype(np.int64), Z.data


@kernel
def _overlap(a: float, b: float) -> float:
    return 2 * min(abs(a), abs(b)) * ((a > 0) == (b > 0))


@kernel
def _subtract_overlaps(starts: np.ndarray, rows: np.ndarray, z: np.ndarray, distances: np.ndarray) -> None:
    for j in range(len(starts) - 1):
        for p in range(starts[j], starts[j + 1]):
            for q in range(starts[j], starts[j + 1]):
                distances[rows[p], rows[q]] -= _overlap(z[p], z[q])


@kernel
def _own_terms(
    starts: np.ndarray, rows: np.ndarray, z: np.ndarray, C: np.ndarray, totals: np.ndarray
) -> np.ndarray:
    """Return Σ_l C[i, l](|z_ij| − overlap(z_ij, z_lj)) for each stored z_ij, given the row totals of C."""
    terms = np.empty(len(z))
    for j in range(len(starts) - 1):
        for p in range(starts[j], starts[j + 1]):
            terms[p] = totals[rows[p]] * abs(z[p])
            for q in range(starts[j], starts[j + 1]):
                terms[p] -= C[rows[p], rows[q]] * _overlap(z[p], z[q])
    return terms
