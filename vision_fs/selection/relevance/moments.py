"""Scores from each class's count n_k, mean μ_k and variance v_k (which divides by n_k), in one O(nd) pass.

    t       = |μ_1 − μ_0| / √(v_1/n_1 + v_0/n_0)        (Liu and He, equations 1.1 to 1.3)
    Fisher  = Σ n_k(μ_k − μ)² / Σ n_k v_k               the ANOVA F times (c − 1)/(n − c)
    Pearson = |correlation with a class's indicator|

With more than two classes, t and Pearson take the largest value of one class against the rest. For t,
a class of under ten rows then takes the variance pooled over the classes: its own can be near zero by chance,
and among many such classes the largest t would measure only that.
A column that parts the classes with no spread inside them scores infinity.
"""

from abc import abstractmethod
from typing import Any

import numpy as np

from vision_fs.numerics.matrices import CACHED_VALUES, Matrix, is_sparse, spans
from vision_fs.numerics.moments import class_moments
from vision_fs.selection.base import Selector

_FEW_ROWS = 10


def _weighted_sum(counts: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Sum down the classes. BLAS could round two equal columns differently, and break their tie."""
    return np.einsum("k,kj->j", counts[:, 0], values)


class MomentScore(Selector):
    reads = "blocks"

    @abstractmethod
    def score_moments(self, counts: np.ndarray, gaps: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Return the scores, given (c, 1) n_k, and (c, columns) μ_k − μ and v_k."""

    def survey(self, X: Matrix, y: Any) -> np.ndarray:
        """The moments show which columns vary, so only a sparse or faulty matrix is read again."""
        with np.errstate(invalid="ignore", over="ignore"):
            _, means, variances = self._moments = class_moments(X, y)
            spread = variances.sum(axis=0)
        if is_sparse(X) or not np.isfinite(spread).all():
            return super().survey(X, y)
        return (spread > 0) | (means != means[0]).any(axis=0)

    def rank(self, X: Matrix, y: Any, k: int) -> np.ndarray:
        moments, scores = self._moments, np.empty(X.shape[1])
        del self._moments
        counts = moments.counts[:, None].astype(np.float64)
        for columns in spans(len(scores), CACHED_VALUES // len(counts)):
            gaps = moments.means[:, columns] - moments.means[0, columns]
            gaps -= _weighted_sum(counts, gaps) / len(y)
            with np.errstate(divide="ignore", invalid="ignore"):
                scores[columns] = self.score_moments(counts, gaps, moments.variances[:, columns])
        return scores


class FisherScore(MomentScore):
    """Spread of the class means against the spread within classes."""

    def score_moments(self, counts: np.ndarray, gaps: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return _weighted_sum(counts, gaps**2) / _weighted_sum(counts, variances)


class TTest(MomentScore):
    """The t statistic of the class that stands furthest from the rest.

    welch: divide the variances by n_k − 1, which gives Welch's statistic.
    """

    welch: bool = False

    def score_moments(self, counts: np.ndarray, gaps: np.ndarray, variances: np.ndarray) -> np.ndarray:
        others = counts.sum() - counts
        other_gaps = -counts * gaps / others
        if len(counts) == 2:
            other_variances = variances[::-1]
        else:
            squares = counts * (variances + gaps**2)
            other_variances = np.maximum((squares.sum(axis=0) - squares) / others - other_gaps**2, 0)
            pooled = _weighted_sum(counts, variances) / max(counts.sum() - len(counts), 1)
            variances = np.where(counts < _FEW_ROWS, pooled, variances)
        own, rest = (np.maximum(size - bool(self.welch), 1) for size in (counts, others))
        return np.fmax.reduce(np.abs(gaps - other_gaps) / np.sqrt(variances / own + other_variances / rest))


class Pearson(MomentScore):
    """The largest correlation with membership of a class."""

    def score_moments(self, counts: np.ndarray, gaps: np.ndarray, variances: np.ndarray) -> np.ndarray:
        shares = counts / counts.sum()
        variance = (shares * (variances + gaps**2)).sum(axis=0)
        return np.sqrt((gaps**2 * shares / (1 - shares)).max(axis=0) / variance)
