"""What the subset searches share: the choice of criterion, and a pool of columns small enough to search.

Each criterion can afford to value so many subsets. The pool is the most columns for which the search stays
within that, taken by Fisher score, or by Laplacian Score without labels. It is held in that order, so where
the criterion ties, as accuracies often do, the more relevant column wins.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator

from vision_fs.errors import VfsError, unknown
from vision_fs.evaluation.svm import LinearSVM
from vision_fs.numerics.checks import require_range
from vision_fs.numerics.matrices import dense, sample_rows, take_columns, take_rows
from vision_fs.numerics.memory import require_memory
from vision_fs.numerics.scaling import without_noise
from vision_fs.selection.base import Ranking, Selector
from vision_fs.selection.relevance import FisherScore
from vision_fs.selection.search import criteria
from vision_fs.selection.search.criteria import Criterion
from vision_fs.selection.spectral.criterion import cluster_criterion
from vision_fs.selection.spectral.filters import LaplacianScore

CriterionName = Literal["mahalanobis", "information", "consistency", "lda", "1nn", "svm", "cluster"]
CriterionChoice: TypeAlias = CriterionName | Callable[[np.ndarray, np.ndarray], float] | BaseEstimator

_NAMED: dict[str, type[Criterion]] = {
    "mahalanobis": criteria.Mahalanobis,
    "information": criteria.Information,
    "consistency": criteria.Consistency,
    "lda": criteria.Discriminant,
    "1nn": criteria.NearestNeighbour,
    "svm": criteria.Classifier,
    "cluster": criteria.Clustering,
}
_MOST_POOL = 2500
# A pool must be this many times k, or the pre-filter would be making the choice.
_LEAST_CHOICE = 1.25
_SVM_C = 4.0


class _LabelsOfCriterion:
    """A search needs labels, unless it has been given the clustering criterion."""

    def __get__(self, search: Any, _: type) -> str:
        return "unused" if search is not None and search.criterion == "cluster" else "required"


class SubsetSearch(Selector):
    """The subset leads `order_`, and columns that were never in the pool follow by their pre-filter score.

    criterion: a name, a scikit-learn classifier to cross-validate, or a function of (X[:, subset], y).
    pool: how many columns to search among, however long that takes.
    bins: for the criteria `information` and `consistency`.

    After `fit`, `value_` is the criterion of the subset.
    """

    criterion: CriterionChoice = "mahalanobis"
    pool: int | None = None
    bins: int = 5
    seed: int = 0

    labels = _LabelsOfCriterion()  # type: ignore[assignment]
    reads = "sparse"
    nested = False
    most_picks: ClassVar[int] = int(_MOST_POOL / _LEAST_CHOICE)

    @abstractmethod
    def search(self, J: Criterion, k: int) -> tuple[np.ndarray, dict[int, float]]:
        """Return the subset, and the score of each column that the search has ranked, best first."""

    @abstractmethod
    def evaluations(self, pool: int, k: int) -> int:
        """Return about how many subsets the search must value."""

    def usual_pool(self, k: int) -> int:
        """Return the size of the pool where the criterion can afford it."""
        return _MOST_POOL

    def rank(self, X: Any, y: Any, k: int) -> Ranking:
        require_range("seed", self.seed, 0, whole=True)
        require_range("bins", self.bins, 2, whole=True)
        (n, d), kind = X.shape, self._criterion_kind()
        size = self._pool_size(d, k, kind.budget)
        prefilter = LaplacianScore(k=1, seed=self.seed) if y is None else FisherScore(k=1)
        pool = prefilter.fit(X, y).order_[:size]
        if size < d:
            name = "Laplacian Score" if y is None else "Fisher score"
            self.notes_.append(f"pre-filtered to the best {size:,} of {d:,} columns by {name}")
        rows = sample_rows(n, kind.most_rows, y, self.seed)
        if len(rows) < n:
            self.notes_.append(f"subsets valued on a sample of {len(rows):,} of {n:,} rows")
        require_memory(16 * size * (6 * size + 4 * len(rows)), f"A pool of {size:,} columns", "Lower pool")
        values = dense(take_rows(take_columns(X, pool), rows))
        J = self._criterion(kind, values, None if y is None else np.unique(y[rows], return_inverse=True)[1])
        subset, ranked = self.search(J, k)
        self.value_ = J.value(subset)
        scores, picks = prefilter.scores_, pool[list(ranked)]
        scores[picks] = list(ranked.values())
        return Ranking(scores, picks)

    def _criterion_kind(self) -> type[Criterion]:
        if hasattr(self.criterion, "predict"):
            return criteria.Classifier
        if callable(self.criterion):
            return criteria.Function
        if str(self.criterion) not in _NAMED:
            raise unknown("criterion", str(self.criterion), _NAMED)
        return _NAMED[str(self.criterion)]

    def _criterion(self, kind: Any, X: np.ndarray, y: Any) -> Criterion:
        given: Any = self.criterion
        if kind is criteria.Function:
            return kind(X.shape[1], lambda columns: given(X[:, columns], y))
        if kind is criteria.Clustering:
            return kind(X.shape[1], cluster_criterion(X, self.seed, self.notes_))
        if kind is criteria.Classifier:
            return kind(X, y, self.seed, LinearSVM(C=_SVM_C) if given == "svm" else given)
        if issubclass(kind, criteria.PatternCriterion):
            return kind(X, y, self.bins)
        return kind(X, y, self.seed) if issubclass(kind, criteria.Accuracy) else kind(X, y)

    def _pool_size(self, d: int, k: int, budget: int) -> int:
        if self.pool is not None:
            require_range("pool", self.pool, k, whole=True)
            return min(self.pool, d)
        least = min(int(np.ceil(_LEAST_CHOICE * k)), d)
        sizes = range(min(max(self.usual_pool(k), least), d), least - 1, -1)
        size = next((size for size in sizes if self.evaluations(size, k) <= budget), None)
        if size is None or k > self.most_picks:
            raise VfsError(
                f"{type(self).__name__} would take too long to choose {k:,} columns by this criterion. "
                "Lower k, use a filter such as mrmr, or set pool=N to search N columns however long it takes."
            )
        return size


def by_importance(J: Criterion, subset: np.ndarray) -> dict[int, float]:
    """Return the fall in J if each member alone were removed, largest first."""
    members = np.flatnonzero(subset)
    falls = without_noise(J.value(subset)) - without_noise(
        J.flips(subset, members) if len(members) > 1 else [0.0]
    )
    return {members[place]: falls[place] for place in np.argsort(-falls, kind="stable")}
