"""The sum of sign(x − threshold) for each column in each class, from one pass down the rows."""

import numpy as np

from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import Matrix, row_blocks
from vision_fs.numerics.memory import require_memory


def sign_sums(X: Matrix, thresholds: np.ndarray, y: np.ndarray | None = None) -> np.ndarray:
    """Return (c, d) int32: the values above less those below. Without y there is one class."""
    y = np.zeros(X.shape[0], np.int64) if y is None else y
    c, d = int(y.max()) + 1, X.shape[1]
    require_memory(4 * c * d, f"Counting {d:,} columns in {c:,} classes", "Check that the labels are classes")
    sums, thresholds = np.zeros((c, d), np.int32), thresholds.astype(X.dtype)
    for rows, block in row_blocks(X):
        # Rows go class by class, so that a class's sums stay in cache.
        _add_signs(np.ascontiguousarray(block), thresholds, y[rows], np.argsort(y[rows]), sums)
    return sums


@kernel
def _add_signs(
    X: np.ndarray, thresholds: np.ndarray, y: np.ndarray, order: np.ndarray, sums: np.ndarray
) -> None:
    for i in order:
        x, total = X[i], sums[y[i]]
        for j in range(len(x)):
            total[j] += np.int32(x[j] > thresholds[j]) - np.int32(x[j] < thresholds[j])
