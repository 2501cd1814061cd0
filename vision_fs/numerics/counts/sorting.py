"""Columns in sorted order, a block at a time, for the statistics that depend on order alone.

A sparse column gives its stored values only: the other n − len(values) are zeros, which the kernels that
take these blocks allow for. O(nd log n) time, or O(s log s) for s stored values.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from vision_fs.numerics.matrices import (
    CACHED_VALUES,
    LazyMatrix,
    Matrix,
    column_blocks,
    is_sparse,
    spans,
    stored_once,
)
from vision_fs.numerics.threads import thread_map

# A matrix on disk is read in panels of whole columns, this many values at a time.
_PANEL_VALUES = 1 << 26


class SortedColumns(NamedTuple):
    """Column j is values[starts[j]:starts[j + 1]], rising, in float64. `labels` follow the values."""

    values: np.ndarray
    starts: np.ndarray
    labels: np.ndarray


def over_sorted_columns(
    X: Matrix, y: np.ndarray | None, function: Callable[[SortedColumns], np.ndarray]
) -> np.ndarray:
    """Return `function` of every block, joined along the last axis. Without y, `labels` is empty."""
    if is_sparse(X):
        return function(_sort_stored(X, y))
    return np.concatenate(list(thread_map(lambda block: function(_sort(block, y)), _blocks(X))), axis=-1)


def _blocks(X: Any) -> Iterator[np.ndarray]:
    for _, panel in column_blocks(X, _PANEL_VALUES) if isinstance(X, LazyMatrix) else [(None, X)]:
        # Sixteen columns fill a cache line.
        for columns in spans(panel.shape[1], max(CACHED_VALUES // len(panel), 16)):
            yield panel[:, columns]


def _sort(block: np.ndarray, y: np.ndarray | None) -> SortedColumns:
    # Copying before transposing keeps the strided reads within the cache.
    columns = np.ascontiguousarray(block).T.copy()
    labels = np.empty(0, np.int64) if y is None else y[columns.argsort(axis=1)].ravel()
    columns.sort(axis=1)
    starts = np.arange(0, columns.size + 1, len(block))
    return SortedColumns(columns.ravel().astype(np.float64, copy=False), starts, labels)


def _sort_stored(X: Any, y: np.ndarray | None) -> SortedColumns:
    stored = stored_once(X.tocsc())
    order = np.lexsort((stored.data, np.repeat(np.arange(X.shape[1]), np.diff(stored.indptr))))
    labels = np.empty(0, np.int64) if y is None else y[stored.indices[order]]
    return SortedColumns(stored.data[order].astype(np.float64), stored.indptr.astype(np.int64), labels)
