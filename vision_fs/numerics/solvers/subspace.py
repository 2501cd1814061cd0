"""Row-sparse projections: lowering tr(WᵀXᵀLXW) + λΩ(W) under WᵀW = I, for an (n, n) matrix L.

Reweighting (see `l21`) bounds the objective by tr(WᵀAW), with A = XᵀLX + diag(δ) and δ_j = λ/(2s_j). A is
d × d and is never formed. Instead a step of block LOBPCG (Knyazev 2001) takes the best r directions among
W, its preconditioned residual and the last step. W is among them, so the trace cannot rise.
A step costs O(ndr + n²r + dr²).
"""

from collections.abc import Iterator

import numpy as np

from vision_fs.numerics.gram import lowest_eigenpairs, positive_eigenpairs, product
from vision_fs.numerics.matrices import column_blocks
from vision_fs.numerics.solvers.l21 import Step, row_norms

RELATIVE_SMOOTHING = 1e-6  # ε, as a share of the mean squared row norm r/d.
_DEPENDENT = 1e-10  # A search direction with less than this share of new squared length is dropped.
_STEPS_PER_BOUND = 2

LEAST_PENALTY = 1e-9
"""Keeps δ positive where the data give λ no scale, as when each class is one repeated point."""


class Subspace:
    """An orthonormal (d, r) W with its projection XW, starting at the best W for L in the span of the rows.

    r is `dimensions`, but at most the rank of X and half of d: at r = d every row of W has norm 1.
    """

    def __init__(self, X: np.ndarray, L: np.ndarray, dimensions: int) -> None:
        n, d = X.shape
        values, vectors = positive_eigenpairs(X @ X.T if n < d else X.T @ X)
        coordinates = vectors * np.sqrt(values) if n < d else product(X, vectors)
        r = min(dimensions, len(values), max(d // 2, 1))
        best = lowest_eigenpairs(coordinates.T @ L @ coordinates, r)[1]
        W = product(X.T, (vectors / np.sqrt(values)) @ best) if n < d else vectors @ best
        self.X, self.W = X, np.linalg.qr(W).Q
        self.projection = product(X, self.W)
        self.smoothing = RELATIVE_SMOOTHING * r / d
        self._last_step = np.empty((d, 0))

    def norms(self) -> np.ndarray:
        """Return s, whose sum is Ω(W)."""
        return row_norms(self.W, self.smoothing)

    def trace(self, L: np.ndarray) -> float:
        """Return tr(WᵀXᵀLXW)."""
        return float(np.vdot(self.projection, L @ self.projection))

    def improve(self, L: np.ndarray, delta: np.ndarray, diagonal: np.ndarray) -> None:
        """Take one step. `diagonal` is that of the positive part of XᵀLX, and only sets the pace."""
        W, projection = self.W, self.projection
        pulled = L @ projection
        theta, rotation = np.linalg.eigh(projection.T @ pulled + W.T @ (delta[:, None] * W))
        residual = product(self.X.T, pulled @ rotation) + (delta[:, None] - theta) * (W @ rotation)
        residual /= (delta + diagonal)[:, None] + np.maximum(-theta, 0)
        Z = _new_directions(W, np.hstack([residual, self._last_step]))
        basis, projected = np.hstack([W, Z]), np.hstack([projection, product(self.X, Z)])
        scaled = np.sqrt(delta)[:, None] * basis
        r = W.shape[1]
        best = np.linalg.eigh(projected.T @ (L @ projected) + scaled.T @ scaled)[1][:, :r]
        self.W, self.projection, self._last_step = basis @ best, projected @ best, Z @ best[r:]


def sparse_subspace(
    subspace: Subspace, L: np.ndarray, penalty: float, diagonal: np.ndarray
) -> Iterator[Step]:
    """Lower tr(WᵀXᵀLXW) + λΩ(W), round by round."""
    while True:
        delta = penalty / (2 * subspace.norms())
        for _ in range(_STEPS_PER_BOUND):
            subspace.improve(L, delta, diagonal)
        yield Step(subspace.W, subspace.trace(L) + penalty * subspace.norms().sum())


def quadratic_forms(X: np.ndarray, L: np.ndarray) -> np.ndarray:
    """Return fᵀLf for each column f, the diagonal of XᵀLX, for a positive semi-definite L."""
    L = L.astype(X.dtype, copy=False)
    forms = np.concatenate([np.einsum("ij,ij->j", block, L @ block) for _, block in column_blocks(X)])
    return np.maximum(forms, 0, dtype=np.float64)


def _new_directions(W: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of the part of Z outside W. A second pass removes the rounding."""
    Z = Z / np.maximum(row_norms(Z.T, 0), np.finfo(float).tiny)
    for _ in range(2):
        Z -= W @ (W.T @ Z)
        values, vectors = np.linalg.eigh(Z.T @ Z)
        kept = values > _DEPENDENT
        Z = Z @ (vectors[:, kept] / np.sqrt(values[kept]))
    return Z
