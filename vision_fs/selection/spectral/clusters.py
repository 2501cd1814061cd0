"""Cluster targets and a row-sparse regression on them, each updated in turn. Ω is the ℓ2,1 norm.

    JELSR  tr(YᵀL̂Y) + α(‖XW − Y‖² + λΩ(W)), with YᵀY = I                Hou, Nie, Yi and Wu 2011
    NDFS   tr(FᵀL̂F) + α(‖Ŷ − F‖² + λΩ(W))                               Li, Yang, Liu, Zhou and Lu 2012
    RSFS   tr(FᵀL̂F) + α(‖Ŷ + Z − F‖² + λΩ(W) + 2τ‖Z‖₁)                  Shi, Du and Shen 2014
    CGSSL  tr(FᵀL̂F) + α(‖Ŷ − F‖² + λΩ(W) + γ‖W − T‖²), rank T = c/2     Li, Liu, Yang, Zhou and Lu 2014
    RUFS   tr(FᵀL̂F) + α(Σ‖ŷ_i − F_i‖ + λΩ(W)) + Σ‖x̃_i − F_iB‖, B ≥ 0    Qian and Zhai 2013

Ŷ is XW plus an intercept, α is `fit_weight`, and F is a non-negative cluster indicator (see `Indicator`).
The papers differ in their graphs and solvers; here all use L̂ and one multiplicative update for F.
A round costs O(nd·min(n, d)), and O(n³) more for JELSR. Only JELSR's objective is proved never to rise.
"""

from collections.abc import Iterator

import numpy as np

from vision_fs.numerics.distances.graphs import normalised
from vision_fs.numerics.gram import lowest_eigenpairs, product
from vision_fs.numerics.solvers.indicator import Indicator
from vision_fs.numerics.solvers.l21 import SMOOTHING, Step, WeightedRidge, critical_penalty, row_norms
from vision_fs.selection.row_sparse import require_weights
from vision_fs.selection.spectral.base import EmbeddedSelector

_TINY = 1e-30


class JointSelector(EmbeddedSelector):
    """`fit_weight` is how much the regression counts against the graph."""

    fit_weight: float = 1.0

    def indicator(self, X: np.ndarray) -> Indicator:
        """Return the spectral clustering of the rows, ready to be updated."""
        require_weights(fit_weight=self.fit_weight)
        A = self.graph(X)
        return Indicator(A, self.embedding(A).vectors, self.seed)


class JELSR(JointSelector):
    """Learns the graph's embedding together with a row-sparse regression on it."""

    def steps(self, X: np.ndarray, y: None) -> Iterator[Step]:
        require_weights(fit_weight=self.fit_weight)
        (n, d), alpha, A = X.shape, self.fit_weight, self.graph(X)
        Y = self.embedding(A).vectors
        # The last term puts the constant vector, which no centred column can fit, above all the others.
        L = np.eye(n) - normalised(A) + (10 + alpha) / n
        ridge, penalty, s = WeightedRidge(X), self.penalty(X, Y), np.full(d, 0.5)
        while True:
            slack = 2 * s / penalty
            M = ridge.residual_matrix(slack)
            Y = lowest_eigenpairs(L + alpha * M, Y.shape[1])[1]
            residual = M @ Y
            W = slack[:, None] * product(X.T, residual)
            s = row_norms(W)
            yield Step(W, np.vdot(Y, L @ Y) + alpha * (np.square(residual).sum() + penalty * s.sum()))


class NDFS(JointSelector):
    """Learns non-negative cluster indicators together with a row-sparse regression on them."""

    def steps(self, X: np.ndarray, y: None) -> Iterator[Step]:
        clusters, alpha = self.indicator(X), self.fit_weight
        ridge, penalty, s = WeightedRidge(X), self.penalty(X, clusters.F), np.full(X.shape[1], 0.5)
        while True:
            W, fit = ridge.solve_with_intercept(clusters.F, 2 * s / penalty)
            s = row_norms(W)
            clusters.update(pull=alpha * fit, push=alpha * clusters.F)
            yield Step(W, clusters.cost() + alpha * (np.square(fit - clusters.F).sum() + penalty * s.sum()))


class RSFS(JointSelector):
    """NDFS with a sparse term that absorbs wrongly clustered rows.

    τ is `threshold` times √(c/n), the size of an entry of F when the clusters are equal.
    """

    threshold: float = 0.5

    def steps(self, X: np.ndarray, y: None) -> Iterator[Step]:
        require_weights(threshold=self.threshold)
        clusters, alpha = self.indicator(X), self.fit_weight
        ridge, penalty, s = WeightedRidge(X), self.penalty(X, clusters.F), np.full(X.shape[1], 0.5)
        Z = np.zeros_like(clusters.F)
        tau = self.threshold * np.sqrt(Z.shape[1] / len(Z))
        while True:
            W, fit = ridge.solve_with_intercept(clusters.F - Z, 2 * s / penalty)
            s, errors = row_norms(W), clusters.F - fit
            Z = errors - errors.clip(-tau, tau)
            clusters.update(pull=alpha * (fit + Z), push=alpha * clusters.F)
            regression = np.square(fit + Z - clusters.F).sum() + penalty * s.sum() + 2 * tau * np.abs(Z).sum()
            yield Step(W, clusters.cost() + alpha * regression)


class CGSSL(JointSelector):
    """NDFS with the weights drawn towards a subspace that the clusters share.

    `sharing` is γ.
    """

    sharing: float = 1.0

    def steps(self, X: np.ndarray, y: None) -> Iterator[Step]:
        require_weights(least=0, sharing=self.sharing)
        clusters, alpha, gamma = self.indicator(X), self.fit_weight, self.sharing
        ridge, penalty, s = WeightedRidge(X), self.penalty(X, clusters.F), np.full(X.shape[1], 0.5)
        c = clusters.F.shape[1]
        T = np.zeros((len(s), c))
        while True:
            # The two quadratic penalties are one ridge, centred on `prior`.
            slack = 1 / (penalty / (2 * s) + gamma)
            prior = gamma * slack[:, None] * T
            expected = product(X, prior)
            W, fit = ridge.solve_with_intercept(clusters.F - expected, slack)
            W, fit = W + prior, fit + expected
            shared = np.linalg.eigh(W.T @ W)[1][:, -(c // 2) :]
            s, T = row_norms(W), W @ shared @ shared.T
            clusters.update(pull=alpha * fit, push=alpha * clusters.F)
            regression = (
                np.square(fit - clusters.F).sum() + penalty * s.sum() + gamma * np.square(W - T).sum()
            )
            yield Step(W, clusters.cost() + alpha * regression)


class RUFS(JointSelector):
    """Robust clustering by non-negative factorisation, together with a robust row-sparse regression.

    X̃ is X with each column turned so that its longer tail is positive and shifted to start at 0, then scaled
    so that the lengths of its rows sum to c. The turning makes the result independent of a column's sign.
    """

    sparsity: float = 0.5

    def steps(self, X: np.ndarray, y: None) -> Iterator[Step]:
        clusters, alpha = self.indicator(X), self.fit_weight
        F = clusters.F
        data = non_negative(X, total_length=F.shape[1])
        squared_lengths = np.einsum("ij,ij->i", data, data, dtype=np.float64)
        B = product(data.T, F)  # Held transposed, (d, c), like W.

        def factor_errors() -> np.ndarray:
            squares = squared_lengths + (F * (F @ (B.T @ B) - 2 * product(data, B))).sum(axis=1)
            return np.sqrt(np.maximum(squares, 0) + SMOOTHING)

        e = row_norms(F - F.mean(axis=0))
        penalty = self.sparsity * critical_penalty(X, (F - F.mean(axis=0)) / (2 * e[:, None]))
        ridge, s, errors = WeightedRidge(X), np.full(X.shape[1], 0.5), factor_errors()
        while True:
            W, fit = ridge.solve_with_intercept(F, 2 * s / penalty, 2 * e)
            s, e = row_norms(W), row_norms(fit - F)
            E1, E2 = 1 / (2 * errors[:, None]), alpha / (2 * e[:, None])
            B = improved_basis(data, F, B, E1)
            clusters.update(pull=E2 * fit + E1 * product(data, B), push=E2 * F + E1 * F @ (B.T @ B))
            F = clusters.F
            e, errors = row_norms(fit - F), factor_errors()
            yield Step(W, clusters.cost() + alpha * (e.sum() + penalty * s.sum()) + errors.sum())


def improved_basis(data: np.ndarray, F: np.ndarray, B: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Lower Σ_i weights_i‖x̃_i − F_iBᵀ‖² by a multiplication, which keeps the (d, c) B non-negative."""
    return B * product(data.T, weights * F) / (B @ (F.T @ (weights * F)) + _TINY)


def non_negative(X: np.ndarray, total_length: float) -> np.ndarray:
    """Return RUFS's X̃."""
    skew = np.einsum("ij,ij,ij->j", X, X, X)
    data = X * np.copysign(1, np.where(skew == 0, X[0], skew))
    data -= data.min(axis=0)
    data *= total_length / row_norms(data, 0).sum()
    return data
