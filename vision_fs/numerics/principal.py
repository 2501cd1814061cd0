"""Principal components, through whichever of XXᵀ and XᵀX is smaller: O(nd·min(n, d) + min(n, d)³)."""

from typing import NamedTuple

import numpy as np

from vision_fs.numerics.gram import centre, centred_gram, positive_eigenpairs
from vision_fs.numerics.matrices import Matrix, column_blocks, row_blocks
from vision_fs.numerics.moments import class_moments

MAX_SIDE = 4096
"""Callers sample this many rows of a matrix that has more rows and more columns: the cost is cubic."""


class Principal(NamedTuple):
    """The components that stand above rounding, largest first."""

    variances: np.ndarray
    """(r,) float64."""
    scores: np.ndarray
    """(n, r) float32: the centred rows along each axis."""


def principal_scores(X: Matrix, most: int | None = None) -> Principal:
    """Return the leading components of X, which may be on disk."""
    n, d = X.shape
    if n <= d:
        values, vectors = positive_eigenpairs(centred_gram(X))
        return Principal(values[:most] / n, (vectors[:, :most] * np.sqrt(values[:most])).astype(np.float32))
    mean = class_moments(X).means[0]
    centred = (block - mean for _, block in row_blocks(X))
    values, axes = positive_eigenpairs(sum((block.T @ block for block in centred), np.zeros((d, d))))
    scores = [((block - mean) @ axes[:, :most]).astype(np.float32) for _, block in row_blocks(X)]
    return Principal(values[:most] / n, np.concatenate(scores))


def principal_axes(X: np.ndarray, principal: Principal, mixing: np.ndarray | None = None) -> np.ndarray:
    """Return (m, d) float32 axes that take the centred rows to `scores @ mixing`, or else to the scores."""
    duals = principal.scores / (len(X) * principal.variances)
    duals = (duals if mixing is None else duals @ mixing).astype(X.dtype)
    axes = np.empty((duals.shape[1], X.shape[1]), np.float32)
    for columns, block in column_blocks(X):
        axes[:, columns] = duals.T @ centre(block, X.dtype.type)
    return axes
