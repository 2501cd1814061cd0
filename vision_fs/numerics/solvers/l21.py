"""Regression with a penalty on whole rows of the (d, r) weights W, by iterative reweighting.

The penalty is the smoothed ℓ2,1 norm Ω(W) = Σ_j s_j, with s_j = √(‖w_j‖² + ε). The root is concave, so
Ω(V) ≤ Σ_j ‖v_j‖²/(2s_j) + a constant, with equality at V = W. Minimising that bound is a ridge regression
in which row j has the slack g_j = 2s_j/λ, and it cannot raise the true objective (Nie, Huang, Cai and
Ding 2010). Unwanted rows become tiny but never zero, so they keep an order.

A round costs O(nd·min(n, d)), and forms no square matrix wider than min(n, d).
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vision_fs.numerics.gram import product, weighted_gram

SMOOTHING = 1e-12
"""ε, for targets of about unit size."""

_LEAST_CORRELATION = 1e-9  # Stands in for λ_max where no column is correlated with any target.
_MOMENTUM = 0.8


class Step(NamedTuple):
    """What a solver yields each round: (d, r) weights, and the objective that they reach."""

    W: np.ndarray
    objective: float


def row_norms(W: np.ndarray, smoothing: float = SMOOTHING) -> np.ndarray:
    """Return s, whose sum is Ω(W)."""
    return np.sqrt(np.einsum("ij,ij->i", W, W) + smoothing)


def critical_penalty(X: np.ndarray, Y: np.ndarray) -> float:
    """Return λ_max, the least λ at which W = 0 minimises ‖XW − Y‖² + λΩ(W)."""
    return max(2 * float(row_norms(product(X.T, Y), 0).max()), _LEAST_CORRELATION)


class WeightedRidge:
    """Minimises Σ_i ‖x_iW − y_i‖²/e_i + Σ_j ‖w_j‖²/g_j on one X, for any Y, slack g and noise e."""

    def __init__(self, X: np.ndarray) -> None:
        self.X = X

    def solve(
        self, Y: np.ndarray, slack: np.ndarray, noise: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return W and the fit XW, in float64. Without `noise`, e = 1."""
        X = self.X
        if X.shape[0] < X.shape[1]:
            K = plus_diagonal(weighted_gram(X, slack), 1 if noise is None else noise)
            W = slack[:, None] * product(X.T, np.linalg.solve(K, Y))
        else:
            scatter = self._scatter if noise is None else weighted_gram(X.T, 1 / noise)
            targets = Y if noise is None else Y / noise[:, None]
            W = np.linalg.solve(plus_diagonal(scatter, 1 / slack), product(X.T, targets))
        return W, product(X, W)

    def solve_with_intercept(
        self, Y: np.ndarray, slack: np.ndarray, noise: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return W and the fit XW + b, for an intercept b that has no penalty."""
        # W is linear in the targets Y − b, so one solve for Y and for a column of ones gives it for any b.
        targets = np.c_[Y, np.ones(len(Y))]
        W, fit = self.solve(targets, slack, noise)
        mean_residuals = np.average(targets - fit, axis=0, weights=None if noise is None else 1 / noise)
        b = mean_residuals[:-1] / mean_residuals[-1]
        return W[:, :-1] - W[:, -1:] * b, fit[:, :-1] + (1 - fit[:, -1:]) * b

    def residual_matrix(self, slack: np.ndarray) -> np.ndarray:
        """Return M = (X diag(g) Xᵀ + I)⁻¹. With e = 1, MY is the residual and tr(YᵀMY) the minimum."""
        X = self.X
        if X.shape[0] < X.shape[1]:
            return np.linalg.inv(plus_diagonal(weighted_gram(X, slack), 1))
        return np.eye(len(X)) - X @ np.linalg.solve(plus_diagonal(self._scatter, 1 / slack), X.T)

    @cached_property
    def _scatter(self) -> np.ndarray:
        return self.X.T @ self.X


def sparse_regression(X: np.ndarray, Y: np.ndarray, penalty: float, robust: bool = False) -> Iterator[Step]:
    """Minimise ‖XW − Y‖² + λΩ(W), or Σ_i ‖x_iW − y_i‖ + λΩ(W) if `robust`. Both are convex.

    Plain reweighting shrinks an unwanted row by a steady factor, which can take hundreds of rounds. So the
    logarithms of the norms are carried on in the direction that they last moved. A round that this makes
    worse is taken again without it.
    """
    ridge, d = WeightedRidge(X), X.shape[1]

    def attempt(norms: np.ndarray) -> tuple[Step, np.ndarray]:
        """From the norms of W's rows, followed by the residual's if robust, to a step and its norms."""
        W, fit = ridge.solve(Y, 2 * norms[:d] / penalty, 2 * norms[d:] if robust else None)
        s, e = row_norms(W), row_norms(Y - fit)
        loss = e.sum() if robust else np.square(Y - fit).sum()
        return Step(W, float(loss + penalty * s.sum())), np.r_[s, e] if robust else s

    step, norms = attempt(np.ones(d + robust * len(X)))
    earlier = norms
    while True:
        yield step
        carried = np.maximum(norms * (norms / earlier) ** _MOMENTUM, np.sqrt(SMOOTHING))
        trial, reached = attempt(carried)
        if trial.objective > step.objective:
            trial, reached = attempt(norms)
        step, norms, earlier = trial, reached, norms


def plus_diagonal(gram: np.ndarray, diagonal: np.ndarray | float) -> np.ndarray:
    """Return a float64 sum, in which the addend is never so small that the Gram's rounding swamps it."""
    total = gram.astype(np.float64)
    total[np.diag_indices_from(total)] += np.maximum(diagonal, 8 * np.finfo(gram.dtype).eps * gram.diagonal())
    return total
