"""Sums of absolute differences between rows, after scaling each column to the range 0 to 1.

    distance[i, l] = Σ_j w_j |z_ij − z_lj|          margin[i, j] = Σ_l C[i, l] |z_ij − z_lj|

All distances cost O(n²d), and margins O(d) for each entry of C. No matrix product gives either, so they are
kernels. They work in float32 on one panel of columns at a time, and the scaled matrix is never whole.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import dense, is_sparse, spans, take_columns
from vision_fs.numerics.threads import thread_map

# Distances want long rows, and margins a panel that fits in the cache.
_DISTANCE_COLUMNS = 1024
_MARGIN_COLUMNS = 256
_CACHED_ROWS = 128


class RangeScaled:
    """An array or sparse matrix with no constant column, read as z = (x − least)/range."""

    def __init__(self, X: Any) -> None:
        low, high = (end.toarray().ravel() if is_sparse(X) else end for end in (X.min(axis=0), X.max(axis=0)))
        self.X, self.shape, self.low, self.range = X, X.shape, low, high - low

    def panel(self, columns: np.ndarray) -> np.ndarray:
        """Return these columns of z as a new C-ordered float32 array."""
        values = dense(take_columns(self.X, columns))
        values -= self.low[columns]
        values /= self.range[columns]
        return values.astype(np.float32, copy=False)

    def distances(self, weights: np.ndarray) -> np.ndarray:
        """Return the (n, n) float64 distances. A column of weight zero costs nothing."""
        n, used = self.shape[0], np.flatnonzero(weights)
        lower = np.zeros((n, n))
        for some in spans(len(used), _DISTANCE_COLUMNS):
            panel = self.panel(used[some])
            panel *= weights[used[some]].astype(np.float32)
            list(
                thread_map(lambda first, Z=panel: _add_distances(Z, first, lower), range(0, n, _CACHED_ROWS))
            )  # type: ignore[misc]
        return lower + lower.T

    def margins(self, C: csr_array, columns: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the float32 margins of these columns, (n, some of them) at a time."""
        starts, others, factors = (
            C.indptr.astype(np.int64),
            C.indices.astype(np.int64),
            C.data.astype(np.float32),
        )

        def of_panel(some: slice) -> np.ndarray:
            panel = self.panel(columns[some])
            margins = np.zeros_like(panel)
            _add_margins(panel, starts, others, factors, margins)
            return margins

        return thread_map(of_panel, spans(len(columns), _MARGIN_COLUMNS))

    def mean_margins(self, C: csr_array) -> np.ndarray:
        """Return the (d,) float64 mean over the rows of every column's margins."""
        blocks = self.margins(C, np.arange(self.shape[1]))
        return np.concatenate([block.mean(axis=0, dtype=np.float64) for block in blocks])


@kernel
def _add_distances(Z: np.ndarray, first: int, lower: np.ndarray) -> None:
    """Add to lower[i, l], for l < i among _CACHED_ROWS rows from `first`. Each value loaded serves four pairs."""
    last = len(Z) - 1
    for i in range(first, len(Z), 4):
        a0, a1, a2, a3 = Z[i], Z[min(i + 1, last)], Z[min(i + 2, last)], Z[min(i + 3, last)]
        for row in range(first, min(first + _CACHED_ROWS, i + 1), 4):
            b0, b1, b2, b3 = Z[row], Z[min(row + 1, last)], Z[min(row + 2, last)], Z[min(row + 3, last)]
            s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = np.float32(0)
            s20 = s21 = s22 = s23 = s30 = s31 = s32 = s33 = np.float32(0)
            for j in range(len(a0)):
                b = b0[j], b1[j], b2[j], b3[j]
                s00, s01, s02, s03 = _add_gaps((s00, s01, s02, s03), a0[j], b)
                s10, s11, s12, s13 = _add_gaps((s10, s11, s12, s13), a1[j], b)
                s20, s21, s22, s23 = _add_gaps((s20, s21, s22, s23), a2[j], b)
                s30, s31, s32, s33 = _add_gaps((s30, s31, s32, s33), a3[j], b)
            sums = s00, s01, s02, s03, s10, s11, s12, s13, s20, s21, s22, s23, s30, s31, s32, s33
            for place in range(16):
                if row + place % 4 < i + place // 4 <= last:
                    lower[i + place // 4, row + place % 4] += sums[place]


@kernel
def _add_gaps(s: Any, a: Any, b: Any) -> Any:
    return s[0] + abs(a - b[0]), s[1] + abs(a - b[1]), s[2] + abs(a - b[2]), s[3] + abs(a - b[3])


@kernel
def _add_margins(
    Z: np.ndarray, starts: np.ndarray, others: np.ndarray, factors: np.ndarray, margins: np.ndarray
) -> None:
    for i in range(len(Z)):
        z, total = Z[i], margins[i]
        rest = starts[i + 1] - (starts[i + 1] - starts[i]) % 4
        for p in range(starts[i], rest, 4):
            a, b, c, d = Z[others[p]], Z[others[p + 1]], Z[others[p + 2]], Z[others[p + 3]]
            fa, fb, fc, fd = factors[p], factors[p + 1], factors[p + 2], factors[p + 3]
            for j in range(len(z)):
                x = z[j]
                total[j] += fa * abs(x - a[j]) + fb * abs(x - b[j]) + fc * abs(x - c[j]) + fd * abs(x - d[j])
        for p in range(rest, starts[i + 1]):
            a, fa = Z[others[p]], factors[p]
            for j in range(len(z)):
                total[j] += fa * abs(z[j] - a[j])
