"""Greedy choice of the columns on which a ridge regression of Y has the least error, in the n × n dual.

With centred columns b, and G = λ(λI + Σ_picked bbᵀ)⁻¹, the ridge objective is tr(YᵀGY) and the residual is
R = GY. Adding a column lowers the objective by its gain,

    ‖Rᵀb‖² / (λ + bᵀGb)

A round takes the numerators of all d columns in one pass, and shortlists the largest. Within the shortlist
it picks one column at a time by exact gain, which is a pivoted Cholesky factorisation, and then updates G
by the Woodbury identity. Rounds grow with the picks and never depend on how many are wanted, so the order is
nested. m picks for t targets cost O(ndt) a round, and O(nm·min(n, m)) in all for G.
"""

from typing import Protocol

import numpy as np

from vision_fs.numerics.jit import kernel

# A round adds a quarter to the picks, from a shortlist four times as long, within these bounds.
_LEAST_PICKS, _MOST_PICKS, _LONGEST_SHORTLIST = 32, 256, 512


class Columns(Protocol):
    """The candidates: d centred columns of n values."""

    def relevance(self, residual: np.ndarray) -> np.ndarray:
        """Return the (d,) values ‖Rᵀb‖² for a centred (n, t) residual."""

    def take(self, columns: np.ndarray) -> np.ndarray:
        """Return some columns as the rows of an array."""


class _Shrinkage:
    """G = I − UᵀU, held as U where that is much the smaller."""

    def __init__(self, n: int, m: int, dtype: np.dtype) -> None:
        self.whole = n <= 2 * m
        self.matrix, self.rank = np.eye(n, dtype=dtype) if self.whole else np.empty((m, n), dtype), 0

    def apply(self, rows: np.ndarray) -> np.ndarray:
        if self.whole:
            return rows @ self.matrix
        U = self.matrix[: self.rank]
        return rows - rows @ U.T @ U

    def extend(self, U: np.ndarray) -> None:
        if self.whole:
            self.matrix -= U.T @ U
        else:
            self.matrix[self.rank : self.rank + len(U)] = U
        self.rank += len(U)


def greedy_ridge(columns: Columns, Y: np.ndarray, m: int, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """Return m picks in order, and (d,) gains: each pick's when it was made, and the others' ‖Rᵀb‖²/(λ + n).

    Y is centred, (n, t), in the precision of the columns, and `ridge` is λ.
    """
    G, residual = _Shrinkage(len(Y), m, Y.dtype), Y.copy()
    picks, gains = np.empty(m, np.int64), np.empty(m)
    while True:
        done, relevance = G.rank, columns.relevance(residual).astype(np.float64)
        if done == m:
            relevance /= ridge + len(Y)
            relevance[picks] = gains
            return picks, relevance
        size = min(max(done // 4, _LEAST_PICKS), _MOST_PICKS)
        relevance[picks[:done]] = -1
        shortlist = _largest(relevance, min(4 * size, _LONGEST_SHORTLIST, len(relevance) - done))
        B = columns.take(shortlist)
        shrunk = G.apply(B)
        products = (shrunk @ B.T).astype(np.float64)
        new = slice(done, min(done + size, m))
        chosen, factor = _pick(products, (residual.T @ B.T).astype(np.float64), ridge, gains[new])
        picks[new] = shortlist[chosen]
        U = np.linalg.inv(np.triu(factor[:, chosen]).T).astype(Y.dtype) @ shrunk[chosen]
        G.extend(U)
        residual -= U.T @ (U @ Y)


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the sorted indices of the largest values, the lower ones where they tie."""
    reaching = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return np.sort(reaching[np.argsort(-values[reaching], kind="stable")[:count]])


@kernel
def _pick(
    products: np.ndarray, N: np.ndarray, ridge: float, gains: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fill `gains`, given BGBᵀ and N = RᵀBᵀ. Return the picks and their rows of the Cholesky factor."""
    c = len(products)
    chosen, factor = np.empty(len(gains), np.int64), np.empty((len(gains), c))
    denominators, numerators = np.empty(c), np.zeros(c)
    for j in range(c):
        denominators[j] = ridge + products[j, j]
    for target in N:
        for j in range(c):
            numerators[j] += target[j] ** 2
    for step in range(len(gains)):
        best, gains[step] = 0, -1.0
        for j in range(c):
            if denominators[j] > 0 and numerators[j] / denominators[j] > gains[step]:
                best, gains[step] = j, numerators[j] / denominators[j]
        chosen[step], row, pivot = best, factor[step], np.sqrt(denominators[best])
        for j in range(c):
            row[j], numerators[j] = products[best, j] / pivot, 0
        for earlier in factor[:step]:
            share = earlier[best] / pivot
            for j in range(c):
                row[j] -= share * earlier[j]
        for target in N:
            share = target[best] / pivot
            for j in range(c):
                target[j] -= share * row[j]
                numerators[j] += target[j] ** 2
        for j in range(c):
            if denominators[j] > 0:
                denominators[j] = max(denominators[j] - row[j] ** 2, ridge)
        row[best], denominators[best] = pivot, 0
    return chosen, factor
