"""Euclidean distances between rows, and the exact search for the nearest.

‖a − b‖² = ‖a‖² + ‖b‖² − 2aᵀb, so BLAS does the O(n²d) work. Rows far from the origin are centred first, or
the offset would cancel every digit. The search takes each tile of distances once, for its rows and for its
columns, and keeps O(nk) memory.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from vision_fs.numerics.gram import centre, centred_gram
from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import Matrix, is_sparse, spans
from vision_fs.numerics.scaling import working_dtype

_TILE = 760  # Large enough for BLAS to reach full speed, small enough for the tile to stay in cache.
_ROUNDINGS_IN_SPREAD = (
    2e6  # Rows whose spread is fewer rounding errors of their length than this are centred.
)


class Neighbours(NamedTuple):
    """(n, k) int64 indices and float64 distances, nearest first. Ties go to the lower index."""

    indices: np.ndarray
    distances: np.ndarray


def gram_distances(gram: np.ndarray) -> np.ndarray:
    """Return the squared distances between the points whose inner products are given."""
    norms = gram.diagonal()
    return _distances(gram.copy(), norms, norms)


def squared_distances(X: Matrix) -> np.ndarray:
    """Return the (n, n) squared distances between the rows."""
    return gram_distances(centred_gram(X))


def nearest(distances: np.ndarray, k: int) -> Neighbours:
    """Return the k least entries of each row, under any metric.

    An infinite entry is never chosen, which is how to leave out a row itself or another class. Places
    that cannot be filled hold index −1 and an infinite distance.
    """
    found = _none_yet(len(distances), k)
    _keep_nearest(np.ascontiguousarray(distances), 0, *found)
    return found


def nearest_neighbours(X: Any, k: int) -> Neighbours:
    """Return each row's min(k, n − 1) nearest other rows, with squared distances. X may be sparse."""
    X, norms = _with_norms(X)
    n = X.shape[0]
    indices, distances = found = _none_yet(n, min(k, n - 1))
    tiles = list(spans(n, _TILE))
    for place, rows in enumerate(tiles):
        for others in tiles[place:]:
            tile = _distances(_products(X[rows], X[others]), norms[rows], norms[others])
            if others == rows:
                np.fill_diagonal(tile, np.inf)
            else:
                _keep_nearest(tile.T.copy(), rows.start, indices[others], distances[others])
            _keep_nearest(tile, others.start, indices[rows], distances[rows])
    return found


def _with_norms(X: Any) -> tuple[Any, np.ndarray]:
    """Return the rows to multiply, and their squared lengths. A dense X is copied only if it has to be."""
    if is_sparse(X):
        X = csr_array(X, dtype=np.float64)
        return X, (X * X).sum(axis=1)
    dtype = working_dtype(X)
    if X.dtype == dtype:
        norms, mean = np.vecdot(X, X), np.full(len(X), 1 / len(X), dtype) @ X
        if norms.mean() * _ROUNDINGS_IN_SPREAD * np.finfo(dtype).eps < norms.mean() - mean @ mean:
            return X, norms
    X = centre(X, dtype)
    return X, np.vecdot(X, X)


def _products(A: Any, B: Any) -> np.ndarray:
    return (A @ B.T).toarray(order="C") if is_sparse(A) else A @ B.T


def _distances(products: np.ndarray, row_norms: np.ndarray, column_norms: np.ndarray) -> np.ndarray:
    """Turn inner products into squared distances, in place."""
    products *= -2
    products += row_norms[:, None]
    products += column_norms
    return np.maximum(products, 0, out=products)


def _none_yet(n: int, k: int) -> Neighbours:
    return Neighbours(np.full((n, k), -1, np.int64), np.full((n, k), np.inf))


@kernel
def _keep_nearest(tile: np.ndarray, first: int, indices: np.ndarray, distances: np.ndarray) -> None:
    """Merge each row of a tile, whose columns are numbered from `first`, into its sorted list."""
    last = indices.shape[1] - 1
    for i in range(len(tile)):
        row, farthest = tile[i], distances[i, last]
        for j in range(len(row)):
            if row[j] < farthest:
                place = last
                while place > 0 and distances[i, place - 1] > row[j]:
                    distances[i, place], indices[i, place] = distances[i, place - 1], indices[i, place - 1]
                    place -= 1
                distances[i, place], indices[i, place] = row[j], first + j
                farthest = distances[i, last]
