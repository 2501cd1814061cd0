"""Selectors that look at one column at a time and need no labels. They stream, in O(nd) time."""

from typing import Any

import numpy as np

from vision_fs.numerics.checks import require_range
from vision_fs.numerics.information import entropy
from vision_fs.numerics.matrices import CACHED_VALUES, Matrix, is_sparse, row_blocks, stored_once
from vision_fs.numerics.moments import class_moments
from vision_fs.numerics.scaling import without_noise
from vision_fs.selection.base import Selector

_SPAN_DEVIATIONS = 6


class Random(Selector):
    """Random columns: the control that shows whether a ranking matters."""

    seed: int = 0

    labels = "unused"
    reads = "blocks"

    def rank(self, X: Matrix, y: None, k: int) -> np.ndarray:
        require_range("seed", self.seed, 0, whole=True)
        return np.random.default_rng(self.seed).random((X.shape[1],))


class Variance(Selector):
    """The columns that vary most, in their own units."""

    labels = "unused"
    reads = "blocks"

    def rank(self, X: Matrix, y: None, k: int) -> np.ndarray:
        return without_noise(class_moments(X).variances[0])


class Entropy(Selector):
    """The columns whose values spread most evenly over bins of one shared width.

    The score is in nats. The bins are centred on each column's mean and together span six times the root
    of the columns' mean variance; the outer two take everything beyond. Unlike variance, the score gains
    little from a few extreme values. `bins=2` gives the entropy of the bit that `+bit` stores.
    """

    bins: int = 8

    labels = "unused"
    reads = "blocks"

    def rank(self, X: Matrix, y: None, k: int) -> np.ndarray:
        require_range("bins", self.bins, 2, 256, whole=True)
        _, (means,), (variances,) = class_moments(X)
        width = _SPAN_DEVIATIONS * np.sqrt(variances[variances > 0].mean()) / self.bins
        count = self._count_sparse if is_sparse(X) else self._count_blocks
        return entropy(count(X, means, width).reshape(-1, self.bins))

    def _count_blocks(self, X: Matrix, means: np.ndarray, width: float) -> np.ndarray:
        columns, counts = np.arange(len(means)), np.zeros(len(means) * self.bins, np.int64)
        for _, block in row_blocks(X, max(CACHED_VALUES, 4 * len(counts))):
            counts += np.bincount(self._cells(block - means, columns, width).ravel(), minlength=len(counts))
        return counts

    def _count_sparse(self, X: Any, means: np.ndarray, width: float) -> np.ndarray:
        stored = stored_once(X.tocsr())
        n, d = X.shape
        cells = self._cells(stored.data - means[stored.indices], stored.indices.astype(np.int64), width)
        counts = np.bincount(cells, minlength=d * self.bins)
        counts[self._cells(-means, np.arange(d), width)] += n - np.bincount(stored.indices, minlength=d)
        return counts

    def _cells(self, deviations: np.ndarray, columns: np.ndarray, width: float) -> np.ndarray:
        """Return each value's place in the flattened (d, bins) table of counts."""
        places = np.clip(deviations / width + self.bins / 2, 0, self.bins - 1)
        return places.astype(np.int64) + columns * self.bins
