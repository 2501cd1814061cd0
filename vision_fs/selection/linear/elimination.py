"""SVM-RFE (Guyon, Weston, Barnhill and Vapnik 2002): fit, drop the columns of least weight, and repeat.

A column's weight is Σ w_j² over one-against-rest SVMs with the squared hinge. The k survivors are ranked by
their last weights, and the others by how long they lasted. The SVMs are solved on the n × n Gram matrix, from
which each round subtracts the dropped columns, so all the rounds' Gram matrices cost 2n²d between them.

That solver crawls where the classes overlap. If it stops short when no more columns than rows are left,
Newton's method on the weights themselves takes over (Keerthi and DeCoste 2005).
"""

from typing import Any

import numpy as np
from scipy.linalg.blas import sgemm
from scipy.linalg.lapack import dposv

from vision_fs.evaluation.svm_solvers import GramSolver, Rescaled, Solver
from vision_fs.numerics.checks import require_range
from vision_fs.numerics.matrices import column_blocks, take_columns
from vision_fs.numerics.scaling import near_origin, standardise
from vision_fs.numerics.threads import serial_blas
from vision_fs.selection.base import Ranking
from vision_fs.selection.linear.penalised import one_against_rest
from vision_fs.selection.sampled import SampledSelector

_TOLERANCE = 0.03
_PASSES = 300
_NEWTON_STEPS = 50
_HALVINGS = 30


class SvmRfe(SampledSelector):
    """Recursive elimination of the columns to which a linear SVM gives least weight.

    C: the SVM's, on standardised columns.
    step: the share of the remaining columns that a round drops. Near k it drops half the surplus at most.
    """

    C: float = 1.0
    step: float = 0.1

    nested = False
    most_rows = 5000
    most_work = 1e12
    square_matrices = 2

    def rank_sample(self, X: Any, y: Any, k: int) -> Ranking:
        require_range("C", self.C, 1e-9, 1e9)
        require_range("step", self.step, 1e-3, 1)
        (n, d), unfinished = X.shape, 0
        machine: _GramMachine | _NewtonMachine = _GramMachine(X, y, self.seed)
        scores, order, size, self.rounds_ = np.zeros(d), np.arange(d), d, 0
        while True:
            alive = np.sort(order[:size])
            W, converged = machine.fit(alive, self.C)
            if not converged and size <= n and isinstance(machine, _GramMachine):
                machine = _NewtonMachine(take_columns(X, alive), machine.targets, alive, W)
                W, converged = machine.fit(alive, self.C)
            self.rounds_, unfinished = self.rounds_ + 1, unfinished + (not converged)
            scores[alive] = np.einsum("ij,ij->j", W[:, :-1], W[:, :-1])
            order[:size] = alive[np.argsort(-scores[alive], kind="stable")]
            if size == k:
                break
            size -= max(min(int(self.step * size), (size - k + 1) // 2), 1)
        if unfinished:
            self.notes_.append(
                f"the SVM stopped short in {unfinished} of {self.rounds_} rounds; a lower C helps"
            )
        return Ranking(scores, order)


class _GramMachine(GramSolver):
    """SVMs on standardised columns that can be dropped. The solver wants rows of mean squared length 1."""

    def __init__(self, X: Any, y: np.ndarray, seed: int) -> None:
        X, mean, variance = near_origin(X)
        self.alive = self.held = np.arange(X.shape[1])
        Z = Rescaled(X, mean, (X.shape[1] * variance) ** -0.5)
        # The Gram matrix is made from the same float32 blocks that are later taken out of it.
        Solver.__init__(self, Z, seed)
        self.K = np.ones((len(y), len(y)), np.float32)
        for _, block in column_blocks(Z):
            self.K += block @ block.T
        self.pose(np.where(one_against_rest(y, X.shape[1]).T, 1, -1).astype(np.int8, order="C"))

    def fit(self, alive: np.ndarray, C: float) -> tuple[np.ndarray, bool]:
        """Return the weights of m standardised columns and a constant √m, and whether they converged."""
        if len(alive) < len(self.alive):
            self._drop(np.setdiff1d(self.alive, alive, assume_unique=True))
        if 2 * len(alive) < len(self.held):
            self.Z, self.held = self._columns(alive), alive
        self.alive, converged = alive, self.solve(C * len(alive), _TOLERANCE, _PASSES).converged
        w, b = self.weights()
        return np.c_[w[:, np.searchsorted(self.held, alive)], b] / np.sqrt(len(alive)), converged

    def _drop(self, columns: np.ndarray) -> None:
        """Take columns out of the Gram matrix, and rescale so that the last solution is the next start."""
        for _, block in column_blocks(self._columns(columns)):
            with serial_blas():
                self.K = sgemm(-1, block.T, block.T, 1, self.K.T, trans_a=True, overwrite_c=True).T
        growth = len(self.alive) / (len(self.alive) - len(columns))
        # K includes 1 for the intercept, which must not grow.
        self.K *= growth
        self.K -= growth - 1
        self.Z.scale *= np.sqrt(growth)
        self.a /= growth
        support = np.flatnonzero(self.a.any(axis=1))
        self.f = (self.targets * self.a)[support].T @ self.K[support]

    def _columns(self, columns: np.ndarray) -> Rescaled:
        places = np.searchsorted(self.held, columns)
        return Rescaled(take_columns(self.Z.X, places), self.Z.shift[places], self.Z.scale[places])


class _NewtonMachine:
    """The same SVMs. A step is a ridge regression on the rows that are inside the margin."""

    def __init__(self, X: Any, targets: np.ndarray, alive: np.ndarray, W: np.ndarray) -> None:
        self.Z = np.c_[standardise(X, np.float64), np.ones(X.shape[0])]
        self.signs, self.alive, self.W = targets.T.astype(np.float64), alive, W

    def fit(self, alive: np.ndarray, C: float) -> tuple[np.ndarray, bool]:
        kept = np.append(np.searchsorted(self.alive, alive), -1)
        self.Z, self.W, self.alive = self.Z.take(kept, axis=1), self.W.take(kept, axis=1), alive
        self.Z[:, -1] = np.sqrt(len(alive))
        problems = zip(self.W, self.W @ self.Z.T, self.signs, strict=True)
        with serial_blas():
            converged = [self._improve(w, outputs, signs, C) for w, outputs, signs in problems]
        return self.W, all(converged)

    def _improve(self, w: np.ndarray, outputs: np.ndarray, signs: np.ndarray, C: float) -> bool:
        def judge(w: np.ndarray, outputs: np.ndarray) -> tuple[float, np.ndarray]:
            shortfalls = np.maximum(1 - signs * outputs, 0)
            return w @ w / 2 + C * shortfalls @ shortfalls, shortfalls > 0

        objective, inside = judge(w, outputs)
        for _ in range(_NEWTON_STEPS):
            target = _ridge(self.Z[inside], signs[inside], 0.5 / C)
            reached = self.Z @ target
            for halvings in range(_HALVINGS):
                after, now_inside = judge(target, reached)
                if not halvings and (now_inside == inside).all():
                    w[:] = target
                    return True
                if after < objective:
                    break
                target, reached = (target + w) / 2, (reached + outputs) / 2
            w[:], outputs, objective, inside = target, reached, after, now_inside
        return False


def _ridge(Z: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    """Solve through the smaller of the two Gram matrices."""
    wide = Z.shape[0] < Z.shape[1]
    gram = Z @ Z.T if wide else Z.T @ Z
    gram.flat[:: len(gram) + 1] += penalty
    sides = targets if wide else targets @ Z
    _, solved, failed = dposv(gram, sides) if len(gram) else (None, sides, False)
    if failed:  # Under a huge C, rounding can outweigh the penalty.
        solved = np.linalg.solve(gram, sides)
    return solved @ Z if wide else solved
