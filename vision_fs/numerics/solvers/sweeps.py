"""Quadratic forms bᵀA⁻¹c over a changing subset S of the variables, by the sweep operator (Beaton 1964).

The table starts as [A | B], with A positive definite. Sweeping a variable takes it into S or out again, in
O(d²). The rows of S then hold A⁻¹B over S, and adding or removing any j would change the form of two columns
a and b of B by T[j, a]·T[j, b] / T[j, j]. So one table values every neighbouring subset.
"""

import numpy as np
from scipy.linalg.blas import dger

from vision_fs.numerics.threads import serial_blas


class SweepTable:
    """For a (d, d) matrix A and the (d, q) vectors B."""

    def __init__(self, A: np.ndarray, B: np.ndarray) -> None:
        self.A, self.B = A, B
        self._table = np.ascontiguousarray(np.hstack([A, B]), np.float64)
        self._swept = np.zeros(len(A), bool)

    def solve(self, members: np.ndarray) -> np.ndarray:
        """Return A⁻¹B over the members of a mask, (m, q), directly and leaving the table alone."""
        return np.linalg.solve(self.A[np.ix_(members, members)], self.B[members])

    def sweep_to(self, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Make S the members of a mask. Return the (d,) T[j, j] and the (d, q) part of T that began as B."""
        T, d = self._table, len(self.A)
        with serial_blas():
            for j in np.flatnonzero(members != self._swept):
                row, pivot = T[j].copy(), T[j, j]
                dger(-1 / pivot, row, row[:d], a=T.T, overwrite_a=True)
                T[j] = row / abs(pivot)
                T[:, j] = T[j, :d]
                T[j, j] = -1 / pivot
        self._swept = members.copy()
        return T.diagonal(), T[:, d:]
