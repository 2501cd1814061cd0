"""Where to cut each column into bins of about equal frequency.

A column with at most `bins` distinct values keeps them all. Otherwise each of the bins − 1 quantiles falls
in a run of equal values. A run of over n/bins rows is cut on both sides, so that a common value such as
zero has a bin to itself; any other run is cut at its nearer end. Equal values are never parted, and a column
that varies always gets at least two bins, which plain quantiles do not promise for counts of words.
"""

import numpy as np

from vision_fs.numerics.checks import require_range
from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import Matrix
from vision_fs.numerics.sorting import SortedColumns, over_sorted_columns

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
    levels, ends = np.empty(n), np.empty(n, np.int64)
    for j in range(len(starts) - 1):
        runs = _find_runs(values[starts[j] : starts[j + 1]], n, levels, ends)
        if runs <= bins:
            for run in range(runs - 1):
                edges[run, j] = levels[run]
            continue
        run, last_cut, count = 0, -1, 0
        for quantile in range(1, bins):
            place = quantile * n // bins
            while ends[run] <= place:
                run += 1
            start, stop = ends[run - 1] if run else 0, ends[run]
            common, nearer_start = (stop - start) * bins > n, place - start <= stop - place
            # A cut is numbered by the run below it. Beyond the first run or the last, it would part nothing.
            below = common or run == runs - 1 or (nearer_start and run > 0)
            for cut in range(run - below, run + (common or not below)):
                if last_cut < cut < runs - 1:
                    edges[count, j], last_cut = levels[cut], cut
                    count += 1


@kernel
def _find_runs(column: np.ndarray, n: int, levels: np.ndarray, ends: np.ndarray) -> int:
    """Write the distinct values and the rank at which each ends, with a sparse column's zeros put in."""
    runs, seen, zeros = 0, 0, n - len(column)
    for i in range(len(column) + 1):
        if zeros and (i == len(column) or column[i] > 0):
            seen, zeros = seen + zeros, 0
            runs += runs == 0 or levels[runs - 1] != 0
            levels[runs - 1], ends[runs - 1] = 0, seen
        if i < len(column):
            seen += 1
            runs += runs == 0 or levels[runs - 1] != column[i]
            levels[runs - 1], ends[runs - 1] = column[i], seen
    return runs
