"""A non-negative (n, c) cluster indicator F on a graph, with FᵀF ≈ I, improved by multiplication.

It lowers tr(FᵀL̂F) + (ζ/2)‖FᵀF − I‖² plus a caller's terms. Half the gradient is split into the parts that
would raise an entry and those that would lower it, and F is multiplied by the root of their ratio, so it
stays non-negative. Its columns are then rescaled to unit length. A step costs O(nc(k + c)).

The papers on NDFS and its relatives use ζ near 10⁸, which swamps the other terms and leaves F at its start,
and a denominator that can turn negative.
"""

import numpy as np
from scipy.sparse import csr_array

from vision_fs.numerics.distances.graphs import normalised
from vision_fs.numerics.distances.kmeans import kmeans
from vision_fs.numerics.solvers.l21 import row_norms

_ORTHOGONALITY = 10.0  # ζ
_START_OFFSET = 0.02  # An exact zero could never move.
_LEAST_DIVISOR = 1e-12
_KMEANS_STARTS = 10


class Indicator:
    """Starts from k-means on the unit rows of the trivial eigenvector and c − 1 others."""

    def __init__(self, A: csr_array, vectors: np.ndarray, seed: int) -> None:
        points = np.c_[np.sqrt(A.sum(axis=1) / A.sum()), vectors]
        points /= row_norms(points, 0)[:, None]
        c = points.shape[1]
        labels = kmeans(points @ points.T, c, np.random.default_rng(seed), _KMEANS_STARTS).labels
        F = np.eye(c)[labels] + _START_OFFSET
        self.F, self._affinity = F / np.linalg.norm(F, axis=0), normalised(A)

    def update(self, pull: np.ndarray, push: np.ndarray) -> None:
        """Take a step, given the caller's terms by half their gradient, push − pull, with push ≥ 0."""
        F = self.F
        up = self._affinity @ F + np.maximum(pull, 0) + _ORTHOGONALITY * F
        down = F + push + np.maximum(-pull, 0) + _ORTHOGONALITY * F @ (F.T @ F)
        F = F * np.sqrt(up / (down + _LEAST_DIVISOR))
        self.F = F / np.linalg.norm(F, axis=0)

    def cost(self) -> float:
        """Return tr(FᵀL̂F) + (ζ/2)‖FᵀF − I‖²."""
        F = self.F
        overlap = np.square(F.T @ F - np.eye(F.shape[1])).sum()
        return float(np.vdot(F, F - self._affinity @ F) + _ORTHOGONALITY / 2 * overlap)
