"""I-Relief (Sun 2007) and LOGO (Sun, Todorovic and Goodison 2010): neighbours under the learnt weights.

Under the distance Σ_j w_j|x_ij − x_lj|, hits and misses get probabilities proportional to exp(−distance/σ).
Row i's margin is the vector z_i = E|x_i − miss| − E|x_i − hit|. Each round finds the margins, O(n²d), and
from them new weights. No objective falls across rounds, so `changes_` records how far w moved in each.

The papers' rounds can swing between two states for ever. Here each swing halves the stride that is taken
towards the new weights, which leaves the fixed points as they were.
"""

from abc import abstractmethod
from typing import Any

import numpy as np

from vision_fs.numerics.checks import require_range
from vision_fs.numerics.hits import soft_neighbours
from vision_fs.numerics.l1 import Design, SparseModel, logistic, solve
from vision_fs.numerics.manhattan import Factors, RangeScaled, factors_where
from vision_fs.selection.base import Ranking
from vision_fs.selection.sampled import SampledSelector

# A neighbour with less than this share of an even probability is left out: 0.1% of the mass at most.
_NEGLIGIBLE = 1e-3
_LEAST_WIDTH = 1e-9
_WIDTH_SHARE = 0.25
# On more columns than this, each round of LOGO sets aside the worse half.
_FULL_COLUMNS = 2048
_LOGISTIC_TOLERANCE = 1e-3
# A round that undoes more than this share of the one before is swinging about the solution.
_SWING = 0.5


class IterativeMargin(SampledSelector):
    """Stops when a round moves w by under `tolerance` times its length, or after `rounds`."""

    rounds: int = 30
    tolerance: float = 1e-3

    @abstractmethod
    def weigh(self, Z: RangeScaled, y: np.ndarray, k: int) -> np.ndarray | Ranking:
        """Run rounds until `finished`."""

    def rank_sample(self, X: Any, y: Any, k: int) -> np.ndarray | Ranking:
        require_range("rounds", self.rounds, 1, 10_000, whole=True)
        require_range("tolerance", self.tolerance, 0)
        self.changes_: list[float] = []
        return self.weigh(RangeScaled(X), y, k)

    def finished(self, before: np.ndarray, after: np.ndarray) -> bool:
        """Record a round's weights, and say whether it is the last."""
        self.changes_.append(float(np.linalg.norm(after - before)))
        if self.changes_[-1] <= self.tolerance * np.linalg.norm(after) or not after.any():
            return True
        if len(self.changes_) == self.rounds:
            self.notes_.append(f"stopped at rounds={self.rounds}, short of tolerance={self.tolerance:g}")
        return len(self.changes_) == self.rounds


class _Stride:
    def __init__(self) -> None:
        self.share, self.last = 1.0, np.zeros(1)

    def towards(self, w: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        step = fitted - w
        if (step * self.last).sum() < -_SWING * (self.last @ self.last):
            self.share /= 2
        self.last = step
        return w + self.share * step


def _thinned(C: np.ndarray) -> Factors:
    return factors_where(np.abs(C) > _NEGLIGIBLE / len(C), np.arange(len(C)), C)


class IRelief(IterativeMargin):
    """Relief repeated under its own weights, with soft neighbours and outliers discounted.

    With γ_i the share of row i's kernel mass that falls on hits, ν = mean γ_i z_i and w = ν⁺/‖ν⁺‖. The score
    is ν. By default σ, the `width`, is half the standard deviation of the first round's distances.
    """

    width: float | None = None

    def weigh(self, Z: RangeScaled, y: np.ndarray, k: int) -> np.ndarray:
        w = np.full(Z.shape[1], Z.shape[1] ** -0.5)
        distances, width, stride = Z.distances(w), self.width, _Stride()
        if width is None:
            width = max(distances[~np.eye(len(y), dtype=bool)].std() * _WIDTH_SHARE, _LEAST_WIDTH)
            self.notes_.append(f"width {width:.3g}")
        require_range("width", width, _LEAST_WIDTH, 1e9)
        while True:
            hits, misses, inliers = soft_neighbours(distances, y, width)
            scale = inliers.max() or 1
            factors = (misses - hits) * (inliers / scale)[:, None]
            # A difference is the same from either end, so each pair is taken once.
            margin = Z.mean_margins(_thinned(np.tril(factors + factors.T, -1))) * scale
            fitted = np.maximum(margin, 0)
            fitted /= np.linalg.norm(fitted) or 1
            if self.finished(w, fitted):
                return margin
            w = stride.towards(w, fitted)
            distances = Z.distances(w)


class Logo(IterativeMargin):
    """Sparse weights that give the rows a large local margin, by ℓ1 logistic regression.

    Each round minimises Σ log(1 + exp(−wᵀz_i)) + λΣw_j over w ≥ 0, where λ is `penalty` and σ is `width`.
    The score is w_j or, where that is zero, how far the column is from entering (negative). The paper drops
    such columns at once; here only the worse half goes each round, and only while over 2,048 are left.
    """

    tolerance: float = 1e-2
    width: float = 2.0
    penalty: float = 1.0

    def weigh(self, Z: RangeScaled, y: np.ndarray, k: int) -> Ranking:
        require_range("width", self.width, _LEAST_WIDTH, 1e9)
        require_range("penalty", self.penalty, 1e-6, 1e9)
        n, d = Z.shape
        w, scores = np.ones(d), np.zeros(d)
        order, size, stride = np.arange(d), d, _Stride()
        while True:
            pool = np.sort(order[:size])
            hits, misses, _ = soft_neighbours(Z.distances(w), y, self.width)
            margins = Design(np.hstack(list(Z.margins(_thinned(misses - hits), pool))), standardise=False)
            model = SparseModel(logistic, (1, n), positive=True)
            solution = solve(margins, [model], _LOGISTIC_TOLERANCE, self.penalty)
            fitted = np.zeros(d)
            fitted[pool], scores[pool] = solution.sizes, solution.scores
            order[:size] = pool[np.argsort(-solution.scores, kind="stable")]
            if self.finished(w, fitted):
                return Ranking(scores, order)
            w = stride.towards(w, fitted)
            size = min(size, max(size // 2, _FULL_COLUMNS, np.count_nonzero(fitted)))
