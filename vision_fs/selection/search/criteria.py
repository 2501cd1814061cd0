"""The criteria J(S) that a search can maximise. A subset S is a (d,) boolean mask with at least one member.

    mahalanobis   Σ_k p_k μ_kᵀ(Σ + 0.1·I)⁻¹μ_k, for standardised columns with covariance Σ and class means μ_k
    information   I(S; y), taking each pattern of bins as one value
    consistency   the share of rows whose class is the commonest among the rows with their pattern of bins
    lda, svm      mean per-class accuracy, cross-validated on five fixed folds
    1nn           mean per-class accuracy of the nearest other row, on standardised columns

The first three never fall when a column is added. An accuracy that a search has maximised is optimistic.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone

from vision_fs.errors import VfsError
from vision_fs.evaluation.splits import stratified_folds
from vision_fs.numerics.counts.binning import bin_edges
from vision_fs.numerics.distances.neighbours import nearest_neighbours
from vision_fs.numerics.information import mutual_information
from vision_fs.numerics.moments import class_moments
from vision_fs.numerics.scaling import standardise
from vision_fs.numerics.solvers.sweeps import SweepTable

# Added to the variances of standardised columns. The first also damps chance fits when k is near n; the
# second only keeps copies of a column from making the covariance singular.
_MAHALANOBIS_RIDGE = 0.1
_LDA_RIDGE = 1e-4


class Criterion(ABC):
    """J for the subsets of an (n, d) array's columns. Higher is better, and values are cached."""

    monotone: ClassVar[bool] = False
    budget: ClassVar[int] = 10_000
    """How many subsets a search may value, unless the user sets its pool."""
    most_rows: ClassVar[int] = 20_000

    def __init__(self, d: int) -> None:
        self.d = d
        self._known: dict[bytes, float] = {}

    @abstractmethod
    def measure(self, subset: np.ndarray) -> float:
        """Work out J."""

    def value(self, subset: np.ndarray) -> float:
        """Return J."""
        key = np.packbits(subset).tobytes()
        if key not in self._known:
            self._known[key] = self.measure(subset)
        return self._known[key]

    def flips(self, subset: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return J after each of `columns` alone is added to the subset, or removed if it is a member."""
        return np.array([self.value(subset ^ (np.arange(self.d) == j)) for j in columns])


class Function(Criterion):
    """Any function of column indices. Branch and bound takes it on trust that it is monotone."""

    monotone = True

    def __init__(self, d: int, function: Callable[[np.ndarray], float]) -> None:
        super().__init__(d)
        self.function = function

    def measure(self, subset: np.ndarray) -> float:
        value = float(self.function(np.flatnonzero(subset)))
        if not np.isfinite(value):
            raise VfsError(f"The criterion gave {value} for a subset. Make it return a finite number.")
        return value


class Clustering(Function):
    monotone = False
    budget = 30_000


class Mahalanobis(Criterion):
    monotone = True
    budget = 5_000_000

    def __init__(self, X: np.ndarray, y: np.ndarray) -> None:
        super().__init__(X.shape[1])
        Z = standardise(X, np.float64)
        counts, means, _ = class_moments(Z, y)
        self.table = SweepTable(_covariance(Z, _MAHALANOBIS_RIDGE), means.T * np.sqrt(counts / len(y)))

    def measure(self, subset: np.ndarray) -> float:
        return float(np.vdot(self.table.B[subset], self.table.solve(subset)))

    def flips(self, subset: np.ndarray, columns: np.ndarray) -> np.ndarray:
        pivots, swept = self.table.sweep_to(subset)
        return (
            np.vdot(self.table.B[subset], swept[subset]) + (swept[columns] ** 2).sum(axis=1) / pivots[columns]
        )


class PatternCriterion(Criterion):
    """A pattern is named by the sum of a random 64-bit key for each of its bins. Two clash once in 10¹⁹."""

    monotone = True
    budget = 100_000
    most_rows = 5000

    def __init__(self, X: np.ndarray, y: np.ndarray, bins: int) -> None:
        super().__init__(X.shape[1])
        edges = bin_edges(X, bins)
        keys = np.random.default_rng(0).integers(1 << 64, size=edges.shape, dtype=np.uint64)
        self.keys = np.sum([key * (edge < X) for key, edge in zip(keys, edges, strict=True)], 0).T.copy()
        self.y = y

    def table(self, subset: np.ndarray) -> np.ndarray:
        """Return the counts of patterns against classes."""
        names, patterns = np.unique(self.keys[subset].sum(axis=0), return_inverse=True)
        classes = self.y.max() + 1
        return np.bincount(patterns * classes + self.y, minlength=len(names) * classes).reshape(-1, classes)


class Information(PatternCriterion):
    def measure(self, subset: np.ndarray) -> float:
        return float(mutual_information(self.table(subset)))


class Consistency(PatternCriterion):
    def measure(self, subset: np.ndarray) -> float:
        return self.table(subset).max(axis=1).sum() / len(self.y)


class Accuracy(Criterion):
    """`worth` is what each row adds to the mean per-class accuracy if it is classed rightly."""

    def __init__(self, X: np.ndarray, y: np.ndarray, seed: int) -> None:
        super().__init__(X.shape[1])
        self.X, self.y, sizes = X, y, np.bincount(y)
        self.worth = 1 / (sizes[y] * len(sizes))
        self.folds = stratified_folds(np.arange(len(y)), y, seed)


class NearestNeighbour(Accuracy):
    budget = 30_000
    most_rows = 500

    def measure(self, subset: np.ndarray) -> float:
        nearest = nearest_neighbours(standardise(self.X[:, subset]), 1).indices[:, 0]
        return self.worth @ (self.y[nearest] == self.y)


class Classifier(Accuracy):
    """Any scikit-learn classifier, fitted afresh for every subset and fold."""

    budget = 3000
    most_rows = 2000

    def __init__(self, X: np.ndarray, y: np.ndarray, seed: int, classifier: Any) -> None:
        super().__init__(X, y, seed)
        self.classifier = classifier

    def measure(self, subset: np.ndarray) -> float:
        X, total = self.X[:, subset], 0.0
        for fitted, held in self.folds:
            known = self.y[fitted]
            if (known == known[0]).all():
                guesses = known[0]
            else:
                guesses = clone(self.classifier).fit(X[fitted], known).predict(X[held])
            total += self.worth[held] @ (guesses == self.y[held])
        return total


class Discriminant(Accuracy):
    """Linear discriminant analysis, whose score for class k is xᵀΣ⁻¹μ_k − μ_kᵀΣ⁻¹μ_k/2 + log p_k.

    Each fold has a sweep table of its within-class covariance Σ, its class means and its held-out rows, so
    valuing a neighbouring subset costs O(nc), with no new fit.
    """

    budget = 250_000
    most_rows = 2000

    def __init__(self, X: np.ndarray, y: np.ndarray, seed: int) -> None:
        super().__init__(X, y, seed)
        Z = standardise(X, np.float64)
        self.models = []
        for fitted, held in self.folds:
            classes, known = np.unique(y[fitted], return_inverse=True)
            counts, means, _ = class_moments(Z[fitted], known)
            table = SweepTable(
                _covariance(Z[fitted] - means[known], _LDA_RIDGE), np.vstack([means, Z[held]]).T
            )
            self.models.append((held, classes, np.log(counts), table))

    def measure(self, subset: np.ndarray) -> float:
        total = 0.0
        for held, classes, priors, table in self.models:
            scores = _class_scores(table.B[subset], table.solve(subset), priors)
            total += self.worth[held] @ (classes[scores.argmax(axis=0)] == self.y[held])
        return total

    def flips(self, subset: np.ndarray, columns: np.ndarray) -> np.ndarray:
        totals = np.zeros(len(columns))
        for held, classes, priors, table in self.models:
            pivots, swept = table.sweep_to(subset)
            means, rows = np.split(swept[columns], [len(classes)], axis=1)
            best, guesses = np.full(rows.shape, -np.inf), np.zeros(rows.shape, np.int64)
            for c, before in enumerate(_class_scores(table.B[subset], swept[subset], priors)):
                mean = means[:, c, None]
                after = before + (rows - mean / 2) * (mean / pivots[columns, None])
                np.putmask(guesses, after > best, classes[c])
                np.maximum(best, after, out=best)
            totals += (guesses == self.y[held]) @ self.worth[held]
        return totals


def _class_scores(vectors: np.ndarray, solved: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Return (classes, rows) scores, given the subset's means then rows, and Σ⁻¹ times them."""
    forms = solved[:, : len(priors)].T @ vectors
    return forms[:, len(priors) :] + (priors - forms.diagonal() / 2)[:, None]


def _covariance(deviations: np.ndarray, ridge: float) -> np.ndarray:
    return deviations.T @ deviations / len(deviations) + ridge * np.eye(deviations.shape[1])
