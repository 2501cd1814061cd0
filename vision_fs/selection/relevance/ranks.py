"""Scores from the order of a column's values, which no increasing transform can change.

    AUC  = (rank sum of a class − n_k(n_k + 1)/2) / (n_k(n − n_k)), with mid-ranks for ties
    Gini = the fall in 1 − Σ p_k² at the best single threshold, which never parts equal values

Both walk inwards from each end of the sorted column and stop at zero. The zeros are never visited, so a
sparse column costs only its stored values.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from vision_fs.numerics.counts.sorting import SortedColumns, over_sorted_columns
from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import Matrix
from vision_fs.selection.base import Selector


@kernel
def _roc_areas(columns: SortedColumns, sizes: np.ndarray, n: int, scores: np.ndarray) -> None:
    values, starts, labels = columns
    # For each class: its non-zero values, and the sum of their ranks, doubled and counted from the middle.
    seen, sums = np.empty(len(sizes)), np.empty(len(sizes))
    for j in range(len(scores)):
        seen[:], sums[:], zero_rank = 0, 0, 0
        for step, i in (1, starts[j]), (-1, starts[j + 1] - 1):
            passed = 0
            while starts[j] <= i < starts[j + 1] and step * values[i] < 0:
                stop = i + step
                while starts[j] <= stop < starts[j + 1] and values[stop] == values[i]:
                    stop += step
                run = abs(stop - i)
                for tied in range(i, stop, step):
                    seen[labels[tied]] += 1
                    sums[labels[tied]] += step * (2 * passed + run - n)
                i, passed = stop, passed + run
            zero_rank += step * passed
        for k in range(len(sizes)):
            excess = sums[k] + (sizes[k] - seen[k]) * zero_rank
            scores[j] += (1 + abs(excess) / (sizes[k] * (n - sizes[k]))) / (2 * len(sizes))


@kernel
def _gini_gains(columns: SortedColumns, sizes: np.ndarray, n: int, scores: np.ndarray) -> None:
    values, starts, labels = columns
    seen, all_squares = np.empty(len(sizes), np.int64), 0
    for size in sizes:
        all_squares += size * size
    for j in range(len(scores)):
        for step, i in (1, starts[j]), (-1, starts[j + 1] - 1):
            # The sums of squared class counts, behind the threshold and ahead of it.
            seen[:], passed, behind, ahead = 0, 0, 0, all_squares
            while starts[j] <= i < starts[j + 1] and step * values[i] < 0 and passed < n - 1:
                k = labels[i]
                behind += 2 * seen[k] + 1
                ahead -= 2 * (sizes[k] - seen[k]) - 1
                seen[k] += 1
                i, passed = i + step, passed + 1
                if not starts[j] <= i < starts[j + 1] or values[i] != values[i - step]:
                    scores[j] = max(scores[j], (behind / passed + ahead / (n - passed) - all_squares / n) / n)


class RankScore(Selector):
    reads = "blocks"
    statistic: ClassVar[Callable[[SortedColumns, np.ndarray, int, np.ndarray], None]]

    def rank(self, X: Matrix, y: Any, k: int) -> np.ndarray:
        sizes = np.bincount(y)

        def score(columns: SortedColumns) -> np.ndarray:
            scores = np.zeros(len(columns.starts) - 1)
            type(self).statistic(columns, sizes, len(y), scores)
            return scores

        return over_sorted_columns(X, y, score)


class RocArea(RankScore):
    """Area under the ROC curve, whichever way it points, averaged over each class against the rest."""

    statistic = _roc_areas


class GiniGain(RankScore):
    """The fall in Gini impurity at a column's best threshold."""

    statistic = _gini_gains
