"""Relief (Kira and Rendell 1992) and ReliefF (Kononenko 1994), with neighbours by Manhattan distance.

A column's score is the mean over rows of |x − miss| − |x − hit|, from −1 to 1. The distances cost O(n²d).
A row is never its own hit, and where a class has too few rows the mean is over those that it has.
"""

from abc import abstractmethod
from typing import Any

import numpy as np

from vision_fs.numerics.checks import require_range
from vision_fs.numerics.distances.manhattan import factors_where
from vision_fs.numerics.distances.neighbours import nearest
from vision_fs.numerics.distances.sparse_manhattan import range_scaled
from vision_fs.selection.sampled import SampledSelector


class NearestMargin(SampledSelector):
    most_rows = 5000
    most_work = 1e12
    keeps_sparse = True
    square_matrices = 4

    @abstractmethod
    def neighbours_of(self, distances: np.ndarray, y: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return sets of (n, k) neighbours, −1 where there is none, each with its (n,) signed weights."""

    def rank_sample(self, X: Any, y: Any, k: int) -> np.ndarray:
        Z = range_scaled(X)
        distances = Z.distances(np.ones(X.shape[1]))
        np.fill_diagonal(distances, np.inf)
        sets = self.neighbours_of(distances, y)
        others = np.hstack([indices for indices, _ in sets])
        factors = np.hstack([_shared(indices, weights) for indices, weights in sets])
        return Z.mean_margins(factors_where(others >= 0, others, factors), np.arange(X.shape[1]))


def _shared(indices: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Divide each row's weight among the neighbours that it has."""
    return np.broadcast_to((weights / np.maximum((indices >= 0).sum(axis=1), 1))[:, None], indices.shape)


class Relief(NearestMargin):
    """The margin between each row's nearest miss and its nearest hit."""

    def neighbours_of(self, distances: np.ndarray, y: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        same = y[:, None] == y
        hits, misses = (nearest(np.where(members, distances, np.inf), 1) for members in (same, ~same))
        return [(hits.indices, np.full(len(y), -1)), (misses.indices, np.ones(len(y)))]


class ReliefF(NearestMargin):
    """Relief averaged over several neighbours from every class.

    The `neighbours` misses of class c count for p(c)/(1 − p(the row's class)).
    """

    neighbours: int = 10

    def neighbours_of(self, distances: np.ndarray, y: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        require_range("neighbours", self.neighbours, 1, whole=True)
        shares, sets = np.bincount(y) / len(y), []
        for c, share in enumerate(shares):
            members = np.flatnonzero(y == c)
            places = nearest(distances[members].T, min(self.neighbours, len(members))).indices
            sets.append((np.append(members, -1)[places], np.where(y == c, -1, share / (1 - shares[y]))))
        return sets
