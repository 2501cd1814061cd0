"""The graph is rebuilt each round from the columns that look useful so far.

LLCFS (Zeng and Cheung 2011) keeps weights τ ≥ 0 on the columns that sum to 1. Under them, a local ridge
regression predicts each row from its neighbours, which gives row i of T. Y is the c lowest eigenvectors of
(I − T)ᵀ(I − T), and τ_j becomes proportional to the size of column j's coefficients in those regressions.

FSASL (Du and Shen 2015) works on Z = XW, starting from Z = X. T writes each row of Z as a lasso on the
others, and P holds probabilities on its nearest. Y is the lowest eigenvectors of (I − T)ᵀ(I − T) plus the
Laplacian of P + Pᵀ, and W is a row-sparse regression on Y, in place of the paper's constraint ZᵀZ = I.

A round of either costs O(n²d + n³). As the graph moves, neither objective need fall every round.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from vision_fs.numerics.distances.graphs import laplacian, local_inverses, row_matrix, summed_blocks
from vision_fs.numerics.distances.neighbours import gram_distances, nearest, nearest_neighbours
from vision_fs.numerics.gram import lowest_eigenpairs, weighted_gram
from vision_fs.numerics.solvers.l21 import Step, WeightedRidge, row_norms
from vision_fs.numerics.solvers.subspace import quadratic_forms
from vision_fs.selection.row_sparse import require_weights
from vision_fs.selection.spectral.base import EmbeddedSelector

_LASSO_SHARE = 0.1  # Of the least penalty at which a row of T would be empty.
_LASSO_STEPS = 60
_REGRESSION_ROUNDS = 4
# Once no neighbourhood crosses a cluster, LLCFS's coefficients are rounding error, and τ must stay as it is.
_EXACT_FIT = 1e-10


class LLCFS(EmbeddedSelector):
    """Weights the columns so that each row's cluster can be predicted from its neighbours.

    `sparsity` is the ridge of the local regressions, on columns of unit variance.
    """

    neighbours: int = 30
    sparsity: float = 1.0
    rounds: int = 10

    def steps(self, X: np.ndarray, y: None) -> Iterator[Step]:
        n, d = X.shape
        clusters = len(self.embedding(self.graph(X)).values) + 1
        tau = np.full(d, 1 / d)
        while True:
            K = weighted_gram(X, n * tau).astype(np.float64)
            T, patches, R = local_predictors(K, min(self.neighbours, n - 1), self.sparsity)
            errors = np.eye(n) - T
            values, Y = lowest_eigenpairs(errors.T @ errors, clusters)
            if values.sum() < _EXACT_FIT and not np.ptp(tau):
                self.notes_.append("no neighbourhood crosses a cluster, so all columns tie; raise neighbours")
            while values.sum() < _EXACT_FIT:
                yield Step(tau[:, None], 0.0)
            duals = R @ Y[patches]
            sizes = tau * np.sqrt(quadratic_forms(X, summed_blocks(patches, duals @ duals.mT)))
            tau = sizes / sizes.sum() if sizes.any() else tau
            yield Step(tau[:, None], float(values.sum()))


class FSASL(EmbeddedSelector):
    """Relearns the global and the local structure of the rows from the selected columns.

    `locality` weighs the nearest neighbours against the sparse reconstruction.
    """

    locality: float = 1.0
    rounds: int = 8

    def steps(self, X: np.ndarray, y: None) -> Iterator[Step]:
        require_weights(least=0, locality=self.locality)
        n, d = X.shape
        Y = self.embedding(self.graph(X)).vectors
        ridge, penalty, s = WeightedRidge(X), self.penalty(X, Y), np.full(d, 0.5)
        Z, T = X, np.zeros((n, n), np.float32)
        while True:
            T, P = self_representation(Z, T), neighbour_probabilities(Z, self.neighbours)
            errors = np.eye(n, dtype=T.dtype) - T
            L = errors.T @ errors + self.locality * laplacian(P + P.T)
            Y = lowest_eigenpairs(L + L.trace() / n, Y.shape[1])[1]  # The added term keeps the constant out.
            for _ in range(_REGRESSION_ROUNDS):
                W, Z = ridge.solve(Y, 2 * s / penalty)
                s = row_norms(W)
            yield Step(W, np.vdot(Y, L @ Y) + np.square(Z - Y).sum() + penalty * s.sum())


def local_predictors(K: np.ndarray, k: int, ridge: float) -> tuple[csr_array, np.ndarray, np.ndarray]:
    """Return LLCFS's T, whose rows sum to 1, with the (n, k) neighbours and their (n, k, k) inverses."""
    distances = gram_distances(K)
    np.fill_diagonal(distances, np.inf)
    patches = nearest(distances, k).indices
    R = local_inverses(K, patches, ridge)
    among = K[patches[:, :, None], patches[:, None, :]]
    offsets = np.take_along_axis(K, patches, axis=1) - among.mean(axis=2)
    return row_matrix(patches, np.einsum("ik,ikl->il", offsets, R) + 1 / k), patches, R


def neighbour_probabilities(Z: np.ndarray, k: int) -> csr_array:
    """Return FSASL's P: on each row's k nearest, in proportion to how much nearer they are than the next."""
    indices, distances = nearest_neighbours(Z, k + 1)
    leads = (distances[:, -1:] - distances)[:, :k]
    leads[~leads.any(axis=1)] = 1
    return row_matrix(indices[:, :k], leads / leads.sum(axis=1, keepdims=True))


def self_representation(Z: np.ndarray, T: np.ndarray) -> np.ndarray:
    """Move T towards the lasso of each row of Z on the others, by accelerated proximal steps (FISTA)."""
    Z = Z.astype(T.dtype)
    K = Z @ Z.T
    narrow = 2 * Z.shape[1] < len(Z)
    rate = 1 / max(-lowest_eigenpairs(-(Z.T @ Z if narrow else K), 1)[0][0], np.finfo(T.dtype).eps)
    limit = rate * _LASSO_SHARE * np.abs(K - np.diag(K.diagonal())).max(axis=1, keepdims=True)
    ahead = T
    for step in range(_LASSO_STEPS):
        moved = (rate * (Z - ahead @ Z)) @ Z.T if narrow else rate * (K - ahead @ K)
        moved += ahead
        moved -= moved.clip(-limit, limit)
        np.fill_diagonal(moved, 0)
        T, ahead = moved, moved + step / (step + 3) * (moved - T)
    return T
