"""The sparse neighbour graph of the rows, its spectrum, and how smooth each column is on it.

Each row is joined to its k nearest with weight exp(−t²/b), where b is the mean of those squared distances
t², and an edge stands if either end chose it. For the affinity A with degrees Δ,

    L = Δ − A        Â = Δ^(−1/2) A Δ^(−1/2)        L̂ = I − Â

After the O(n²d) search, everything here costs O(nk) a column, except a dense eigen-solve for small n.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh

from vision_fs.numerics.distances.neighbours import nearest_neighbours
from vision_fs.numerics.gram import centre, lowest_eigenpairs
from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import is_sparse
from vision_fs.numerics.threads import serial_blas

_LEAST_WEIGHT = 1e-9  # An outlier's weights would underflow, and leave it with no degree to divide by.
_DENSE_ROWS = 1000  # Up to here a dense eigen-solve is as quick as Lanczos iteration.
_LANCZOS_TOLERANCE = 1e-7
_MOST_CLUSTERS = 20
_CLEAR_GAP = 2.0
_LATER_GAPS = 5  # A gap is judged against at least this many.


class Spectrum(NamedTuple):
    """Eigenvalues θ of L̂, rising, and their unit vectors as columns. The trivial Δ^(1/2)1 is left out."""

    values: np.ndarray
    vectors: np.ndarray


def neighbour_graph(X: Any, k: int) -> csr_array:
    """Return the symmetric (n, n) affinity A, with an empty diagonal. X may be sparse."""
    indices, distances = nearest_neighbours(X, k)
    weights = np.maximum(np.exp(-distances / (distances.mean() or 1)), _LEAST_WEIGHT)
    chosen = row_matrix(indices, weights)
    return chosen.maximum(chosen.T)


def row_matrix(indices: np.ndarray, values: np.ndarray) -> csr_array:
    """Return the (n, n) matrix whose row i holds values[i] in the columns indices[i]."""
    n, k = indices.shape
    return csr_array((values.ravel(), indices.ravel(), np.arange(n + 1) * k), (n, n), copy=True)


def summed_blocks(indices: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Return the dense (n, n) sum of (k, k) blocks, block i being put at the rows and columns indices[i]."""
    n = len(indices)
    cells = indices[:, :, None] * n + indices[:, None, :]
    return np.bincount(cells.ravel(), blocks.ravel(), n * n).reshape(n, n)


def local_inverses(K: np.ndarray, indices: np.ndarray, ridge: float) -> np.ndarray:
    """Return H(HK_iH + ridge·I)⁻¹H for each block K_i of a Gram matrix at indices[i], where H centres."""
    k = indices.shape[1]
    H = np.eye(k) - 1 / k
    return H @ np.linalg.inv(H @ K[indices[:, :, None], indices[:, None, :]] @ H + ridge * np.eye(k)) @ H


def laplacian(A: csr_array) -> csr_array:
    """Return L."""
    return csr_array(diags_array(A.sum(axis=1)) - A)


def normalised(A: csr_array) -> csr_array:
    """Return Â."""
    scale = diags_array(A.sum(axis=1) ** -0.5)
    return csr_array(scale @ A @ scale)


def roughness(X: Any, A: csr_array, power: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Return uᵀL̂^power u and uᵀu for u = Δ^(1/2)f, f being each column less its degree-weighted mean.

    With a power of 1 these are fᵀLf and fᵀΔf. A sparse X stays sparse.
    """
    degrees = A.sum(axis=1)
    if power == 1 and not is_sparse(X):
        rough, sums, squares = totals = np.zeros((3, X.shape[1]))
        _add_edges(X, A.indptr.astype(np.int64), A.indices.astype(np.int64), A.data, degrees, totals)
    else:
        F = moved = csr_array(X, dtype=np.float64) if is_sparse(X) else centre(X, np.float64)
        L = laplacian(A)
        for _ in range(power - 1):
            moved = diags_array(1 / degrees) @ L @ moved
        rough, sums, squares = (F * (L @ moved)).sum(axis=0), degrees @ F, degrees @ (F * F)
    return rough, squares - sums**2 / degrees.sum()


@kernel
def _add_edges(
    X: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    weights: np.ndarray,
    degrees: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Sum w(x_i − x_l)² over the edges, and Δ_i·t and Δ_i·t² over the rows, for t = x_i less a fixed row."""
    rough, sums, squares, shift = totals[0], totals[1], totals[2], X[degrees.argmax()]
    for i in range(len(X)):
        x, degree = X[i], degrees[i]
        for j in range(len(x)):
            deviation = np.float64(x[j]) - shift[j]
            sums[j] += degree * deviation
            squares[j] += degree * deviation**2
        for edge in range(starts[i], starts[i + 1]):
            if ends[edge] > i:
                other, weight = X[ends[edge]], weights[edge]
                for j in range(len(x)):
                    rough[j] += weight * (np.float64(x[j]) - other[j]) ** 2


def spectrum(A: csr_array, count: int) -> Spectrum:
    """Return the min(count, n − 1) lowest eigenpairs of L̂ after the trivial one.

    Every further connected component repeats θ = 0, which Lanczos iteration would miss. Those vectors are
    written down instead, the largest components first, and the solver sees only the rest of the space.
    """
    n = A.shape[0]
    count = min(count, n - 1)
    degrees, (parts, part) = A.sum(axis=1), connected_components(A, directed=False)
    null = csr_array((np.sqrt(degrees / np.bincount(part, degrees)[part]), (part, np.arange(n))))
    largest = np.argsort(-np.bincount(part), kind="stable")[: min(count, parts - 1)]
    flat = np.linalg.qr(np.vstack([np.sqrt(degrees), null[largest].toarray()]).T).Q[:, 1:]
    wanted = count - len(largest)
    if not wanted:
        return Spectrum(np.zeros(count), flat)
    affinity = normalised(A)

    def apply(V: np.ndarray) -> np.ndarray:
        """L̂ − I, with the null space moved above every other eigenvalue."""
        return 3 * (null.T @ (null @ V)) - affinity @ V

    if n <= max(_DENSE_ROWS, 4 * wanted):
        values, vectors = lowest_eigenpairs(apply(np.eye(n)), wanted)
    else:
        start = np.random.default_rng(0).standard_normal(n)
        operator = LinearOperator((n, n), apply, dtype=np.float64)
        with serial_blas():
            values, vectors = eigsh(operator, wanted, which="SA", v0=start, tol=_LANCZOS_TOLERANCE)
    return Spectrum(np.r_[np.zeros(len(largest)), values + 1], np.hstack([flat, vectors]))


def natural_spectrum(A: csr_array) -> Spectrum:
    """Choose a number of clusters c, and return the c − 1 eigenpairs that tell them apart.

    c well-separated clusters leave a gap in the spectrum after those. Unless the widest gap is twice any that
    follows, the graph gives no clear answer, and c is the rule of thumb √(n/2). It is at most 20.
    """
    values, vectors = spectrum(A, _MOST_CLUSTERS + _LATER_GAPS)
    count = int(np.clip(round(np.sqrt(A.shape[0] / 2)), 2, _MOST_CLUSTERS)) - 1
    gaps = np.diff(values)
    if len(gaps) > _LATER_GAPS:
        widest = int(gaps[:-_LATER_GAPS].argmax())
        if gaps[widest] > _CLEAR_GAP * gaps[widest + 1 :].max():
            count = widest + 1
    return Spectrum(values[:count], vectors[:, :count])
