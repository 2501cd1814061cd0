"""The Selector contract: a subclass fills `rank`; this class validates, orders and transforms."""

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from vision_fs.errors import VfsError
from vision_fs.estimator import Estimator
from vision_fs.numerics.checks import class_numbers, require_range, varying_columns
from vision_fs.numerics.matrices import LazyMatrix, Matrix, dense, fitting_sample, take_columns


class Ranking(NamedTuple):
    """A result whose order is not that of its scores: `picks` come first, then the rest by score."""

    scores: np.ndarray
    picks: Sequence[int] | np.ndarray = ()


class Selector(SelectorMixin, Estimator):
    """Ranks the columns of a matrix and keeps the best `k`.

    After `fit`:
        order_: (d,) every column, best first. Ties go to the lower index, and constant columns are last.
        scores_: (d,) by column; higher is better. For a greedy method, the criterion when it was picked.
        notes_: what the method decided by itself, such as a pre-filter, a sample or a number of clusters.
    """

    k: int = 10

    labels: ClassVar[Literal["required", "optional", "unused"]] = "required"
    reads: ClassVar[Literal["dense", "sparse", "blocks"]] = "dense"
    """What `rank` can take: an array; a CSR matrix too; or any Matrix, even on disk, read in blocks."""
    nested: ClassVar[bool] = True
    """Whether the best m for a larger k are also the answer for k = m, so that one fit serves every size."""

    @abstractmethod
    def rank(self, X: Any, y: Any, k: int) -> np.ndarray | Ranking:
        """Return a (d,) score for each column, or a Ranking. Never write to X.

        X is finite, float32 or float64, and C-ordered if it is an array. It has no constant column unless
        `reads` is "blocks", and then their scores may be NaN. y holds int64 class numbers from 0, or is
        None. 1 <= k <= d.
        """

    def survey(self, X: Matrix, y: Any) -> np.ndarray:
        """Return the (d,) mask of columns that vary, refusing NaN and infinity. Called before `rank`."""
        return varying_columns(X)

    def for_bits(self, thresholds: np.ndarray) -> "Selector":
        """Return the selector to fit when each column will be stored as one bit about its threshold."""
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        """Rank the columns of X, (n, d), using the class labels y if the method takes them."""
        require_range("k", self.k, 1, whole=True)
        self.notes_: list[str] = []
        X, y = self._validate(X, y)
        if self.reads != "blocks":
            X, y = fitting_sample(X, y, self.notes_)
        varying = self.survey(X, y)
        if self.k > len(varying):
            warnings.warn(
                f"k = {self.k}, but there are only {len(varying)} columns: all are kept.", stacklevel=2
            )
        if not varying.any():
            warnings.warn("Every column is constant, so they stay in their own order.", stacklevel=2)
        scores, picks = (
            self._rank_varying(X, y, varying) if varying.any() else Ranking(np.zeros(len(varying)))
        )
        # An infinite score (classes apart, with no spread) becomes the largest float, which JSON can hold.
        self.scores_ = np.nan_to_num(scores)
        self.scores_[~varying] = self.scores_[varying].min(initial=0)
        place = np.full(len(varying), len(picks))
        place[np.asarray(picks, np.intp)] = np.arange(len(picks))
        self.order_ = np.lexsort((-self.scores_, place, ~varying))
        return self

    def _validate(self, X: Any, y: Any) -> tuple[Matrix, np.ndarray | None]:
        if y is None and self.labels == "required":
            raise VfsError(
                f"{type(self).__name__} needs labels (it requires y to be passed, but the target y is None). "
                "Give labels, or use an unsupervised selector."
            )
        if isinstance(X, LazyMatrix):
            self.n_features_in_ = X.shape[1]
        else:
            floats = (
                [np.float32] if self.reads == "blocks" and _small_integers(X) else [np.float64, np.float32]
            )
            X = validate_data(self, X, accept_sparse="csr", dtype=floats, order="C", ensure_all_finite=False)
        if X.shape[0] < 2:
            raise VfsError("There is only 1 sample. At least two rows are needed.")
        if y is None or self.labels == "unused":
            return X, None
        y = column_or_1d(y)
        if len(y) != X.shape[0]:
            raise VfsError(f"There are {X.shape[0]} rows but {len(y)} labels. Give one label a row.")
        return X, class_numbers(y)[1]

    def _rank_varying(self, X: Matrix, y: np.ndarray | None, varying: np.ndarray) -> Ranking:
        """Call `rank` on what it can take, and return its result in terms of all the columns."""
        columns = np.arange(len(varying)) if self.reads == "blocks" else np.flatnonzero(varying)
        if len(columns) < len(varying):
            X = take_columns(X, columns)
        result = self.rank(dense(X) if self.reads == "dense" else X, y, int(min(self.k, len(columns))))
        ranking = result if isinstance(result, Ranking) else Ranking(result)
        scores = np.zeros(len(varying))
        scores[columns] = ranking.scores
        if np.isnan(scores[varying]).any():
            raise VfsError(f"{type(self).__name__} gave scores that are not numbers. Rescale the columns.")
        return Ranking(scores, columns[np.asarray(ranking.picks, np.intp)])

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "order_")
        mask = np.zeros(len(self.order_), bool)
        mask[self.order_[: self.k]] = True
        return mask

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = self.labels == "required"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _small_integers(X: Any) -> bool:
    """Say whether X is an array of integers that float32 holds exactly, in half the memory of float64."""
    if not isinstance(X, np.ndarray) or X.dtype.kind not in "biu":
        return False
    return max(-int(X.min(initial=0)), int(X.max(initial=0))) <= 1 << 24
