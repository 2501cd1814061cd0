"""Scores from each column's table of classes against bins.

The edges of the bins come from sorting, O(nd log n), and the tables from one pass down the rows. For a large
matrix on disk the edges come from a sample of rows, and the tables still count every row.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from vision_fs.numerics.counts.binning import bin_edges
from vision_fs.numerics.counts.counting import class_tables
from vision_fs.numerics.information import chi_square, mutual_information
from vision_fs.numerics.matrices import CACHED_VALUES, LazyMatrix, Matrix, sample_rows, spans
from vision_fs.selection.base import Selector
from vision_fs.selection.bit_information import BitInformation

_SAMPLE_VALUES = 1 << 26
_LEAST_SAMPLE = 256


class TableScore(Selector):
    """bins: how many bins of equal frequency a column is cut into."""

    bins: int = 5

    reads = "blocks"
    statistic: ClassVar[Callable[[np.ndarray], np.ndarray]]

    def rank(self, X: Matrix, y: Any, k: int) -> np.ndarray:
        tables = class_tables(X, bin_edges(self._sample(X, y), self.bins), y)
        blocks = spans(len(tables), CACHED_VALUES // tables[0].size)
        return np.concatenate([type(self).statistic(tables[columns]) for columns in blocks])

    def _sample(self, X: Matrix, y: np.ndarray) -> Matrix:
        n, d = X.shape
        size = max(_SAMPLE_VALUES // d, _LEAST_SAMPLE)
        if not isinstance(X, LazyMatrix) or n <= size:
            return X
        self.notes_.append(f"placed the edges of the bins on a sample of {size:,} of {n:,} rows")
        return X.take_rows(sample_rows(n, size, y))


class ChiSquare(TableScore):
    """Pearson's chi-square for the table of bins against classes."""

    statistic = chi_square


class MutualInformation(TableScore):
    """Mutual information between a column's bins and the class, in nats."""

    statistic = mutual_information

    def for_bits(self, thresholds: np.ndarray) -> Selector:
        return BitInformation(self.k, thresholds)
