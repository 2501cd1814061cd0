"""Searches that add or remove one column at a time: forward, backward, and floating (Pudil et al. 1994)."""

import numpy as np

from vision_fs.numerics.scaling import without_noise
from vision_fs.numerics.solvers.greedy import pick_greedily
from vision_fs.selection.search.base import SubsetSearch, by_importance
from vision_fs.selection.search.criteria import Criterion

_BACKWARD_POOL = 1000
# Floating search could in theory visit every subset, so it may take back this many columns for each of the k.
_REMOVALS = 4


def _forward_evaluations(pool: int, k: int) -> int:
    return k * (2 * pool - k + 1) // 2


def _best_flip(J: Criterion, subset: np.ndarray, columns: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the best value and subset that adding or removing one of `columns` gives, the first if tied."""
    values = without_noise(J.flips(subset, columns))
    return values.max(), subset ^ (np.arange(J.d) == columns[values.argmax()])


class ForwardSearch(SubsetSearch):
    """From nothing, add the column that raises the criterion most."""

    def evaluations(self, pool: int, k: int) -> int:
        return _forward_evaluations(pool, k)

    def search(self, J: Criterion, k: int) -> tuple[np.ndarray, dict[int, float]]:
        def additions(picks: list[int]) -> np.ndarray:
            subset, values = np.isin(np.arange(J.d), picks), np.zeros(J.d)
            values[~subset] = without_noise(J.flips(subset, np.flatnonzero(~subset)))
            return values

        scores, picks = pick_greedily(additions([]), additions, k)
        return np.isin(np.arange(J.d), picks), {pick: scores[pick] for pick in picks}


class BackwardSearch(SubsetSearch):
    """From every column, remove the one that the criterion misses least."""

    def usual_pool(self, k: int) -> int:
        return _BACKWARD_POOL

    def evaluations(self, pool: int, k: int) -> int:
        return (pool * (pool + 1) - k * (k - 1)) // 2

    def search(self, J: Criterion, k: int) -> tuple[np.ndarray, dict[int, float]]:
        subset = np.ones(J.d, bool)
        value, falls = J.value(subset), {}
        for _ in range(J.d - k):
            # Among equals the last column goes, which is the least relevant.
            after, smaller = _best_flip(J, subset, np.flatnonzero(subset)[::-1])
            falls[int((subset ^ smaller).argmax())] = value - after
            value, subset = after, smaller
        return subset, by_importance(J, subset) | dict(reversed(falls.items()))


class FloatingSearch(SubsetSearch):
    """Forward search that takes columns back whenever that gives the best subset yet of a smaller size."""

    def evaluations(self, pool: int, k: int) -> int:
        return 3 * _forward_evaluations(pool, k)

    def search(self, J: Criterion, k: int) -> tuple[np.ndarray, dict[int, float]]:
        records = {0: (-np.inf, np.zeros(J.d, bool))}
        size, removals = 0, _REMOVALS * k
        while size < k:
            subset = records[size][1]
            larger = _best_flip(J, subset, np.flatnonzero(~subset))
            size += 1
            if size not in records or larger[0] > records[size][0]:
                records[size] = larger
            while size > 2 and removals:
                subset = records[size][1]
                smaller = _best_flip(J, subset, np.flatnonzero(subset)[::-1])
                if smaller[0] <= records[size - 1][0]:
                    break
                size, removals = size - 1, removals - 1
                records[size] = smaller
        if not removals:
            self.notes_.append(f"went only forward after taking back {_REMOVALS * k:,} columns")
        return records[k][1], by_importance(J, records[k][1])
