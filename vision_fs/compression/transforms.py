"""Linear transforms learnt from the data, each stored through a scalar quantiser.

Both cost one principal component analysis, O(nd·min(n, d)), and keep d floats for every value of the code.
"""

from typing import Any

import numpy as np

from vision_fs.compression.base import Codec, RankedCodec
from vision_fs.compression.quantiser import Quantiser
from vision_fs.compression.scalar import fit_scalar
from vision_fs.numerics.checks import require_range
from vision_fs.numerics.matrices import sample_rows
from vision_fs.numerics.memory import require_memory
from vision_fs.numerics.principal import MAX_SIDE, Principal, principal_axes, principal_scores

_MOST_NARROW_ROWS = 32_768
# LDA's ridge is chosen among these multiples of the mean variance of a component.
_SHRINKAGES = 10.0 ** np.arange(-4, 2.1, 0.5)


class Projection(Codec):
    """A codec whose transform is (x − mean)·axesᵀ, with axes made from the principal components."""

    def analysed(self, X: np.ndarray, y: Any = None) -> tuple[np.ndarray, Any]:
        """Return the rows to find the components from, and their labels: all, or a stated sample."""
        n, d = X.shape
        most = MAX_SIDE if d > MAX_SIDE else _MOST_NARROW_ROWS
        if n <= most:
            return X, y
        self.notes_.append(f"components found from {most:,} of {n:,} rows")
        rows = sample_rows(n, most, y, self.seed)
        return X[rows], None if y is None else y[rows]

    def set_axes(self, X: np.ndarray, principal: Principal, mixing: np.ndarray | None = None) -> None:
        """Make the transform give `principal.scores @ mixing` on the rows of X."""
        m = (principal.scores if mixing is None else mixing).shape[1]
        require_memory(4 * m * X.shape[1], f"A projection to {m:,} values", "Give fewer bytes")
        self.mean_ = X.mean(axis=0, dtype=np.float64).astype(X.dtype)
        self.axes_ = principal_axes(X, principal, mixing)

    def transform(self, X: np.ndarray) -> np.ndarray:
        return (X - self.mean_).astype(np.float32, copy=False) @ self.axes_.T


class PCA(Projection, RankedCodec):
    """The leading principal components."""

    def learn(self, X: np.ndarray, y: None) -> Quantiser:
        X, _ = self.analysed(X)
        principal = principal_scores(X, self.wanted)
        self.set_axes(X, principal)
        return fit_scalar(self.quantiser, principal.scores)

    def keep(self, m: int) -> None:
        self.axes_ = self.axes_[:m]


class LDA(PCA):
    """Linear discriminants, at most one fewer than the classes.

    The axes are the leading eigenvectors of the between-class covariance against the total covariance plus a
    ridge, which are also those against the within-class covariance plus that ridge. The ridge is `shrinkage`
    times the mean variance of a component; by default, the one with the least leave-one-out error in
    regressing the classes.
    """

    shrinkage: float | None = None

    labels = "required"

    def learn(self, X: np.ndarray, y: np.ndarray) -> Quantiser:  # type: ignore[override]
        if self.shrinkage is not None:
            require_range("shrinkage", self.shrinkage, 0, 1e9)
        X, y = self.analysed(X, y)
        _, y, sizes = np.unique(y, return_inverse=True, return_counts=True)
        variances, scores = principal = principal_scores(X)
        classes = ((y[:, None] == np.arange(len(sizes))) - sizes / len(y)) / np.sqrt(sizes * len(y))
        shrinkage = self.shrinkage
        if shrinkage is None:
            shrinkage = min(_SHRINKAGES, key=lambda value: _left_out_error(principal, classes, value))
            self.notes_.append(f"shrinkage {shrinkage:.2g}")
        whitening = (variances + shrinkage * variances.mean())[:, None] ** -0.5
        directions = np.linalg.svd(whitening * (scores.T @ classes), full_matrices=False)[0]
        mixing = whitening * directions[:, : min(self.wanted, len(sizes) - 1)]
        self.set_axes(X, principal, mixing)
        return fit_scalar(self.quantiser, (scores @ mixing).astype(np.float32))


def _left_out_error(principal: Principal, targets: np.ndarray, shrinkage: float) -> float:
    """Return the summed squared leave-one-out residuals of a ridge regression, from its leverages."""
    variances, scores = principal
    weighted = scores / (len(scores) * (variances + shrinkage * variances.mean()))
    leverages = 1 / len(scores) + np.einsum("ij,ij->i", weighted, scores)
    return float(np.sum(((targets - weighted @ (scores.T @ targets)) / (1 - leverages)[:, None]) ** 2))
