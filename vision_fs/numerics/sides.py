"""How many values of each column lie below and above its threshold, by class, in one pass down the rows."""

import numpy as np

from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import Matrix, row_blocks
from vision_fs.numerics.memory import require_memory


def count_sides(X: Matrix, thresholds: np.ndarray, y: np.ndarray | None = None) -> np.ndarray:
    """Return (2, c, d) int32 counts, below then above, for classes from 0. Without y there is one."""
    y = np.zeros(X.shape[0], np.int64) if y is None else y
    c, d = int(y.max()) + 1, X.shape[1]
    require_memory(8 * c * d, f"Counting {d:,} columns in {c:,} classes", "Check that the labels are classes")
    counts = np.zeros((2, c, d), np.int32)
    for rows, block in row_blocks(X):
        _count(np.ascontiguousarray(block), thresholds.astype(block.dtype), y[rows], counts)
    return counts


@kernel
def _count(X: np.ndarray, thresholds: np.ndarray, y: np.ndarray, counts: np.ndarray) -> None:
    for i in range(len(X)):
        x, below, above = X[i], counts[0, y[i]], counts[1, y[i]]
        for j in range(len(x)):
            below[j] += x[j] < thresholds[j]
            above[j] += x[j] > thresholds[j]
