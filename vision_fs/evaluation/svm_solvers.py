"""Dual coordinate descent for linear SVMs with the squared hinge (Hsieh et al. 2008), many problems at once.

A problem minimises ‖w‖²/2 + b²/2 + C Σ max(0, 1 − y_i f_i)², with f_i = wᵀz_i + b and y_i = ±1, or 0 for a
row that it leaves out. The z_i are the rows centred and scaled to a mean squared length of 1. The solution
is w = Σ y_i a_i z_i and b = Σ y_i a_i. With g = y_i f_i − 1 + a_i/(2C), a step is

    a_i ← max(0, a_i − g / (‖z_i‖² + 1 + 1/(2C)))

`GramSolver` keeps every f_i up to date: n²d once, then O(n) for each step that moves. `RowSolver` keeps w,
reads the rows a block at a time from any Matrix, and pays O(d) a step. Both keep their a from one C to the
next, and give the same result on any number of threads.
"""

from abc import ABC, abstractmethod
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from vision_fs.numerics.bits import PackedBits, sign_products
from vision_fs.numerics.gram import centre_gram, centred_gram
from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import (
    ALL,
    Index,
    LazyMatrix,
    Matrix,
    is_sparse,
    read_block,
    row_blocks,
    spans,
)
from vision_fs.numerics.memory import sample_bytes
from vision_fs.numerics.rounded import rounded_gram
from vision_fs.numerics.threads import thread_map

# Up to this many rows the Gram matrix is the quicker way, however narrow they are.
_FEW_ROWS = 2048
# The outputs of this many problems stay in cache while the Gram matrix goes by.
_PROBLEMS_TOGETHER = 16
# Passes over the Gram matrix cycle through this many random orders.
_ORDERS = 16
# A step on the Gram matrix is not worth its O(n) for a gradient under this share of the tolerance.
_IDLE_SHARE = 0.5
# A row with a = 0 and a gradient above this is far outside the margin.
_SET_ASIDE = 0.3
# Rows whose mean is within this many spreads of zero can be centred after their products, with no copy.
_NEAR_ORIGIN = 3
# Rows whose length is spread over this many columns can be rounded to 16 bits: the errors average out.
_EVEN_COLUMNS = 8192
_BLOCK_VALUES = 1 << 17


class Outcome(NamedTuple):
    """The work done, in passes over all the rows, and whether the tolerance was met."""

    passes: int
    converged: bool


class Rescaled(LazyMatrix):
    """The rows z = (x − shift)·scale, with (d,) shifts and scales."""

    def __init__(self, X: Matrix, shift: np.ndarray, scale: np.ndarray) -> None:
        self.X, self.shape = X, X.shape
        self.shift, self.scale = shift.astype(X.dtype), scale.astype(X.dtype)
        self.is_near_origin = np.linalg.norm(shift * scale) < _NEAR_ORIGIN

    def read(self, rows: Index, columns: slice = ALL) -> np.ndarray:
        block = np.subtract(read_block(self.X, rows, columns), self.shift[columns], order="C")
        block *= self.scale[columns]
        return block.astype(np.float32, copy=False)


class Solver(ABC):
    """Solves problems on the rows `Z`."""

    def __init__(self, Z: Rescaled, seed: int) -> None:
        self.Z, self.seed = Z, seed

    def pose(self, targets: np.ndarray) -> None:
        """Start afresh on (n, problems) int8 targets."""
        self.targets, self.a = targets, np.zeros(targets.shape, np.float32)
        self.rng = np.random.default_rng(self.seed)

    @abstractmethod
    def solve(self, C: float, tol: float, max_passes: int) -> Outcome:
        """Step until no projected gradient exceeds `tol`."""

    @abstractmethod
    def outputs(self, rows: np.ndarray) -> np.ndarray:
        """Return f for these rows, (rows, problems)."""

    @abstractmethod
    def weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Return w, (problems, d), and b."""


def make_solver(X: Matrix, mean: np.ndarray, variance: np.ndarray, scale: np.ndarray, seed: int) -> Solver:
    """Return the solver that suits X. A Gram matrix is used only if it is small, or smaller than X."""
    n, d = X.shape
    stored = X.nnz if is_sparse(X) else n * d  # type: ignore[union-attr]
    if n <= _FEW_ROWS or n * n <= min(stored, sample_bytes() // 8):
        may_round = variance.sum() ** 2 > _EVEN_COLUMNS * np.sum((variance + mean**2) ** 2)
        return GramSolver(Rescaled(X, mean, scale), seed, may_round)
    if is_sparse(X):
        return SparseRowSolver(Rescaled(X, np.zeros(d), scale), seed)
    return RowSolver(Rescaled(X, mean, scale), seed)


class GramSolver(Solver):
    """For few rows, of any width."""

    def __init__(self, Z: Rescaled, seed: int, may_round: bool) -> None:
        super().__init__(Z, seed)
        self.K = _gram(Z, may_round).astype(np.float32, copy=False)
        self.K += 1

    def pose(self, targets: np.ndarray) -> None:
        super().pose(targets)
        self.f = np.zeros(targets.shape[::-1], np.float32)
        self.orders = np.array([self.rng.permutation(len(targets)) for _ in range(_ORDERS)])

    def solve(self, C: float, tol: float, max_passes: int) -> Outcome:
        def solve_some(some: slice) -> int:
            y, a = self.targets[:, some].copy(), self.a[:, some].copy()
            passes = _gram_passes(self.K, self.orders, y, a, self.f[some], 0.5 / C, tol, max_passes)
            self.a[:, some] = a
            return passes

        passes = max(thread_map(solve_some, spans(len(self.f), _PROBLEMS_TOGETHER)))
        return Outcome(passes, passes < max_passes)

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        return self.f.T[rows]

    def weights(self) -> tuple[np.ndarray, np.ndarray]:
        Z, signed = self.Z, self.targets * self.a
        b = signed.sum(axis=0, dtype=np.float64)
        if is_sparse(Z.X) or (isinstance(Z.X, np.ndarray) and Z.is_near_origin):
            return (signed.T @ Z.X - np.outer(b, Z.shift)) * Z.scale, b
        return reduce(np.add, (signed[rows].T @ block for rows, block in row_blocks(Z))), b


def _gram(Z: Rescaled, may_round: bool) -> np.ndarray:
    """Return ZZᵀ, from X itself where all columns have one scale."""
    X, scale = Z.X, float(Z.scale[0])
    if (Z.scale != scale).any():
        return centred_gram(X.multiply(Z.scale).tocsr() if is_sparse(X) else Z)  # type: ignore[union-attr]
    if isinstance(X, PackedBits):
        K = centre_gram(sign_products(X.codes, X.codes, X.shape[1]))
    elif isinstance(X, np.ndarray) and X.dtype == np.float32 and Z.is_near_origin:
        K = centre_gram(rounded_gram(X) if may_round else X @ X.T)
    else:
        K = centred_gram(X)
    K *= scale**2
    return K


class RowSolver(Solver):
    """For many rows. A row far outside a problem's margin is set aside until the others have converged."""

    def pose(self, targets: np.ndarray) -> None:
        super().pose(targets)
        self.w = np.zeros((targets.shape[1], self.Z.shape[1]), np.float32)
        self.b = np.zeros(targets.shape[1])

    def solve(self, C: float, tol: float, max_passes: int) -> Outcome:
        n, visited = len(self.targets), 0
        unsolved = np.ones(len(self.w), bool)
        while unsolved.any() and visited < max_passes * n:
            active, rows, worst = self.targets * unsolved, np.arange(n), np.full(len(self.w), np.inf)
            while len(rows) and visited < max_passes * n:
                first, worst = np.isinf(worst).all(), np.zeros(len(self.w))
                self.sweep(self.rng.permutation(rows), active, 0.5 / C, worst)
                visited += len(rows)
                if first:
                    unsolved = worst > tol
                active[:, worst <= tol] = 0
                rows = rows[active[rows].any(axis=1)]
        return Outcome(-(-visited // n), not unsolved.any())

    def sweep(self, rows: np.ndarray, active: np.ndarray, ridge: float, worst: np.ndarray) -> None:
        """Step on these rows in turn, noting each problem's largest projected gradient in `worst`."""
        for some in spans(len(rows), max(_BLOCK_VALUES // self.Z.shape[1], 16)):
            _dense_sweep(self.Z.read(rows[some]), rows[some], active, self.a, self.w, self.b, ridge, worst)

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        blocks = row_blocks(self.Z.take_rows(rows), 8 * _BLOCK_VALUES)
        return np.concatenate([block @ self.w.T for _, block in blocks]) + self.b

    def weights(self) -> tuple[np.ndarray, np.ndarray]:
        return self.w, self.b


class SparseRowSolver(RowSolver):
    """For many sparse rows, which are not centred, so that they stay sparse."""

    def __init__(self, Z: Rescaled, seed: int) -> None:
        super().__init__(Z, seed)
        X: Any = Z.X
        self.stored = X.multiply(Z.scale).tocsr().astype(np.float32)
        self.stored.sum_duplicates()

    def sweep(self, rows: np.ndarray, active: np.ndarray, ridge: float, worst: np.ndarray) -> None:
        Z = self.stored
        _sparse_sweep(Z.data, Z.indices, Z.indptr, rows, active, self.a, self.w, self.b, ridge, worst)

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        return self.stored[rows] @ self.w.T + self.b


@kernel
def _gram_passes(
    K: np.ndarray,
    orders: np.ndarray,
    y: np.ndarray,
    a: np.ndarray,
    f: np.ndarray,
    ridge: float,
    tol: float,
    max_passes: int,
) -> int:
    unsolved = np.ones(len(f), np.bool_)
    for passes in range(1, max_passes):
        worst = np.zeros(len(f))
        for i in orders[passes % len(orders)]:
            for p in range(len(f)):
                if not unsolved[p] or y[i, p] == 0:
                    continue
                g = y[i, p] * f[p, i] - 1 + ridge * a[i, p]
                size = abs(g) if a[i, p] > 0 else -g
                worst[p] = max(worst[p], size)
                if size > _IDLE_SHARE * tol:
                    change = max(-a[i, p], -g / (K[i, i] + ridge))
                    a[i, p] += change
                    _add_multiple(f[p], np.float32(change * y[i, p]), K[i])
        left = 0
        for p in range(len(f)):
            unsolved[p] = worst[p] > tol
            left += unsolved[p]
        if not left:
            return passes
    return max_passes


@kernel
def _add_multiple(total: np.ndarray, factor: np.float32, x: np.ndarray) -> None:
    for j in range(len(x)):
        total[j] += factor * x[j]


@kernel
def _dot(u: np.ndarray, v: np.ndarray) -> np.float32:
    total = np.float32(0)
    for j in range(len(u)):
        total += u[j] * v[j]
    return total


@kernel
def _step(
    i: int,
    p: int,
    f: float,
    length: np.float32,
    y: np.ndarray,
    a: np.ndarray,
    ridge: float,
    worst: np.ndarray,
) -> float:
    """Step on row i in problem p, and return the change in y·a. `length` is ‖z‖²."""
    g = y[i, p] * f - 1 + ridge * a[i, p]
    if a[i, p] == 0 and g >= 0:
        if g > _SET_ASIDE:
            y[i, p] = 0
        return 0.0
    worst[p] = max(worst[p], abs(g))
    change = max(-a[i, p], -g / (length + 1 + ridge))
    a[i, p] += change
    return change * y[i, p]


@kernel
def _dense_sweep(
    block: np.ndarray,
    rows: np.ndarray,
    y: np.ndarray,
    a: np.ndarray,
    w: np.ndarray,
    b: np.ndarray,
    ridge: float,
    worst: np.ndarray,
) -> None:
    for place, i in enumerate(rows):
        z = block[place]
        length = _dot(z, z)
        for p in range(len(w)):
            if y[i, p] != 0:
                change = _step(i, p, _dot(w[p], z) + b[p], length, y, a, ridge, worst)
                if change != 0:
                    _add_multiple(w[p], np.float32(change), z)
                    b[p] += change


@kernel
def _sparse_sweep(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    y: np.ndarray,
    a: np.ndarray,
    w: np.ndarray,
    b: np.ndarray,
    ridge: float,
    worst: np.ndarray,
) -> None:
    for i in rows:
        z, at = values[starts[i] : starts[i + 1]], columns[starts[i] : starts[i + 1]]
        length = _dot(z, z)
        for p in range(len(w)):
            if y[i, p] != 0:
                f = b[p]
                for j in range(len(z)):
                    f += w[p, at[j]] * z[j]
                change = _step(i, p, f, length, y, a, ridge, worst)
                for j in range(len(z)):
                    w[p, at[j]] += change * z[j]
                b[p] += change
