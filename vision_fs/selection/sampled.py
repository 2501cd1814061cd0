"""The base of selectors that compare rows with one another, at a cost that grows with n².

The rows are first sorted by a key that neither their order nor a column's sign can change. Samples, k-means
starts and ties between neighbours then all fall the same way however the data arrived.
"""

from abc import abstractmethod
from math import isqrt
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from vision_fs.numerics.checks import class_numbers, require_range, varying_columns
from vision_fs.numerics.matrices import (
    ALL,
    CACHED_VALUES,
    is_sparse,
    row_blocks,
    sample_rows,
    take_columns,
    take_rows,
)
from vision_fs.numerics.memory import require_memory
from vision_fs.selection.base import Ranking, Selector

_LEAST_SAMPLE = 500
_SPARSE_COST = 100  # A product of two stored values takes about as long as this many dense ones.


class SampledSelector(Selector):
    """Fits on at most `max_rows` rows: by default as many as the method can take in about a minute."""

    max_rows: int | None = None
    seed: int = 0

    reads = "sparse"
    most_rows: ClassVar[int] = 2000
    most_work: ClassVar[float] = 2e11
    """The largest n²d."""
    keeps_sparse: ClassVar[bool] = False
    """Whether two sparse rows cost only the columns that both have stored."""
    square_matrices: ClassVar[int] = 8
    """How many n × n arrays the method holds at once."""

    @abstractmethod
    def rank_sample(self, X: Any, y: Any, k: int) -> np.ndarray | Ranking:
        """As `rank`, on the sorted sample. A sparse X is now a `csr_array`."""

    def row_limit(self, X: Any) -> int:
        """Return the default size of the sample."""
        return min(self.most_rows, max(isqrt(int(self.most_work / self.pair_cost(X))), _LEAST_SAMPLE))

    def pair_cost(self, X: Any) -> float:
        """Return the work of comparing two rows, in dense columns."""
        n, d = X.shape
        if not (self.keeps_sparse and is_sparse(X)):
            return d
        shares = np.bincount(X.indices) / n
        return min(d, 1 + _SPARSE_COST * (shares @ shares))

    def fit(self, X: Any, y: Any = None) -> Self:
        require_range("seed", self.seed, 0, whole=True)
        if self.max_rows is not None:
            require_range("max_rows", self.max_rows, 2, whole=True)
        return super().fit(X, y)

    def rank(self, X: Any, y: Any, k: int) -> np.ndarray | Ranking:
        limit = self.max_rows or self.row_limit(X)
        size = min(limit, X.shape[0])
        require_memory(8 * self.square_matrices * size**2, f"Comparing {size:,} rows", "Lower max_rows")
        X = csr_array(X) if is_sparse(X) else X
        rows = canonical_sample(X, y, limit, self.seed, self.notes_)
        sample = take_rows(X, rows)
        y = None if y is None else np.unique(y[rows], return_inverse=True)[1]
        if len(rows) == X.shape[0]:
            return self.rank_sample(sample, y, k)
        # Columns that are constant within the sample come last.
        columns, scores = np.flatnonzero(varying_columns(sample)), np.zeros(X.shape[1])
        if not len(columns):
            return scores
        if len(columns) < X.shape[1]:
            sample = take_columns(sample, columns)
        result = self.rank_sample(sample, y, min(k, len(columns)))
        found, picks = result if isinstance(result, Ranking) else Ranking(result)
        scores[:] = np.nextafter(found.min(), -np.inf)
        scores[columns] = found
        return Ranking(scores, columns[np.asarray(picks, np.intp)])


class IterativeSelector(SampledSelector):
    """Works round by round, until a relative change of `tolerance` or for `rounds`."""

    rounds: int = 30
    tolerance: float = 1e-4

    def fit(self, X: Any, y: Any = None) -> Self:
        require_range("rounds", self.rounds, 1, 100_000, whole=True)
        require_range("tolerance", self.tolerance, 0, 1)
        return super().fit(X, y)

    def note_unfinished(self) -> None:
        """State that the rounds ran out."""
        self.notes_.append(f"stopped at rounds={self.rounds}, short of tolerance={self.tolerance:g}")


def canonical_sample(X: Any, y: np.ndarray | None, size: int, seed: int, notes: list[str]) -> np.ndarray:
    """Return the indices of at most `size` rows in canonical order, and state a sample in `notes`."""
    order = _canonical_order(X)
    if len(order) <= size:
        return order
    notes.append(f"fitted on a sample of {size:,} of {len(order):,} rows")
    return order[sample_rows(len(order), size, None if y is None else class_numbers(y[order])[1], seed)]


def _canonical_order(X: Any) -> np.ndarray:
    """Sort the rows by Σ|x|, and where that ties, by their inner product with a weighted sum of all rows."""
    blocks = [(ALL, X)] if is_sparse(X) else list(row_blocks(X, CACHED_VALUES))
    sizes = np.concatenate([np.ravel(abs(block).sum(axis=1, dtype=np.float64)) for _, block in blocks])
    if len(np.unique(sizes)) == len(sizes):
        return np.argsort(sizes)
    direction = sum(block.T @ np.sqrt(sizes[rows]) for rows, block in blocks)
    return np.lexsort((np.concatenate([block @ direction for _, block in blocks]), sizes))
