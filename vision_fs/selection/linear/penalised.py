"""Models whose ℓ1 penalty leaves most weights at zero. `numerics.solvers.l1` has the solver.

Unless its strength is given, the penalty is lowered from the value that keeps no column until k are in use.
Those lead the ranking, by the size of their weights. The others follow by how near they are to entering,
with scores from −1 to 0. The columns are standardised as they are read, so X is never made dense, and
is copied only to centre a column with a large offset.
"""

from abc import abstractmethod
from functools import partial
from typing import Any

import numpy as np

from vision_fs.numerics.checks import require_range
from vision_fs.numerics.memory import require_memory
from vision_fs.numerics.solvers.l1 import Design, SparseModel, solve, squared_error, squared_hinge
from vision_fs.selection.base import Selector

_STRENGTHS = (1e-9, 1e9)


def one_against_rest(y: np.ndarray, d: int) -> np.ndarray:
    """Return an (r, n) mask of each class's rows, for a model of d columns. Two classes need only one row."""
    r = y.max() + 1 if y.max() > 1 else 1
    require_memory(40 * r * (len(y) + d), f"A model of {r:,} classes", "Check that the labels are classes")
    return y == np.arange(r)[:, None]


class PenalisedModel(Selector):
    """tolerance: how far the optimality conditions may be off, as a share of the penalty.

    After `fit`, `penalty_` is λ, and `objective_` is the loss plus the penalty there.
    """

    tolerance: float = 1e-3

    reads = "sparse"
    nested = False

    @abstractmethod
    def models(self, members: np.ndarray) -> list[SparseModel]:
        """Return the problems, given `one_against_rest`."""

    @abstractmethod
    def fixed_penalty(self, n: int) -> float | None:
        """Return λ if the user has set it."""

    def rank(self, X: Any, y: Any, k: int) -> np.ndarray:
        require_range("tolerance", self.tolerance, 1e-10, 0.5)
        models, penalty = self.models(one_against_rest(y, X.shape[1])), self.fixed_penalty(len(y))
        solution = solve(Design(X, standardise=True), models, self.tolerance, penalty, k)
        self.penalty_ = solution.penalty
        self.objective_ = sum(model.objective(solution.penalty) for model in models)
        if (used := np.count_nonzero(solution.sizes)) < k:
            self.notes_.append(
                f"columns with a weight: {used:,}; the rest follow by how near they are to one"
            )
        if not solution.converged:
            self.notes_.append(f"stopped short of tolerance={self.tolerance:g}")
        return solution.scores


class Lasso(PenalisedModel):
    """Least squares on the class indicators, with a penalty that keeps few columns.

    Minimises ‖Y − XW‖²/(2n) + alpha·Σ_j ‖w_j‖ for centred one-hot Y (Tibshirani 1996). With over two classes
    this is the multi-task lasso, so they share their columns. Two classes keep at most n columns.
    """

    alpha: float | None = None

    def l1_share(self) -> float:
        """Return the part of alpha that is λ. The rest weighs Σ_j ‖w_j‖²/2."""
        return 1.0

    def models(self, members: np.ndarray) -> list[SparseModel]:
        loss = partial(squared_error, members - members.mean(axis=1, keepdims=True))
        return [SparseModel(loss, members.shape, ridge=1 / self.l1_share() - 1)]

    def fixed_penalty(self, n: int) -> float | None:
        if self.alpha is None:
            return None
        require_range("alpha", self.alpha, *_STRENGTHS)
        return self.alpha * self.l1_share()


class ElasticNet(Lasso):
    """The lasso with a ridge term, which keeps correlated columns together.

    The penalty is alpha·Σ_j (a‖w_j‖ + (1 − a)‖w_j‖²/2), where a is `l1_ratio` (Zou and Hastie 2005).
    """

    l1_ratio: float = 0.5

    def l1_share(self) -> float:
        require_range("l1_ratio", self.l1_ratio, 1e-3, 1)
        return self.l1_ratio


class L1Svm(PenalisedModel):
    """Linear SVMs with an ℓ1 penalty, one for each class against the rest.

    Each minimises ‖w‖₁ + C Σ max(0, 1 − y_i f_i)², with a free intercept (Bradley and Mangasarian 1998, with
    the hinge squared). The score is Σ|w_j| over the classes, and λ is 1/(2nC).
    """

    C: float | None = None

    def models(self, members: np.ndarray) -> list[SparseModel]:
        # With no column in use, the best intercept is the mean of the signs.
        signs = np.where(members, 1.0, -1.0)
        return [
            SparseModel(partial(squared_hinge, row), (1, len(row)), intercept=row.mean()) for row in signs
        ]

    def fixed_penalty(self, n: int) -> float | None:
        if self.C is None:
            return None
        require_range("C", self.C, *_STRENGTHS)
        return 1 / (2 * n * self.C)
