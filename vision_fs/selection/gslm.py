"""Group-sparse large-margin selection: chapters 3 to 5 of Liu and He (2016), reconstructed.

Only abstracts and section titles of these methods were available, so the equations here are ours;
docs/book-methods.md says what rests on what. With t_il the distances between standardised rows,

    P[i, l] ∝ exp(−t_il/σ_i)        σ_i = `width` × the standard deviation of t_il over l

over the other rows of i's class gives P_h, and over the other classes P_m. Row i of (I − P)X is x_i less its
expected nearest hit or miss. With L = (I − P)ᵀ(I − P)/n and S = XᵀLX, the mean margin after a projection W
is tr(Wᵀ(S_m − S_h)W). The three methods enlarge it in different ways, under the ℓ2,1 penalty Ω(W).
No objective can rise from one round to the next, and no d × d matrix is formed when d > n.

The constraints give every direction of W the same size, so a spare direction would lift noise columns.
With `weighted`, each is first scaled by the margin that it gives, and then a column is scored by its row.
"""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np

from vision_fs.numerics.checks import require_range
from vision_fs.numerics.distances.hits import soft_neighbours
from vision_fs.numerics.distances.neighbours import squared_distances
from vision_fs.numerics.gram import lowest_eigenpairs, product, weighted_gram
from vision_fs.numerics.solvers.l21 import Step, plus_diagonal, row_norms
from vision_fs.numerics.solvers.subspace import (
    LEAST_PENALTY,
    RELATIVE_SMOOTHING,
    Subspace,
    quadratic_forms,
    sparse_subspace,
)
from vision_fs.selection.row_sparse import RowSparseSelector, require_weights

_LEAST_WIDTH = 1e-12  # For a row that is equally far from all the others.
_LEAST_MARGIN = 1e-12  # Keeps ratios and weights defined where a direction gives no margin at all.
_NULL_SHARE = 1e-6  # A direction with less than this share of the best ratio is rounding error.
_MOST_DIMENSIONS = 50  # Time grows with r, so hundreds of classes share this many directions.
_RATIO_STEPS = 3
_FARTHEST = 8  # In standard deviations. Beyond it a rare word would win a margin from two or three rows.
# A second direction is spare if its hit-to-miss ratio is this far above the first's: from the one value with
# few columns to the other with as many as rows, where the first can gain a margin by chance.
_SPARE_GAPS = (0.5, 0.75)

Solver = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]
"""From the slack g and r, to W and μ for the r largest S_m w = μ(S_h + diag(1/g))w, with WᵀS_mW = I."""


class MarginSubspace(RowSparseSelector):
    """`dimensions` is r: by default one less than the classes, from `least_dimensions` to 50."""

    width: float = 1.0
    dimensions: int | None = None
    weighted: bool = True

    least_dimensions: ClassVar[int] = 10

    def prepared(self, X: Any) -> np.ndarray:
        """Return standardised columns, shrunk where that leaves a value very far out."""
        Z = super().prepared(X)
        Z *= _FARTHEST / np.maximum(np.maximum(Z.max(axis=0), -Z.min(axis=0)), _FARTHEST)
        return Z

    def directions(self, y: np.ndarray) -> int:
        """Return r, before the data's rank and width limit it."""
        if self.dimensions is None:
            return int(np.clip(y.max(), self.least_dimensions, _MOST_DIMENSIONS))
        require_range("dimensions", self.dimensions, 1, 500, whole=True)
        return self.dimensions

    def by_margin(self, subspace: Subspace, L: np.ndarray) -> np.ndarray:
        """Return W, turned and scaled by the roots of its margins if `weighted`. L is L_h − L_m."""
        if not self.weighted:
            return subspace.W
        margins, rotation = np.linalg.eigh(-subspace.projection.T @ L @ subspace.projection)
        return subspace.W @ (rotation * np.sqrt(np.maximum(margins, _LEAST_MARGIN)))


class GSLM(MarginSubspace):
    """Row-sparse projection with the largest margin, as a difference (the book's chapter 3, reconstructed).

    Minimises tr(Wᵀ(S_h − S_m)W) + λΩ(W) under WᵀW = I. At the start, the penalty is `sparsity` times the
    margin. O(n²d + n³) once, then O(ndr) a round.
    """

    sparsity: float = 0.5

    def steps(self, X: np.ndarray, y: np.ndarray) -> Iterator[Step]:
        require_weights(sparsity=self.sparsity, width=self.width)
        hits, misses = (D.T @ D for D in margin_operators(X, y, self.width))
        L = hits - misses
        subspace = Subspace(X, L, self.directions(y))
        penalty = max(self.sparsity * abs(subspace.trace(L)) / subspace.norms().sum(), LEAST_PENALTY)
        for step in sparse_subspace(subspace, L, penalty, quadratic_forms(X, hits)):
            yield Step(self.by_margin(subspace, L), step.objective)


class TRGSLM(MarginSubspace):
    """Row-sparse projection with the largest margin, as a ratio (the book's chapter 4, reconstructed).

    Minimises ρ = [tr(WᵀS_hW) + λΩ(W)] / tr(WᵀS_mW) under WᵀW = I. At the start, the penalty is `sparsity`
    times the hits' scatter. O(n²d + n³) once, then O(ndr) a round.
    """

    sparsity: float = 0.3

    def steps(self, X: np.ndarray, y: np.ndarray) -> Iterator[Step]:
        require_weights(sparsity=self.sparsity, width=self.width)
        hits, misses = (D.T @ D for D in margin_operators(X, y, self.width))
        L = hits - misses
        subspace, diagonal = Subspace(X, L, self.directions(y)), quadratic_forms(X, hits)
        penalty = max(self.sparsity * subspace.trace(hits) / subspace.norms().sum(), LEAST_PENALTY)

        def ratio(omega: float) -> float:
            return (subspace.trace(hits) + penalty * omega) / max(subspace.trace(misses), _LEAST_MARGIN)

        while True:
            s = subspace.norms()
            rho = ratio(s.sum())
            for _ in range(_RATIO_STEPS):
                # tr(Wᵀ(S_h − ρS_m)W) plus the bound on λΩ is zero now, so lowering it lowers the ratio.
                subspace.improve(hits - rho * misses, penalty / (2 * s), diagonal)
                before, rho = rho, ratio((subspace.norms() ** 2 / s + s).sum() / 2)
                if before - rho <= self.tolerance * rho:
                    break
            yield Step(self.by_margin(subspace, L), ratio(subspace.norms().sum()))


class ETRGSLM(MarginSubspace):
    """The margin ratio with each round solved exactly (the book's chapter 5, reconstructed).

    Minimises [tr(WᵀS_hW) + λΩ(W)] / r under WᵀS_mW = I, where λ is `sparsity`. The constraint fixes the
    denominator and decorrelates the directions. O(n²d + n³) a round, or O(d³) when d ≤ n.

    Two classes get a second direction, for interactions such as XOR. Where there is none, the constraint
    would fill it with a noise column, so with d ≤ n it is dropped if a trial round finds little margin in it.
    """

    sparsity: float = 1.0
    tolerance: float = 1e-3

    least_dimensions = 2

    def steps(self, X: np.ndarray, y: np.ndarray) -> Iterator[Step]:
        require_weights(sparsity=self.sparsity, width=self.width)
        n, d = X.shape
        H, M = (D.astype(X.dtype) for D in margin_operators(X, y, self.width))
        solve = wide_solver(X, H, M) if n < d else tall_solver(X, H, M)
        r = min(self.directions(y), n - 1, max(d // 2, 1))
        s, smoothing = np.full(d, np.sqrt(r) / d), RELATIVE_SMOOTHING * r / d**2
        if self.dimensions is None and self.weighted and y.max() + 1 == r == 2 and d <= n:
            first, *second = np.square(H @ product(X, solve(2 * s / self.sparsity, r)[0])).sum(axis=0)
            if second and second[0] - first > np.interp(d, (0, n), _SPARE_GAPS):
                r = 1
                self.notes_.append("chose dimensions=1, as a second direction gives little margin")
        while True:
            W, mu = solve(2 * s / self.sparsity, r)
            s, r = row_norms(W, smoothing), len(mu)
            objective = (np.square(H @ product(X, W)).sum() + self.sparsity * s.sum()) / r
            yield Step(W * mu if self.weighted else W, objective)


def margin_operators(X: np.ndarray, y: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Return H = (I − P_h)/√n and M = (I − P_m)/√n. A row alone in its class is its own hit."""
    n = len(y)
    distances, itself = np.sqrt(squared_distances(X), dtype=np.float64), np.eye(n, dtype=bool)
    widths = np.maximum(width * distances.std(axis=1, where=~itself, keepdims=True), _LEAST_WIDTH)
    hits, misses, _ = soft_neighbours(distances, y, widths)
    return (itself - hits) / np.sqrt(n), (itself - misses) / np.sqrt(n)


def wide_solver(X: np.ndarray, H: np.ndarray, M: np.ndarray) -> Solver:
    """Solve through n × n matrices: with K = X diag(g) Xᵀ, (S_h + diag(1/g))⁻¹Xᵀ = diag(g)Xᵀ(I + L_hK)⁻¹."""
    hits = H.T @ H

    def solve(slack: np.ndarray, r: int) -> tuple[np.ndarray, np.ndarray]:
        K = weighted_gram(X, slack)
        C = np.linalg.solve(np.eye(len(X), dtype=X.dtype) + hits @ K, M.T)
        mu, V = _leading(M @ K @ C, r)
        return slack[:, None] * product(X.T, C @ V / mu), mu

    return solve


def tall_solver(X: np.ndarray, H: np.ndarray, M: np.ndarray) -> Solver:
    """Solve through d × d matrices, after whitening by S_h + diag(1/g)."""
    S_h, S_m = (Z.T @ Z for Z in (product(H, X), product(M, X)))

    def solve(slack: np.ndarray, r: int) -> tuple[np.ndarray, np.ndarray]:
        whiten = np.linalg.inv(np.linalg.cholesky(plus_diagonal(S_h, 1 / slack)))
        mu, V = _leading(whiten @ S_m @ whiten.T, r)
        return whiten.T @ V / np.sqrt(mu), mu

    return solve


def _leading(A: np.ndarray, r: int) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = lowest_eigenpairs(-A, r)
    mu = np.maximum(-values, _LEAST_MARGIN)
    kept = mu >= _NULL_SHARE * mu[0]
    return mu[kept], vectors[:, kept]
