"""Where to cut each column into bins of about equal frequency.

A column with at most `bins` distinct values keeps them all. Otherwise each of the bins − 1 quantiles falls
in a run of equal values. A run of over n/bins rows is cut on both sides, so that a common value such as
zero has a bin to itself; any other run is cut at its nearer end. Equal values are never parted, and a column
that varies always gets at least two bins, which plain quantiles do not promise for counts of words.
"""

import numpy as np

from vision_fs.numerics.checks import require_range
from vision_fs.numerics.counts.sorting import SortedColumns, over_sorted_columns
from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import Matrix

MOST_BINS = 64


def bin_edges(X: Matrix, bins: int) -> np.ndarray:
    """Return (e, d) rising edges, padded with infinity. A value's bin is the number of edges below it."""
    require_range("bins", bins, 2, MOST_BINS, whole=True)

    def cut(block: SortedColumns) -> np.ndarray:
        edges = np.full((2 * bins, len(block.starts) - 1), np.inf)
        _cut(block.values, block.starts, X.shape[0], int(bins), edges)
        return edges

    edges = over_sorted_columns(X, None, cut)
    return edges[: max(np.isfinite(edges).any(axis=1).sum(), 1)].copy()


@kernel
def _cut(values: np.ndarray, starts: np.ndarray, n: int, bins: int, edges: np.ndarray) -> None:
    """Write each column's edges. A cut at a place in the sorted order has the value before it as its edge."""
    for j in range(len(starts) - 1):
        column, count, last = values[starts[j] : starts[j + 1]], 0, 0
        while count < bins and last < n:
            edges[count, j], _, last = _run_at(column, n, last)
            count += 1
        if last == n:
            edges[count - 1, j] = np.inf
            continue
        for e in range(count):
            edges[e, j] = np.inf
        count, last = 0, 0
        for quantile in range(1, bins):
            place = quantile * n // bins
            _, start, stop = _run_at(column, n, place)
            common = (stop - start) * bins > n
            at_start = stop == n or (start > 0 and place - start <= stop - place)
            for cut, wanted in (start, common or at_start), (stop, common or not at_start):
                if wanted and last < cut < n:
                    edges[count, j], last = _run_at(column, n, cut - 1)[0], cut
                    count += 1


@kernel
def _run_at(column: np.ndarray, n: int, place: int) -> tuple[float, int, int]:
    """Return the value at a place in the sorted order, and where its run starts and stops.

    The zeros that a sparse column leaves out come after its negative values.
    """
    zeros = n - len(column)
    if place < len(column) and column[place] < 0:
        value = column[place]
    else:
        value = max(column[place - zeros], 0.0) if place >= zeros else 0.0
    start = _count_under(column, value) + zeros * (value > 0)
    return value, start, _count_under(column, np.nextafter(value, np.inf)) + zeros * (value >= 0)


@kernel
def _count_under(column: np.ndarray, value: float) -> int:
    low, high = 0, len(column)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if column[middle] < value else (low, middle)
    return low
