"""Counts of every binned column against one grouping of the rows: by class, by another column, or by both.

A dense column is stored as one bit a row for each edge, set where the value is above it. A group is a mask
over the same rows, so a count is the number of bits in (plane AND mask), taken for 64 rows and many columns
at once: O(nd·bins²/64) for the joint tables of one column with all. A sparse matrix costs O(stored values).

Joint entropies are (n log n − Σ count·log count)/n, from a table of x log x that is rounded so that the
sums are exact. Equal columns therefore tie exactly, whatever the order of rows and the number of threads.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array
from scipy.special import xlogy

from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import Matrix, is_sparse, row_blocks, spans, stored_once
from vision_fs.numerics.memory import require_memory
from vision_fs.numerics.simd import count_bits
from vision_fs.numerics.threads import thread_map

_TILE = 64  # Columns whose words lie side by side.
_WORDS_A_TASK = 1 << 20  # Less work than this does not repay a thread.


class Bins(ABC):
    """The bin numbers of n rows and d columns. A grouping is (n,) small int64 numbers from 0."""

    def __init__(self, n: int, d: int, levels: int) -> None:
        self.n, self.d, self.levels = n, d, levels
        terms = xlogy(np.arange(n + 1), np.arange(n + 1))
        grain = 4 * np.spacing(terms[-1] + 1)
        self._terms = np.round(terms / grain) * grain

    @abstractmethod
    def column(self, j: int) -> np.ndarray:
        """Return the grouping by the bins of column j. Its numbers are under `levels`."""

    @abstractmethod
    def _sum_terms(self, groups: np.ndarray) -> np.ndarray:
        """Return (d,) Σ count·log count over each column's table of groups against bins."""

    def entropy(self, groups: np.ndarray) -> float:
        """Return H(groups)."""
        return (self._terms[-1] - self._terms[np.bincount(groups)].sum()) / self.n

    def entropies(self, given: np.ndarray | None = None) -> np.ndarray:
        """Return (d,) H(column), or H(column | given)."""
        groups = np.zeros(self.n, np.int64) if given is None else given
        return (self._terms[np.bincount(groups)].sum() - self._sum_terms(groups)) / self.n


def binned(X: Any, edges: np.ndarray, y: np.ndarray) -> tuple[Bins, np.ndarray]:
    """Return the bins of an array or sparse matrix, and y, both with the rows sorted by class.

    In that order a group within one class touches few words.
    """
    order = np.argsort(y, kind="stable")
    return _SparseBins(X.tocsr()[order], edges) if is_sparse(X) else _PackedBins(X, order, edges), y[order]


def class_tables(X: Matrix, edges: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the (d, classes, bins) counts, from one pass down the rows of any matrix."""
    shape = (y.max() + 1, len(edges) + 1, X.shape[1])
    job = f"Counting {shape[2]:,} columns in {shape[0]:,} classes"
    require_memory(4 * np.prod(shape), job, "Check that the labels are classes, or use fewer bins")
    tables = np.zeros(shape, np.int32)
    if is_sparse(X):
        _SparseBins(X, edges).add_counts(y, tables)
    else:
        for rows, block in row_blocks(X):
            order = np.argsort(y[rows], kind="stable")
            _PackedBins(block, order, edges).add_counts(y[rows][order], tables)
    return tables.transpose(2, 0, 1)


class _Masks(NamedTuple):
    """Group g holds the rows bits[i] of word words[i], for i from starts[g] to starts[g + 1]."""

    starts: np.ndarray
    words: np.ndarray
    bits: np.ndarray


class _PackedBins(Bins):
    def __init__(self, X: np.ndarray, rows: np.ndarray, edges: np.ndarray) -> None:
        super().__init__(len(rows), X.shape[1], len(edges) + 1)
        self.planes = np.zeros((-(-self.d // _TILE), len(edges), -(-self.n // 64), _TILE), np.uint64)
        _pack(X, rows, edges, self.planes)

    def column(self, j: int) -> np.ndarray:
        words = self.planes[j // _TILE, :, :, j % _TILE].astype("<u8", order="C")
        return np.unpackbits(words.view(np.uint8), 1, self.n, "little").sum(axis=0, dtype=np.int64)

    def add_counts(self, groups: np.ndarray, tables: np.ndarray) -> None:
        _add_counts(self.planes, _masks(groups), tables)

    def _sum_terms(self, groups: np.ndarray) -> np.ndarray:
        masks, sums = _masks(groups), np.zeros((len(self.planes), _TILE))
        tasks = list(spans(len(self.planes), _WORDS_A_TASK // self.planes[0].size))
        run: Any = thread_map if len(tasks) > 1 else map
        list(run(lambda tiles: _add_terms(self.planes[tiles], masks, self._terms, sums[tiles]), tasks))
        return sums.ravel()[: self.d]


def _masks(groups: np.ndarray) -> _Masks:
    rows = np.argsort(groups.astype(np.min_scalar_type(groups.max())), kind="stable")
    groups, words = groups[rows], rows // 64
    first = np.flatnonzero(np.append(True, (groups[1:] != groups[:-1]) | (words[1:] != words[:-1])))
    bits = np.bitwise_or.reduceat(np.uint64(1) << (rows % 64).astype(np.uint64), first)
    return _Masks(np.searchsorted(groups[first], np.arange(groups[-1] + 2)), words[first], bits)


@kernel
def _pack(X: np.ndarray, rows: np.ndarray, edges: np.ndarray, planes: np.ndarray) -> None:
    for word in range(planes.shape[2]):
        for tile in range(len(planes)):
            columns = slice(tile * _TILE, (tile + 1) * _TILE)
            for bit, i in enumerate(rows[64 * word : 64 * word + 64]):
                x = X[i, columns]
                for e in range(len(edges)):
                    edge, plane = edges[e, columns], planes[tile, e, word]
                    for j in range(len(x)):
                        plane[j] |= np.uint64(x[j] > edge[j]) << np.uint64(bit)


@kernel
def _count(planes: np.ndarray, masks: _Masks, group: int, counts: np.ndarray) -> None:
    """Write the (bins, _TILE) counts of one group in one tile of columns."""
    size = 0
    for i in range(masks.starts[group], masks.starts[group + 1]):
        size += count_bits(masks.bits[i])
    for j in range(_TILE):
        counts[0, j] = size
    for e in range(len(planes)):
        below, above = counts[e], counts[e + 1]
        for j in range(_TILE):
            above[j] = 0
        for i in range(masks.starts[group], masks.starts[group + 1]):
            plane, mask = planes[e, masks.words[i]], masks.bits[i]
            for j in range(len(plane)):
                above[j] += count_bits(plane[j] & mask)
        for j in range(len(above)):
            below[j] -= above[j]


@kernel
def _add_counts(planes: np.ndarray, masks: _Masks, tables: np.ndarray) -> None:
    counts = np.empty((planes.shape[1] + 1, _TILE), np.int64)
    for tile in range(len(planes)):
        for group in range(len(masks.starts) - 1):
            if masks.starts[group] < masks.starts[group + 1]:
                _count(planes[tile], masks, group, counts)
                for b in range(len(counts)):
                    cells = tables[group, b, tile * _TILE : (tile + 1) * _TILE]
                    for j in range(len(cells)):
                        cells[j] += counts[b, j]


@kernel
def _add_terms(planes: np.ndarray, masks: _Masks, terms: np.ndarray, sums: np.ndarray) -> None:
    counts = np.empty((planes.shape[1] + 1, _TILE), np.int64)
    for tile in range(len(planes)):
        for group in range(len(masks.starts) - 1):
            if masks.starts[group] < masks.starts[group + 1]:
                _count(planes[tile], masks, group, counts)
                for b in range(len(counts)):
                    for j in range(_TILE):
                        sums[tile, j] += terms[np.uint64(counts[b, j])]


class _SparseBins(Bins):
    """Stores only the values outside the bin that holds zero, whose counts are what is left of each group."""

    def __init__(self, X: Any, edges: np.ndarray) -> None:
        super().__init__(X.shape[0], X.shape[1], len(edges) + 1)
        self.zero_bins = (edges < 0).sum(axis=0)
        stored = stored_once(X.tocsr()).tocoo()
        bins = np.sum([stored.data > edge[stored.col] for edge in edges], axis=0)
        kept = bins != self.zero_bins[stored.col]
        cells = stored.col[kept].astype(np.int64) * self.levels + bins[kept]
        ones = np.ones(len(cells), np.int32)
        self.members = csc_array((ones, (stored.row[kept], cells)), (self.n, self.d * self.levels))

    def column(self, j: int) -> np.ndarray:
        members = self.members[:, j * self.levels : (j + 1) * self.levels]
        return self.zero_bins[j] + members @ (np.arange(self.levels) - self.zero_bins[j])

    def add_counts(self, groups: np.ndarray, tables: np.ndarray) -> None:
        group, columns, bins, counts = self._cells(groups)
        tables[group, bins, columns] = counts
        tables[:, self.zero_bins, np.arange(self.d)] = np.bincount(groups)[:, None] - tables.sum(axis=1)

    def _sum_terms(self, groups: np.ndarray) -> np.ndarray:
        group, columns, _, counts = self._cells(groups)
        sizes, terms = np.bincount(groups), self._terms
        outside = csr_array((counts, (columns, group)), (self.d, len(sizes))).tocoo()
        lost = terms[sizes[outside.col]] - terms[sizes[outside.col] - outside.data]
        zeros = terms[sizes].sum() - np.bincount(outside.row, lost, self.d)
        return zeros + np.bincount(columns, terms[counts], self.d)

    def _cells(self, groups: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the group, column, bin and count of each cell that holds stored values."""
        indicator = csr_array((np.ones(self.n, np.int32), groups, np.arange(self.n + 1)))
        cells = (self.members.T @ indicator).tocoo()
        return cells.col, *np.divmod(cells.row, self.levels), cells.data
