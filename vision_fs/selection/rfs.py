"""Robust feature selection (Nie, Huang, Cai and Ding 2010).

    minimise  Σ_i ‖x_iW − y_i‖ + γΩ(W)

X is standardised, the y_i are centred one-hot labels, and Ω is the ℓ2,1 norm. The residuals are not squared,
which limits the pull of outliers. A round costs O(nd·min(n, d)).
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from vision_fs.numerics.memory import require_memory
from vision_fs.numerics.solvers.l21 import Step, sparse_regression
from vision_fs.selection.row_sparse import RowSparseSelector, require_weights


class RFS(RowSparseSelector):
    """Robust regression on the labels, with a penalty that drops whole columns.

    `sparsity` is γ.
    """

    sparsity: float = 1.0

    square_matrices = 0
    most_rows = 4000

    def row_limit(self, X: Any) -> int:
        """A narrow X is solved through d × d matrices, so its rows cost only d² each."""
        d = X.shape[1]
        return max(super().row_limit(X), int(self.most_work / d**2) if d <= self.most_rows else 0)

    def steps(self, X: np.ndarray, y: np.ndarray) -> Iterator[Step]:
        require_weights(sparsity=self.sparsity)
        classes = y.max() + 1
        needed = 8 * (6 * classes * sum(X.shape) + 4 * min(X.shape) ** 2)
        require_memory(needed, f"Regressing {len(X):,} rows on {classes:,} classes", "Lower max_rows")
        Y = y[:, None] == np.arange(classes)
        return sparse_regression(X, Y - Y.mean(axis=0), self.sparsity, robust=True)
