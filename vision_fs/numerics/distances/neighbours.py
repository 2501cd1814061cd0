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
# Rows whose spread is fewer rounding errors of their length than this are centred.
_ROUNDINGS_IN_SPREAD = 2e6


class Neighbours(NamedTuple):
    """(n, k) int64 indices and float64 distances, nearest first. Ties go to the lower index."""

    indices: np.ndarray
    distances: np.ndarray


def gram_distances(gram: np.ndarray) -> np.ndarray:
    """Return the squared distances between the points whose inner products are given."""
    norms = gram.diagonal()
    distances = -2 * gram
    distances += norms[:, None]
    distances += norms
    return np.maximum(distances, 0, out=distances)


def squared_distances(X: Matrix) -> np.ndarray:
    """Return the (n, n) squared distances between the rows."""
    return gram_distances(centred_gram(X))


def nearest(distances: np.ndarray, k: int) -> Neighbours:
    """Return the k least entries of each row, under any metric.

    An infinite entry is never chosen, which is how to leave out a row itself or another class. Places
    that cannot be filled hold index −1 and an infinite distance.
    """
    found = _none_yet(len(distances), k)
    _keep_nearest(np.ascontiguousarray(distances), *found)
    return found


def nearest_neighbours(X: Any, k: int) -> Neighbours:
    """Return each row's min(k, n − 1) nearest other rows, with squared distances. X may be sparse."""
    X, norms = _with_norms(X)
    n = X.shape[0]
    found, norms = _none_yet(n, min(k, n - 1)), norms.astype(np.float64)
    tiles = list(spans(n, _TILE))
    for place, rows in enumerate(tiles):
        for others in tiles[place:]:
            _offer_pairs(_products(X[rows], X[others]), rows.start, others.start, norms, *found)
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


def _none_yet(n: int, k: int) -> Neighbours:
    return Neighbours(np.full((n, k), -1, np.int64), np.full((n, k), np.inf))


@kernel
def _keep_nearest(table: np.ndarray, indices: np.ndarray, distances: np.ndarray) -> None:
    for i in range(len(table)):
        for j in range(table.shape[1]):
            if table[i, j] < distances[i, -1]:
                _insert(indices[i], distances[i], j, table[i, j])


@kernel
def _offer_pairs(
    products: np.ndarray, top: int, left: int, norms: np.ndarray, indices: np.ndarray, distances: np.ndarray
) -> None:
    """Offer each pair in a tile of inner products to both its rows. The tile's corner is at (top, left)."""
    width = products.shape[1]
    other_norms, bounds = norms[left : left + width], distances[left : left + width, -1].copy()
    for i in range(top, top + len(products)):
        row, norm, bound = products[i - top], norms[i], distances[i, -1]
        # Nearly every pair is too far for either row, which one vectorised pass can tell.
        wanted = 0
        for j in range(width):
            wanted += norm + other_norms[j] - 2 * row[j] < max(bound, bounds[j])
        if not wanted:
            continue
        for j in range(max(i + 1 - left, 0), width):
            distance = max(norm + other_norms[j] - 2 * row[j], 0.0)
            if distance < distances[i, -1]:
                _insert(indices[i], distances[i], left + j, distance)
            if distance < bounds[j]:
                _insert(indices[left + j], distances[left + j], i, distance)
                bounds[j] = distances[left + j, -1]


@kernel
def _insert(indices: np.ndarray, distances: np.ndarray, index: int, distance: float) -> None:
    """Put a neighbour into a sorted list after any that are as near, dropping the farthest."""
    place = len(indices) - 1
    while place > 0 and distances[place - 1] > distance:
        distances[place], indices[place] = distances[place - 1], indices[place - 1]
        place -= 1
    distances[place], indices[place] = distance, index
