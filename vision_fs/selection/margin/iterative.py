"""I-Relief (Sun 2007) and LOGO (Sun, Todorovic and Goodison 2010): neighbours under the learnt weights.

Under the distance Σ_j w_j|x_ij − x_lj|, hits and misses get probabilities proportional to exp(−distance/σ).
Row i's margin is the vector z_i = E|x_i − miss| − E|x_i − hit|. Each round finds the margins, O(n²d), and
from them new weights. No objective falls across rounds, so `changes_` records how far w moved in each.

There are two departures. The papers' rounds can swing between two states for ever, so here each swing halves
the stride towards the new weights, which leaves the fixed points as they were. And while over 2,048 columns
are left, each round sets the worse half aside; those are ranked by how long they lasted.
"""

from abc import abstractmethod
from typing import Any

import numpy as np

from vision_fs.numerics.checks import require_range
from vision_fs.numerics.distances.hits import SoftNeighbours, soft_neighbours
from vision_fs.numerics.distances.manhattan import Factors, RangeScaled, factors_where
from vision_fs.numerics.distances.sparse_manhattan import range_scaled
from vision_fs.numerics.solvers.l1 import Design, SparseModel, logistic, solve
from vision_fs.selection.base import Ranking
from vision_fs.selection.sampled import IterativeSelector

# A neighbour with less than this share of an even probability is left out: 0.1% of the mass at most.
_NEGLIGIBLE = 1e-3
_LEAST_WIDTH = 1e-9
# I-Relief's default width, as a share of the spread of distances. At twice this it misses XOR.
_WIDTH_SHARE = 0.25
_FULL_COLUMNS = 2048
_LOGISTIC_TOLERANCE = 1e-3
# A round that undoes more than this share of the one before is swinging about the solution.
_SWING = 0.5


class IterativeMargin(IterativeSelector):
    """Stops when a round moves w by under `tolerance` times its length, or after `rounds`."""

    tolerance: float = 1e-3

    @abstractmethod
    def start(self, Z: RangeScaled) -> np.ndarray:
        """Check the options, set `width_`, and return the first weights."""

    @abstractmethod
    def refit(self, Z: RangeScaled, pool: np.ndarray, near: SoftNeighbours) -> tuple[np.ndarray, np.ndarray]:
        """Return the new weights and the scores of the columns in `pool`."""

    def rank_sample(self, X: Any, y: Any, k: int) -> Ranking:
        Z, d = range_scaled(X), X.shape[1]
        w, scores, order, size = self.start(Z), np.zeros(d), np.arange(d), d
        step, stride = np.zeros(d), 1.0
        self.width_: float
        self.changes_: list[float] = []
        for _ in range(self.rounds):
            pool, fitted = np.sort(order[:size]), np.zeros(d)
            fitted[pool], scores[pool] = self.refit(Z, pool, soft_neighbours(Z.distances(w), y, self.width_))
            order[:size] = pool[np.argsort(-scores[pool], kind="stable")]
            previous, step = step, fitted - w
            self.changes_.append(float(np.linalg.norm(step)))
            if self.changes_[-1] <= self.tolerance * np.linalg.norm(fitted) or not fitted.any():
                break
            if step @ previous < -_SWING * (previous @ previous):
                stride /= 2
            size = min(size, max(size // 2, _FULL_COLUMNS))
            w += stride * step
            w[order[size:]] = 0
        else:
            self.note_unfinished()
        if len(pool) < d:
            self.notes_.append(f"narrowed to {len(pool):,} of {d:,} columns, by half a round")
        return Ranking(scores, order)


def _thinned(C: np.ndarray) -> Factors:
    return factors_where(np.abs(C) > _NEGLIGIBLE / len(C), np.arange(len(C)), C)


class IRelief(IterativeMargin):
    """Relief repeated under its own weights, with soft neighbours and outliers discounted.

    With γ_i the share of row i's kernel mass that falls on hits, ν = mean γ_i z_i and w = ν⁺/‖ν⁺‖. The score
    is ν. By default σ, the `width`, is a quarter of the standard deviation of the first round's distances.
    """

    width: float | None = None

    def start(self, Z: RangeScaled) -> np.ndarray:
        (n, d), width = Z.shape, self.width
        w = np.full(d, d**-0.5)
        if width is None:
            width = max(_WIDTH_SHARE * Z.distances(w)[np.tri(n, k=-1, dtype=bool)].std(), _LEAST_WIDTH)
            self.notes_.append(f"width {width:.3g}")
        require_range("width", width, _LEAST_WIDTH, 1e9)
        self.width_ = width
        return w

    def refit(self, Z: RangeScaled, pool: np.ndarray, near: SoftNeighbours) -> tuple[np.ndarray, np.ndarray]:
        scale = near.hit_share.max() or 1
        C = (near.misses - near.hits) * (near.hit_share / scale)[:, None]
        # A difference is the same from either end, so each pair is taken once.
        margin = Z.mean_margins(_thinned(np.tril(C + C.T, -1)), pool)
        positive = np.maximum(margin, 0)
        return positive / (np.linalg.norm(positive) or 1), margin * scale


class Logo(IterativeMargin):
    """Sparse weights that give the rows a large local margin, by ℓ1 logistic regression.

    Each round minimises Σ log(1 + exp(−wᵀz_i)) + λΣw_j over w ≥ 0, where λ is `penalty` and σ is `width`.
    The score is w_j or, where that is zero, how far the column is from entering (negative).
    """

    tolerance: float = 1e-2
    width: float = 2.0
    penalty: float = 1.0

    def start(self, Z: RangeScaled) -> np.ndarray:
        require_range("width", self.width, _LEAST_WIDTH, 1e9)
        require_range("penalty", self.penalty, 1e-6, 1e9)
        self.width_ = self.width
        return np.ones(Z.shape[1])

    def refit(self, Z: RangeScaled, pool: np.ndarray, near: SoftNeighbours) -> tuple[np.ndarray, np.ndarray]:
        margins = np.hstack(list(Z.margins(_thinned(near.misses - near.hits), pool)))
        model = SparseModel(logistic, (1, len(margins)), positive=True)
        solution = solve(Design(margins, standardise=False), [model], _LOGISTIC_TOLERANCE, self.penalty)
        return solution.sizes, solution.scores
