"""Sums of absolute differences between rows, after scaling each column to the range 0 to 1.

    distance[i, l] = Σ_j w_j |z_ij − z_lj|          margin[i, j] = Σ_l C[i, l] |z_ij − z_lj|

All distances cost O(n²d), and margins O(d) for each entry of C. No matrix product gives either, so they are
kernels. They work in float32 on one panel of columns at a time, and the scaled matrix is never whole.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from vision_fs.numerics.checks import column_ranges
from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import dense, spans, take_columns
from vision_fs.numerics.simd import LANES, aligned_zeros, filled, load, padded, store
from vision_fs.numerics.threads import thread_map

# Distances want long rows. Margins keep a row in registers, and the whole panel in the cache.
_DISTANCE_COLUMNS = 1024
_MARGIN_COLUMNS = 4 * LANES
_CACHED_ROWS = 128


class Factors(NamedTuple):
    """The entries of C by row: those of row i are at starts[i]:starts[i + 1]."""

    starts: np.ndarray
    others: np.ndarray
    values: np.ndarray


def factors_where(kept: np.ndarray, others: np.ndarray, values: np.ndarray) -> Factors:
    """Return C from (n, k) arrays: row i has values[i, p] in column others[i, p], wherever `kept` is set."""
    starts = np.append(0, np.count_nonzero(kept, axis=1).cumsum())
    return Factors(starts, np.broadcast_to(others, kept.shape)[kept], values[kept].astype(np.float32))


class RangeScaled:
    """An array or sparse matrix with no constant column, read as z = (x − least)/range."""

    def __init__(self, X: Any) -> None:
        low, high = column_ranges(X)
        self.X, self.shape, self.low, self.range = X, X.shape, low, high - low

    def panel(self, columns: np.ndarray, width: int, weights: np.ndarray | float = 1) -> np.ndarray:
        """Return these columns of z, times their weights, in a float32 array padded with zeros to `width`."""
        X, panel = self.X, aligned_zeros((self.shape[0], width))
        if isinstance(X, np.ndarray) and columns[-1] - columns[0] == len(columns) - 1:
            values = X[:, columns[0] : columns[-1] + 1]
        else:
            values = dense(take_columns(X, columns))
        np.divide(values - self.low[columns], self.range[columns] / weights, out=panel[:, : len(columns)])
        return panel

    def distances(self, weights: np.ndarray) -> np.ndarray:
        """Return the (n, n) float64 distances. A column of weight zero costs nothing."""
        n, used = self.shape[0], np.flatnonzero(weights)
        lower = np.zeros((n, n))
        for some in spans(len(used), _DISTANCE_COLUMNS):
            panel = self.panel(used[some], padded(len(used[some])), weights[used[some]])
            list(thread_map(partial(_add_distances, panel, lower), range(0, n, _CACHED_ROWS)))
        return lower + lower.T

    def margins(self, C: Factors, columns: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the float32 margins of these rising columns, (n, some of them) at a time."""

        def of_panel(some: slice) -> np.ndarray:
            panel = self.panel(columns[some], _MARGIN_COLUMNS)
            margins = np.empty_like(panel)
            _margins(panel, C, margins)
            return margins[:, : len(columns[some])]

        return thread_map(of_panel, spans(len(columns), _MARGIN_COLUMNS))

    def mean_margins(self, C: Factors, columns: np.ndarray) -> np.ndarray:
        """Return the float64 mean over the rows of each of these columns' margins."""
        blocks = self.margins(C, columns)
        return np.concatenate([block.mean(axis=0, dtype=np.float64) for block in blocks])


@kernel
def _add_distances(Z: np.ndarray, lower: np.ndarray, first: int) -> None:
    """Add to lower[i, l] for l < i among _CACHED_ROWS rows from `first`, four rows against four at a time."""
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
def _margins(Z: np.ndarray, C: Factors, margins: np.ndarray) -> None:
    for i in range(len(Z)):
        at = i * _MARGIN_COLUMNS
        a, b, c, d = load(Z, at), load(Z, at + LANES), load(Z, at + 2 * LANES), load(Z, at + 3 * LANES)
        sum_a = sum_b = sum_c = sum_d = filled(a, 0)
        others, factors = C.others[C.starts[i] : C.starts[i + 1]], C.values[C.starts[i] : C.starts[i + 1]]
        for p in range(len(others)):
            other = others[p] * _MARGIN_COLUMNS
            sum_a = sum_a + factors[p] * _gap(a, load(Z, other))
            sum_b = sum_b + factors[p] * _gap(b, load(Z, other + LANES))
            sum_c = sum_c + factors[p] * _gap(c, load(Z, other + 2 * LANES))
            sum_d = sum_d + factors[p] * _gap(d, load(Z, other + 3 * LANES))
        for place, total in enumerate((sum_a, sum_b, sum_c, sum_d)):
            store(margins, at + place * LANES, total)


@kernel
def _gap(a: Any, b: Any) -> Any:
    return max(a, b) - min(a, b)
