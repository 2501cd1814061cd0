"""The nearest-neighbour classifier, on any matrices, a block at a time."""

import numpy as np

from vision_fs.numerics.matrices import Matrix, row_blocks
from vision_fs.numerics.moments import class_moments

_BLOCK_ROWS = 2048
_BLOCK_VALUES = 1 << 24


def nearest_rows(queries: Matrix, X: Matrix, standardise: bool) -> np.ndarray:
    """Return the index of the row of X nearest each query, by Euclidean distance. Ties go to the lower."""
    _, (mean,), (variance,) = class_moments(X)
    scale = np.where(variance > 0, variance if standardise else variance.sum(), np.inf) ** -0.5
    size = min(_BLOCK_VALUES, _BLOCK_ROWS * X.shape[1])

    def placed(block: np.ndarray) -> np.ndarray:
        return ((block - mean) * scale).astype(np.float32)

    nearest = np.zeros(queries.shape[0], np.intp)
    least = np.full(queries.shape[0], np.inf)
    for rows, block in row_blocks(X, size):
        points = placed(block)
        half_norms = np.einsum("ij,ij->i", points, points) / 2
        for some, asked in row_blocks(queries, size):
            gaps = half_norms - placed(asked) @ points.T
            is_nearer = gaps.min(axis=1) < least[some]
            nearest[some][is_nearer] = rows.start + gaps.argmin(axis=1)[is_nearer]
            np.minimum(least[some], gaps.min(axis=1), out=least[some])
    return nearest
