"""Information between one column s and every column f, from the counts of their bins, in nats.

    I(f; s)     = H(f) − H(f | s)
    I(f; y | s) = H(f | s) − H(f | s, y)
    SU(f, s)    = 2 I(f; s) / (H(f) + H(s))         symmetric uncertainty, from 0 to 1

Each costs O(nd), so no method here forms a d × d table.
"""

from abc import abstractmethod
from typing import Any

import numpy as np

from vision_fs.numerics.counts.binning import bin_edges
from vision_fs.numerics.counts.counting import binned
from vision_fs.selection.base import Ranking, Selector


class Dependence:
    """The measures above, each as a (d,) array. Every column varies, so H(f) is positive."""

    def __init__(self, X: Any, y: np.ndarray, bins: int) -> None:
        self.bins, self.y = binned(X, bin_edges(X, bins), y)
        self.entropies = self.bins.entropies()
        self.relevance = self._information(self.y)
        self.class_uncertainty = 2 * self.relevance / (self.entropies + self.bins.entropy(self.y))

    def redundancy(self, s: int) -> np.ndarray:
        """Return I(f; s)."""
        return self._information(self.bins.column(s))

    def novelty(self, s: int) -> np.ndarray:
        """Return I(f; y | s)."""
        groups = self.bins.column(s)
        return self.bins.entropies(groups) - self.bins.entropies(self.y * self.bins.levels + groups)

    def uncertainty(self, s: int) -> np.ndarray:
        """Return SU(f, s)."""
        return 2 * self.redundancy(s) / (self.entropies + self.entropies[s])

    def _information(self, groups: np.ndarray) -> np.ndarray:
        return np.maximum(self.entropies - self.bins.entropies(groups), 0)


class InformationFilter(Selector):
    """bins: how many bins of equal frequency a column is cut into. With few rows, 3 is safer."""

    bins: int = 5

    reads = "sparse"

    @abstractmethod
    def choose(self, dependence: Dependence, k: int) -> Ranking:
        """Return the ranking of the binned columns."""

    def rank(self, X: Any, y: Any, k: int) -> Ranking:
        return self.choose(Dependence(X, y, self.bins), k)
