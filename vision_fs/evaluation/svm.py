"""One-against-rest linear SVMs that choose their own C.

The rows are centred and scaled to a mean squared length of 1, so that C means the same for bits, floats and
any units. C is chosen by mean per-class accuracy on rows held out of the training set, climbing by factors
of 4; on many rows the climb ends when it no longer gains. Where the columns' spreads differ widely, as
in a table of mixed units, the same held-out rows decide whether to standardise them. `svm_solvers` has the
objective and the costs.
"""

import logging
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from vision_fs.errors import VfsError
from vision_fs.estimator import Estimator
from vision_fs.evaluation.linear_model import LinearModel
from vision_fs.evaluation.splits import deal
from vision_fs.evaluation.svm_solvers import Solver, make_solver
from vision_fs.numerics.bits import PackedBits
from vision_fs.numerics.checks import class_numbers, require_finite_columns, require_range
from vision_fs.numerics.matrices import LazyMatrix, Matrix, State
from vision_fs.numerics.memory import require_memory
from vision_fs.numerics.moments import class_moments

_GRID = 4.0 ** np.arange(-2, 6)
_FOLDS = 3
# Further folds are skipped once this many rows have been held out.
_ENOUGH_HELD_OUT = 2000
# Steps without a gain end the climb: never on few rows, being cheap; at once on many, being sure.
_FEW_ROWS, _MANY_ROWS = 2000, 30_000
# Comparing values of C needs less precision than the final fit.
_SEARCH_TOLERANCE = 0.15
_SEARCH_PASSES = 200
# Each factor of 4 away from C = 1 has to earn this accuracy times 1/√(held-out rows), a fifth of the noise.
_STEP_PRICE = 0.08
# Columns are tried standardised too if the widest has this many times the spread of the narrowest twentieth.
_UNEVEN_SPREAD = 30


class _Trial(NamedTuple):
    merit: float
    C: float


class LinearSVM(ClassifierMixin, Estimator):
    """A linear SVM for arrays, sparse matrices, packed codes and files larger than memory.

    After `fit`: `classes_`, `coef_` and `intercept_` as in scikit-learn and in the units of X; `C_`, the C
    that was used; `standardised_`; and `n_iter_`, the passes that the final fit took.
    """

    C: float | None = None
    tol: float = 0.03
    max_iter: int = 5000
    seed: int = 0

    def fit(self, X: Any, y: Any) -> Self:
        """Train on the rows of X, (n, d), and their labels."""
        if self.C is not None:
            require_range("C", self.C, 1e-9, 1e9)
        require_range("tol", self.tol, 1e-6, 1)
        require_range("max_iter", self.max_iter, 1, whole=True)
        require_range("seed", self.seed, 0, whole=True)
        X = self._validate(X, reset=True)
        classes, y = self._classes(y, X.shape[0])
        # Two classes are one problem, in which the second is the positive one.
        targets = np.where(y[:, None] == np.arange(len(classes) == 2, len(classes)), np.int8(1), np.int8(-1))

        solvers = list(_solvers(X, self.seed))
        if self.C is not None and len(solvers) == 1:
            choice, self.C_ = 0, float(self.C)
        else:
            grid = _GRID if self.C is None else [self.C]
            trials = [_search(solver, targets, y, grid, self.seed) for solver in solvers]
            choice = int(np.argmax([trial.merit for trial in trials]))
            self.C_ = float(trials[choice].C)
        solver, self.standardised_ = solvers[choice], choice == 1

        solver.pose(targets)
        self.n_iter_, converged = solver.solve(self.C_, float(self.tol), int(self.max_iter))
        if not converged:
            logging.getLogger(__name__).warning("The SVM stopped short of its tolerance, at C = %g.", self.C_)
        w, b = solver.weights()
        self.classes_, self.coef_ = classes, (w * solver.Z.scale).astype(X.dtype)
        self.intercept_ = b - self.coef_ @ solver.Z.shift.astype(np.float64)
        return self

    def _validate(self, X: Any, reset: bool) -> Matrix:
        if not isinstance(X, LazyMatrix):
            floats = [np.float64, np.float32]
            return validate_data(
                self, X, reset=reset, accept_sparse="csr", dtype=floats, ensure_all_finite=False
            )
        if reset:
            self.n_features_in_ = X.shape[1]
        return X

    def _classes(self, y: Any, n: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the sorted classes, and the number of each row's."""
        if y is None:
            raise VfsError("LinearSVM requires y to be passed, but the target y is None. Give labels.")
        y = column_or_1d(y, warn=True)
        if len(y) != n:
            raise VfsError(f"There are {n} rows but {len(y)} labels. Give one label a row.")
        classes, numbers = class_numbers(y)
        job = f"An SVM for {len(classes):,} classes and {n:,} rows"
        require_memory(
            12 * len(classes) * (n + 3 * self.n_features_in_), job, "Check that the labels are classes"
        )
        order = np.argsort(classes)
        return classes[order], np.argsort(order)[numbers]

    @property
    def model(self) -> LinearModel:
        """The fitted classifier by itself."""
        check_is_fitted(self, "coef_")
        return LinearModel(self.classes_, self.coef_, self.intercept_)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return (n, classes) scores, or for two classes (n,) scores in favour of the second."""
        scores = self.model.scores(self._validate(X, reset=False))
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Return the class of each row."""
        return self.model.predict(self._validate(X, reset=False))

    def state(self) -> State:
        """Return what `from_state` needs. `LinearModel.from_state` reads it too, without scikit-learn."""
        return self.model.state() | {"C": self.C_}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Return the fitted classifier that `state` came from."""
        svm, model = cls(C=state["C"]), LinearModel.from_state(state)
        svm.classes_, svm.coef_, svm.intercept_ = model.classes, model.coef, model.intercept
        svm.C_, svm.n_features_in_ = state["C"], model.coef.shape[1]
        return svm

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _solvers(X: Matrix, seed: int) -> Iterator[Solver]:
    """Yield a solver on the columns in their own proportions, then perhaps one on standardised columns."""
    _, (mean,), (variance,) = class_moments(X)
    require_finite_columns(np.isfinite(mean + variance))
    yield make_solver(X, mean, variance, np.full(len(mean), (variance.sum() or 1) ** -0.5), seed)
    varying = np.sort(variance[variance > 0])
    uneven = len(varying) and varying[-1] > _UNEVEN_SPREAD**2 * varying[len(varying) // 20]
    if uneven and not isinstance(X, PackedBits):
        scale = np.where(variance > 0, len(varying) * variance, np.inf) ** -0.5
        yield make_solver(X, mean, variance, scale, seed)


def _search(solver: Solver, targets: np.ndarray, y: np.ndarray, grid: Any, seed: int) -> _Trial:
    """Return the best C of a rising grid. All folds are solved together, each C starting from the last."""
    n, problems = targets.shape
    fold = deal(y, _FOLDS, seed)
    folds = min(_FOLDS, -(-_ENOUGH_HELD_OUT * _FOLDS // n))
    held = np.flatnonzero(fold < folds)
    shares = 1 / np.bincount(y[held])[y[held]]
    solver.pose(np.hstack([targets * (fold != number)[:, None] for number in range(folds)]))
    patience = len(grid) if n <= _FEW_ROWS else 2 if n <= _MANY_ROWS else 1
    trials: list[_Trial] = []
    for C in grid:
        converged = solver.solve(C, _SEARCH_TOLERANCE, _SEARCH_PASSES).converged
        f = solver.outputs(held).reshape(len(held), folds, problems)[np.arange(len(held)), fold[held]]
        guesses = f.argmax(axis=1) if problems > 1 else f[:, 0] > 0
        price = _STEP_PRICE * abs(np.log2(C) / 2) / np.sqrt(len(held))
        trials.append(_Trial(np.average(guesses == y[held], weights=shares) - price, C))
        if not converged or len(trials) - 1 - trials.index(max(trials)) >= patience:
            break
    return max(trials)
