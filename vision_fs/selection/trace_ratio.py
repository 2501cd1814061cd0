"""The trace-ratio criterion (Nie, Xiang, Jia, Zhang and Yan 2008).

Finds the k columns with the largest ρ = Σb_j / Σe_j. With labels, b and e are each column's scatter between
and within the classes, in its own units. Without, they are its spread fᵀΔf and its roughness fᵀLf on the
neighbour graph, at unit variance. Keeping the k largest b_j − ρe_j and updating ρ is Newton's method on a
convex piecewise-linear function, so a few O(d) rounds reach the exact optimum.
"""

from typing import Any

import numpy as np

from vision_fs.numerics.distances.graphs import roughness
from vision_fs.numerics.moments import class_moments
from vision_fs.numerics.scaling import unit_variance, without_noise
from vision_fs.selection.spectral.base import SparseGraphSelector

_LARGEST_RATIO = 1e15  # For a set of columns with no scatter within the classes at all.


class TraceRatio(SparseGraphSelector):
    """The k columns with the best joint ratio of scatter between classes, or neighbourhoods, to within.

    After `fit`, `objective_` holds ρ for each round. The graph's options apply only without labels.
    """

    labels = "optional"
    nested = False

    def rank(self, X: Any, y: np.ndarray | None, k: int) -> Any:
        if y is None:
            return super().rank(X, y, k)
        counts, means, variances = class_moments(X, y)
        between, within = counts @ (means - counts @ means / len(y)) ** 2, counts @ variances
        return self._best_ratio(without_noise(between), without_noise(within), k)

    def rank_sample(self, X: Any, y: None, k: int) -> np.ndarray:
        X = unit_variance(X)
        rough, spread = roughness(X, self.graph(X))
        return self._best_ratio(spread, rough, k)

    def _best_ratio(self, between: np.ndarray, within: np.ndarray, k: int) -> np.ndarray:
        within = np.maximum(within, between / _LARGEST_RATIO)
        scores, history = between / within, [-np.inf]
        while True:
            best = np.argpartition(-scores, k - 1)[:k]
            ratio = between[best].sum() / within[best].sum()
            if not ratio > history[-1]:
                self.objective_ = np.array(history[1:])
                return scores
            history.append(ratio)
            scores = between - ratio * within
