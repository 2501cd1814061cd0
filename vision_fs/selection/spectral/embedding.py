"""Fixed targets from the graph, then a sparse regression on them. Ω is the ℓ2,1 norm.

    MCFS    least angle regression on each solution of Ly = θΔy         Cai, Zhang and He 2010
    MRSF    min ‖XW − Y‖² + λΩ(W)                                       Zhao, Wang and Liu 2010
    FSSL    min Ω(W) subject to XW = Y                                  Gu, Li and Han 2011
    GLSPFS  min ‖XW − Y‖² + μ tr(WᵀXᵀL̂XW) + λΩ(W), with YYᵀ ≈ Q         Liu, Wang, Zhang, Yin and Liu 2014
    SPFS    min ‖Σ ffᵀ − Q‖² over k columns f, greedily                 Zhao, Wang, Liu and Ye 2013

Where the papers take c eigenvectors for c clusters, these take the c − 1 that are not trivial: one more
brings in noise columns. Q is a centred Gaussian kernel on all pairs of rows, cut to rank c − 1. Uncut, it is
so near to diagonal on wide data that SPFS prefers unrelated noise columns to related useful ones.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.sparse import csr_array

from vision_fs.numerics.distances.graphs import normalised
from vision_fs.numerics.distances.neighbours import squared_distances
from vision_fs.numerics.gram import centre_gram, lowest_eigenpairs, product
from vision_fs.numerics.solvers.l21 import Step, row_norms, sparse_regression
from vision_fs.numerics.solvers.least_angle import least_angle
from vision_fs.numerics.threads import serial_blas
from vision_fs.selection.base import Ranking
from vision_fs.selection.row_sparse import require_weights
from vision_fs.selection.spectral.base import (
    EmbeddedSelector,
    GraphSelector,
    SparseGraphSelector,
    cluster_spectrum,
    unit_columns,
)

_MOST_ANGLES = 500  # Each step is a pass over X, and longer paths only fit the noise in the targets.
_EXACT_PENALTY = 1e-7  # So small a λ makes the penalised problem the constrained one.
_EXACT_RESIDUAL = 1e-2  # A larger relative residual at that λ means that XW = Y has no solution.
_LIKELY_PICKS = 64


class MCFS(SparseGraphSelector):
    """The columns with the largest coefficients in sparse regressions on the graph's eigenvectors.

    Each regression takes k columns, or as many as the rows allow, up to 500. Columns that none takes follow,
    with negative scores, by how near they came.
    """

    clusters: int | None = None

    nested = False
    keeps_sparse = False

    def rank_sample(self, X: Any, y: None, k: int) -> np.ndarray:
        X = unit_columns(X)
        A = self.graph(X)
        Y = centred_solutions(A, cluster_spectrum(A, self.clusters, self.notes_).vectors)
        steps = min(k, len(X) - 1, _MOST_ANGLES)
        if steps < k:
            self.notes_.append(f"each regression stopped at {steps} columns")
        W, closeness = least_angle(X, Y, steps)
        return np.where(W.any(axis=1), np.abs(W).max(axis=1), closeness.max(axis=1) - 1)


class MRSF(EmbeddedSelector):
    """One row-sparse regression on all the graph's eigenvectors, which passes over redundant columns.

    Y holds the leading eigenvectors of Â, each centred and scaled by the root of its eigenvalue.
    """

    def steps(self, X: np.ndarray, y: None) -> Iterator[Step]:
        values, vectors = self.embedding(self.graph(X))
        Y = (vectors - vectors.mean(axis=0)) * np.sqrt(np.abs(1 - values))
        return sparse_regression(X, Y, self.penalty(X, Y))


class FSSL(EmbeddedSelector):
    """The most row-sparse W that reproduces the graph's embedding exactly.

    Where none does, as with more rows than columns, it uses MRSF's penalised form with `sparsity`.
    """

    def steps(self, X: np.ndarray, y: None) -> Iterator[Step]:
        A = self.graph(X)
        Y = centred_solutions(A, self.embedding(A).vectors)
        exact = sparse_regression(X, Y, _EXACT_PENALTY)
        first = next(exact)
        if np.linalg.norm(X @ first.W.astype(X.dtype) - Y) > _EXACT_RESIDUAL * np.linalg.norm(Y):
            self.notes_.append("no weights reproduce the embedding exactly, so the error is penalised")
            return sparse_regression(X, Y, self.penalty(X, Y))
        return (Step(W, float(row_norms(W).sum())) for W, _ in chain([first], exact))


class GLSPFS(EmbeddedSelector):
    """Row-sparse regression that keeps both the similarity of all rows and their neighbourhoods.

    `locality` is μ.
    """

    locality: float = 1.0

    def steps(self, X: np.ndarray, y: None) -> Iterator[Step]:
        require_weights(least=0, locality=self.locality)
        A = self.graph(X)
        Y = similarity_factor(X, len(self.embedding(A).values))
        # With I + μL̂ = CCᵀ this is MRSF's problem for CᵀX and C⁻¹Y, plus a constant.
        C = np.linalg.cholesky((1 + self.locality) * np.eye(len(X)) - self.locality * normalised(A))
        with serial_blas():
            targets = solve_triangular(C, Y, lower=True)
        constant = np.square(Y).sum() - np.square(targets).sum()
        for W, objective in sparse_regression(C.T.astype(X.dtype) @ X, targets, self.penalty(X, Y)):
            yield Step(W, objective + constant)


class SPFS(GraphSelector):
    """Adds, one by one, the column that best helps to reproduce the similarity of all pairs of rows.

    Q is scaled to trace k, that of Σffᵀ. With T = Q − Σffᵀ, adding f lowers ‖T‖² by 2fᵀTf − 1, which is its
    score. After `fit`, `objective_` holds ‖T‖² after each pick. O(n²d + n³ + knd).
    """

    clusters: int | None = None

    nested = False

    def rank_sample(self, X: Any, y: None, k: int) -> Ranking:
        X = unit_columns(X)
        Y = similarity_factor(X, len(cluster_spectrum(self.graph(X), self.clusters, self.notes_).values))
        Y *= np.sqrt(k) / np.linalg.norm(Y)
        gains, scores = 2 * row_norms(product(X.T, Y), 0) ** 2 - 1, np.zeros(X.shape[1])
        picks: list[int] = []
        overlaps: dict[int, np.ndarray] = {}
        for _ in range(k):
            best = int(gains.argmax())
            if best not in overlaps:
                # One product serves the next few picks, which are nearly always among today's leaders.
                likely = [best, *np.argsort(-gains)[:_LIKELY_PICKS]]
                overlaps = dict(zip(likely, X[:, likely].T @ X, strict=True))
            picks.append(best)
            scores[best], gains[best] = gains[best], -np.inf
            gains -= 2 * overlaps[best] ** 2
        self.objective_ = np.square(Y.T @ Y).sum() - scores[picks].cumsum()
        return Ranking(np.where(np.isinf(gains), scores, gains), picks)


def centred_solutions(A: csr_array, vectors: np.ndarray) -> np.ndarray:
    """From eigenvectors of L̂ to the solutions of Ly = θΔy, centred and of unit length."""
    Y = vectors / np.sqrt(A.sum(axis=1))[:, None]
    Y -= Y.mean(axis=0)
    return Y / np.linalg.norm(Y, axis=0)


def similarity_factor(X: np.ndarray, rank: int) -> np.ndarray:
    """Return Y with YYᵀ = Q, scaled to a top eigenvalue of 1. The kernel is exp(−t²/mean t²)."""
    distances = squared_distances(X).astype(np.float64)
    Q = np.exp(-distances / distances.mean())
    values, vectors = lowest_eigenpairs(-centre_gram(Q), rank)
    return vectors * np.sqrt(np.abs(values / values[0]))
