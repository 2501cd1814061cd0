"""Linear models with an ℓ1 penalty, by proximal Newton steps on a working set of columns.

    minimise  loss(XW + b) + λ Σ_j (‖w_j‖ + ridge·‖w_j‖²/2)

With one output ‖w_j‖ is |w_j|; with several, a column is used by all of them or by none. A column can stay
at zero while the length of its gradient is at most λ. One product with X finds those that cannot, and the
worst join the working set. On its m columns the loss is replaced by a quadratic, which coordinate descent
minimises through the m × m Gram matrix, at a cost that does not depend on n or d. It finds the signs quickly
but crawls among correlated columns, so with one output the weights for those signs are then solved for.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.special import expit

from vision_fs.numerics.gram import product
from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import dense, is_sparse, take_columns
from vision_fs.numerics.memory import require_memory
from vision_fs.numerics.scaling import near_origin
from vision_fs.numerics.threads import serial_blas

_LEAST_ENTRANTS = 30
# A working set of fewer values than this is not worth a look at the memory.
_SMALL_SET = 1 << 22
# A path waits at its λ while more than this share of a working set is in use.
_CROWDED = 0.8
_MOST_CHECKS = 200
_NEWTON_STEPS = 20
_DESCENTS = 100
_LEAST_EPOCHS = 10
_HALVINGS = 30
# Keeps a column's step finite where the loss is flat on all its rows.
_DAMPING = 1e-10
# Each step down a path multiplies λ by a factor in this range, and the path ends at this share of its start.
_PATH_FACTORS = (0.3, 0.7)
_PATH_END = 1e-3


class Expansion(NamedTuple):
    """A loss at some (r, n) outputs: its value, (r, n) slopes, and (n,) curvatures."""

    value: float
    slopes: np.ndarray
    curvatures: np.ndarray


Loss = Callable[[np.ndarray], Expansion]


def squared_error(targets: np.ndarray, outputs: np.ndarray) -> Expansion:
    """Expand Σ (output − target)²/(2n)."""
    errors, n = outputs - targets, outputs.shape[1]
    return Expansion(np.vdot(errors, errors) / (2 * n), errors / n, np.full(n, 1 / n))


def squared_hinge(signs: np.ndarray, outputs: np.ndarray) -> Expansion:
    """Expand Σ max(0, 1 − sign·output)²/(2n)."""
    shortfalls, n = np.maximum(1 - signs * outputs, 0), outputs.shape[1]
    return Expansion(
        np.vdot(shortfalls, shortfalls) / (2 * n), signs * shortfalls / -n, (shortfalls[0] > 0) / n
    )


def logistic(outputs: np.ndarray) -> Expansion:
    """Expand Σ log(1 + exp(−output))."""
    doubts = expit(-outputs)
    return Expansion(np.logaddexp(0, -outputs).sum(), -doubts, doubts[0] * (1 - doubts[0]))


class Design:
    """The columns of an array or sparse matrix, standardised as they are read if `standardise` is set."""

    def __init__(self, X: Any, standardise: bool) -> None:
        self.X, self.shift, self.scale = X, np.zeros(X.shape[1]), np.ones(X.shape[1])
        if standardise:
            self.X, self.shift, variance = near_origin(X)
            self.scale = 1 / np.sqrt(np.maximum(variance, np.finfo(float).tiny))

    def read(self, columns: np.ndarray) -> np.ndarray:
        """Return (columns, n) float64 values."""
        return ((dense(take_columns(self.X, columns)) - self.shift[columns]) * self.scale[columns]).T

    def correlate(self, slopes: np.ndarray) -> np.ndarray:
        """Return the (r, d) products of (r, n) slopes with every column."""
        sums = slopes @ self.X if is_sparse(self.X) else product(self.X.T, slopes.T).T
        return (sums - slopes.sum(axis=1, keepdims=True) * self.shift) * self.scale


class SparseModel:
    """One problem with r outputs. `weights` is (r, m), for the `columns` of its working set.

    An `intercept`, given by its starting value, is one more member: column −1, all ones, and not penalised.
    """

    def __init__(
        self,
        loss: Loss,
        shape: tuple[int, int],
        intercept: float | None = None,
        ridge: float = 0,
        positive: bool = False,
    ) -> None:
        self.loss, self.ridge, self.positive = loss, ridge, positive
        (r, n), m = shape, int(intercept is not None)
        self.columns, self.values = np.full(m, -1), np.ones((m, n))
        self.weights = np.full((r, m), intercept or 0.0)
        self.expansion = loss(self.weights @ self.values)
        self.converged = True

    def sizes(self, d: int) -> np.ndarray:
        """Return (d,) ‖w_j‖."""
        return np.bincount(self.columns + 1, _lengths(self.weights), d + 1)[1:]

    def crowded(self) -> bool:
        """Say whether so much of the working set is in use that it may be holding columns back."""
        return int(self.weights.any(axis=0).sum()) > _CROWDED * len(self.columns)

    def pull(self, gradient: np.ndarray) -> np.ndarray:
        """Return, for each column of a gradient, the least λ that holds a zero weight at zero."""
        return -gradient[0] if self.positive else _lengths(gradient)

    def admit(self, design: Design, pulls: np.ndarray, bound: float) -> bool:
        """If an outsider pulls above `bound`, swap the set's unused columns for those that pull hardest."""
        real, pulling = self.columns >= 0, pulls > bound
        pulling[self.columns[real]] = False
        if not pulling.any():
            return False
        kept, candidates = self.weights.any(axis=0) | ~real, pulls.copy()
        candidates[self.columns[kept & real]] = -np.inf
        room = min(max(int(kept.sum()), _LEAST_ENTRANTS), len(pulls) - int((kept & real).sum()))
        least = np.partition(candidates, -room)[-room]
        entrants = np.flatnonzero(candidates >= least)
        entrants = entrants[np.argsort(-candidates[entrants], kind="stable")[:room]]
        self.columns = np.append(self.columns[kept], entrants)
        m, n = len(self.columns), self.values.shape[1]
        if m * (m + n) > _SMALL_SET:
            require_memory(24 * m * (m + n), f"A linear model of {m:,} columns", "Keep fewer")
        self.values = np.vstack([self.values[kept], design.read(entrants)])
        self.weights = np.hstack([self.weights[:, kept], np.zeros((len(self.weights), len(entrants)))])
        return True

    def refit(self, penalty: float, tolerance: float) -> None:
        """Minimise over the working set, until no optimality condition is off by over tolerance·λ."""
        penalties = penalty * (self.columns >= 0)
        for _ in range(_NEWTON_STEPS):
            gradient = self.expansion.slopes @ self.values.T + self.ridge * penalties * self.weights
            self.converged = self._violation(gradient, penalties) <= tolerance * penalty
            if self.converged:
                return
            curvatures = self.expansion.curvatures
            if (curvatures == curvatures[0]).all():
                gram = self.values @ self.values.T * curvatures[0]
            else:
                curved = np.flatnonzero(curvatures)
                scaled = self.values.take(curved, axis=1) * np.sqrt(curvatures[curved])
                gram = scaled @ scaled.T
            gram.flat[:: len(gram) + 1] += self.ridge * penalties + _DAMPING
            target, gradient = self.weights.copy(), np.ascontiguousarray(gradient)
            # A descent is given about as much work as solving for its signs would take.
            epochs = _LEAST_EPOCHS + len(gram) // 50
            for _ in range(_DESCENTS):
                imbalance = _descend(gram, gradient, target, penalties, self.positive, epochs)
                if imbalance <= tolerance * penalty / 4:
                    break
                if len(target) == 1:
                    with serial_blas():
                        _solve_for_signs(gram, gradient[0], target[0], penalties)
            self._step_towards(target, penalties)

    def objective(self, penalty: float) -> float:
        """Return the loss plus the penalty."""
        return self.expansion.value + self._price(self.weights, penalty * (self.columns >= 0))

    def _price(self, weights: np.ndarray, penalties: np.ndarray) -> float:
        sizes = _lengths(weights)
        return penalties @ (sizes + self.ridge * sizes**2 / 2)

    def _violation(self, gradient: np.ndarray, penalties: np.ndarray) -> float:
        sizes = _lengths(self.weights)
        imbalance = _lengths(gradient + penalties * self.weights / np.where(sizes > 0, sizes, 1))
        return np.where(sizes > 0, imbalance, self.pull(gradient) - penalties).max(initial=0)

    def _step_towards(self, target: np.ndarray, penalties: np.ndarray) -> None:
        before = self.expansion.value + self._price(self.weights, penalties)
        for _ in range(_HALVINGS):
            expansion = self.loss(target @ self.values)
            if expansion.value + self._price(target, penalties) <= before:
                self.weights, self.expansion = target, expansion
                return
            target = (target + self.weights) / 2


class Solution(NamedTuple):
    """λ, and by column over all the models: Σ ‖w_j‖, and the greatest pull."""

    penalty: float
    sizes: np.ndarray
    pulls: np.ndarray
    converged: bool

    @property
    def scores(self) -> np.ndarray:
        """Σ ‖w_j‖ for a column in use; for another, the share of λ by which it falls short, negated."""
        return np.where(self.sizes > 0, self.sizes, np.minimum(self.pulls / self.penalty - 1, 0))


def solve(
    design: Design, models: list[SparseModel], tolerance: float, penalty: float | None = None, wanted: int = 0
) -> Solution:
    """Fit the models at one λ or, if it is None, lower λ until together they use `wanted` columns."""
    d, pulls = design.X.shape[1], _pulls(design, models)
    start = max(pulls.max(), np.finfo(float).eps)
    penalty, end = (start, start * _PATH_END) if penalty is None else (penalty, penalty)
    sizes, settled = np.zeros(d), False
    grown: list[SparseModel] = []
    for _ in range(_MOST_CHECKS):
        short = np.count_nonzero(sizes) < wanted and penalty > end
        lowering = short and not any(model.crowded() for model in grown)
        if lowering:
            # Fewer columns enter than are pulling, so aim at twice as many as are missing.
            waiting = np.sort(pulls.max(axis=0)[sizes == 0])[-2 * (wanted - np.count_nonzero(sizes)) :][0]
            penalty = max(penalty * np.clip(waiting / penalty, *_PATH_FACTORS), end)
        bound = penalty * (1 + tolerance)
        grown = [model for model, own in zip(models, pulls, strict=True) if model.admit(design, own, bound)]
        if settled := not grown and not short:
            break
        for model in models if lowering else grown:
            model.refit(penalty, tolerance)
        pulls, sizes = _pulls(design, models), np.sum([model.sizes(d) for model in models], axis=0)
    return Solution(penalty, sizes, pulls.max(axis=0), settled and all(model.converged for model in models))


def _pulls(design: Design, models: list[SparseModel]) -> np.ndarray:
    gradients = np.split(
        design.correlate(np.vstack([model.expansion.slopes for model in models])), len(models)
    )
    return np.array([model.pull(gradient) for model, gradient in zip(models, gradients, strict=True)])


def _lengths(columns: np.ndarray) -> np.ndarray:
    return np.abs(columns[0]) if len(columns) == 1 else np.sqrt(np.einsum("ij,ij->j", columns, columns))


def _solve_for_signs(gram: np.ndarray, gradient: np.ndarray, w: np.ndarray, penalties: np.ndarray) -> None:
    """Move w to the minimum for its present signs. A weight that reaches zero on the way stays there."""
    for _ in range(_LEAST_EPOCHS):
        used = w.nonzero()[0]
        if not len(used):
            return
        rows, start = gram[used], w[used]
        _, step, failed = dposv(rows[:, used], -gradient[used] - np.copysign(penalties[used], start))
        if failed:
            return
        shrinkage = -step / start
        first = shrinkage.argmax()
        if shrinkage[first] > 1:
            step /= shrinkage[first]
            step[first] = -start[first]
        w[used] += step
        gradient += step @ rows
        if shrinkage[first] <= 1:
            return


@kernel
def _descend(
    gram: np.ndarray, gradient: np.ndarray, W: np.ndarray, penalties: np.ndarray, positive: bool, epochs: int
) -> float:
    """Step on each column of W in turn, updating the gradient. Return the last epoch's largest imbalance."""
    free = np.empty(len(W))
    for _ in range(epochs):
        largest = 0.0
        for j in range(len(gram)):
            row, squares = gram[j], 0.0
            for r in range(len(W)):
                free[r] = W[r, j] * row[j] - gradient[r, j]
                squares += free[r] ** 2
            held = squares <= penalties[j] ** 2 or (positive and free[0] < 0)
            factor = 0.0 if held else (1 - penalties[j] / np.sqrt(squares)) / row[j]
            for r in range(len(W)):
                change = factor * free[r] - W[r, j]
                if change != 0:
                    W[r, j], slopes = factor * free[r], gradient[r]
                    largest = max(largest, abs(change) * row[j])
                    for other in range(len(row)):
                        slopes[other] += change * row[other]
    return largest
