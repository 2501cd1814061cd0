"""SVM-RFE (Guyon, Weston, Barnhill and Vapnik 2002): fit, drop the columns of least weight, and repeat.

A column's weight is Σ w_j² over one-against-rest SVMs with the squared hinge. The k survivors are ranked by
their last weights, and the others by how long they lasted. The SVMs are solved on the n × n Gram matrix, from
which each round subtracts the dropped columns, so all the rounds' Gram matrices cost 2n²d between them.
"""

from typing import Any

import numpy as np
from scipy.linalg.blas import sgemm

from vision_fs.evaluation.svm_solvers import GramSolver, Rescaled
from vision_fs.numerics.checks import require_range
from vision_fs.numerics.matrices import column_blocks, take_columns
from vision_fs.numerics.moments import class_moments
from vision_fs.selection.base import Ranking
from vision_fs.selection.linear.penalised import one_against_rest
from vision_fs.selection.sampled import SampledSelector

_TOLERANCE = 0.03
_PASSES = 300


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
        machine, scores = _Machine(X, y, self.seed), np.zeros(X.shape[1])
        order, size, self.rounds_, unfinished = np.arange(X.shape[1]), X.shape[1], 0, 0
        while True:
            alive = np.sort(order[:size])
            converged = machine.solve(self.C * size, _TOLERANCE, _PASSES).converged
            self.rounds_, unfinished = self.rounds_ + 1, unfinished + (not converged)
            scores[alive] = machine.squared_weights(alive)
            order[:size] = alive[np.argsort(-scores[alive], kind="stable")]
            if size == k:
                break
            dropped = max(min(int(self.step * size), (size - k + 1) // 2), 1)
            machine.drop(order[size - dropped : size])
            size -= dropped
        if unfinished:
            self.notes_.append(
                f"the SVM stopped short in {unfinished} of {self.rounds_} rounds; a lower C helps"
            )
        return Ranking(scores, order)


class _Machine(GramSolver):
    """SVMs on standardised columns that can be dropped. The solver wants rows of mean squared length 1."""

    def __init__(self, X: Any, y: np.ndarray, seed: int) -> None:
        _, (mean,), (variance,) = class_moments(X)
        self.size, self.held = X.shape[1], np.arange(X.shape[1])
        super().__init__(Rescaled(X, mean, (self.size * variance) ** -0.5), seed)
        self.pose(np.where(one_against_rest(y, self.size).T, 1, -1).astype(np.int8, order="C"))

    def squared_weights(self, alive: np.ndarray) -> np.ndarray:
        """Return Σ w_j² for the remaining columns, in the units of standardised ones."""
        if 2 * len(alive) < len(self.held):
            self.Z, self.held = self._columns(alive), alive
        w = self.weights()[0]
        return np.einsum("ij,ij->j", w, w)[np.searchsorted(self.held, alive)] / self.size

    def drop(self, columns: np.ndarray) -> None:
        """Take columns out of the Gram matrix, and rescale so that the last solution is the next start."""
        for _, block in column_blocks(self._columns(columns)):
            self.K = sgemm(-1, block.T, block.T, 1, self.K.T, trans_a=True, overwrite_c=True).T
        growth = self.size / (self.size - len(columns))
        # K includes 1 for the intercept, which must not grow.
        self.K *= growth
        self.K -= growth - 1
        self.Z.scale *= np.sqrt(growth)
        self.a /= growth
        support = np.flatnonzero(self.a.any(axis=1))
        self.f = (self.targets * self.a)[support].T @ self.K[support]
        self.size -= len(columns)

    def _columns(self, columns: np.ndarray) -> Rescaled:
        places = np.searchsorted(self.held, columns)
        return Rescaled(take_columns(self.Z.X, places), self.Z.shift[places], self.Z.scale[places])
