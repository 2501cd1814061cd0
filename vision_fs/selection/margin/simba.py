"""Simba (Gilad-Bachrach, Navot and Tishby 2004): stochastic gradient ascent on the margin.

Distances are ‖z‖_w = √(Σ w_j² z_j²), from w = 1. For a random row with differences a and b from its nearest
miss and hit, each w_j gains ½(a_j²/‖a‖_w − b_j²/‖b‖_w)w_j. The score is w²/max w². A pass costs O(n²d).

The paper finds the neighbours afresh for every row. Here `batch` rows share one matrix product, under the
weights at the start of their batch; batch=1 is the paper's method.
"""

from typing import Any

import numpy as np

from vision_fs.numerics.checks import require_range
from vision_fs.numerics.distances.manhattan import RangeScaled
from vision_fs.numerics.matrices import CACHED_VALUES, row_blocks, spans
from vision_fs.selection.sampled import SampledSelector


class Simba(SampledSelector):
    """Weights climbed one row at a time, to widen the margin of the nearest-neighbour rule."""

    passes: int = 5
    batch: int = 64

    most_rows = 5000
    square_matrices = 1

    def rank_sample(self, X: Any, y: Any, k: int) -> np.ndarray:
        require_range("passes", self.passes, 1, 1000, whole=True)
        require_range("batch", self.batch, 1, whole=True)
        Z, w = RangeScaled(X).panel(np.arange(X.shape[1]), X.shape[1]), np.ones(X.shape[1])
        Z -= Z.mean(axis=0)
        rng = np.random.default_rng(self.seed)
        for _ in range(self.passes):
            order = rng.permutation(len(y))
            for some in spans(len(y), self.batch):
                for i, miss, hit in zip(order[some], *_neighbours(Z, y, w, order[some]), strict=True):
                    w *= 1 + (_growth(Z[i] - Z[miss], w) - _growth(Z[i] - Z[hit], w)) / 2
        return w**2 / ((w**2).max() or 1)


def _neighbours(
    Z: np.ndarray, y: np.ndarray, w: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the nearest miss and hit of each of `rows`. A row alone in its class is its own hit."""
    weights = (w**2).astype(Z.dtype)
    lengths = np.concatenate([np.square(block) @ weights for _, block in row_blocks(Z, CACHED_VALUES)])
    # Squared distances, less a constant for each row.
    distances = lengths - 2 * (Z @ (Z[rows] * weights).T).T
    distances[np.arange(len(rows)), rows] = np.finfo(Z.dtype).max
    same = y[rows, None] == y
    return np.where(same, np.inf, distances).argmin(axis=1), np.where(same, distances, np.inf).argmin(axis=1)


def _growth(difference: np.ndarray, w: np.ndarray) -> np.ndarray:
    """Return z²/‖z‖_w, or zeros for a neighbour at no distance."""
    squares = np.square(difference, dtype=np.float64)
    return squares * (1 / (np.sqrt(squares @ w**2) or np.inf))
