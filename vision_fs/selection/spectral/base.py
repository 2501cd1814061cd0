"""What the graph-based selectors share: the graph, the number of clusters, and the scaling."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
from scipy.sparse import csr_array

from vision_fs.numerics.checks import require_range
from vision_fs.numerics.distances.graphs import Spectrum, natural_spectrum, neighbour_graph, spectrum
from vision_fs.numerics.scaling import standardise
from vision_fs.numerics.solvers.l21 import critical_penalty
from vision_fs.selection.row_sparse import RowSparseSelector, require_weights
from vision_fs.selection.sampled import SampledSelector

_MOST_NEIGHBOURS = 100
_MOST_GIVEN_CLUSTERS = 500


class GraphSelector(SampledSelector):
    """Joins each row to its `neighbours` nearest, or to all the others if there are fewer."""

    neighbours: int = 5

    labels: ClassVar[Literal["required", "optional", "unused"]] = "unused"

    def fit(self, X: Any, y: Any = None) -> Self:
        require_range("neighbours", self.neighbours, 1, _MOST_NEIGHBOURS, whole=True)
        return super().fit(X, y)

    def graph(self, X: Any) -> csr_array:
        """Return the affinity of the rows."""
        return neighbour_graph(X, self.neighbours)


class SparseGraphSelector(GraphSelector):
    """Holds nothing of size n × n, so only the time of the neighbour search limits its rows."""

    most_rows = 60_000
    most_work = 1.5e12
    keeps_sparse = True
    square_matrices = 0


class EmbeddedSelector(GraphSelector, RowSparseSelector):
    """Learns W on centred columns of unit length. Without `clusters`, it chooses a number and states it."""

    clusters: int | None = None
    sparsity: float = 0.1

    def prepared(self, X: Any) -> np.ndarray:
        require_weights(sparsity=self.sparsity)
        return unit_columns(X)

    def embedding(self, A: csr_array) -> Spectrum:
        """Return the c − 1 eigenpairs that tell c clusters apart."""
        return cluster_spectrum(A, self.clusters, self.notes_)

    def penalty(self, X: np.ndarray, Y: np.ndarray) -> float:
        """Return λ: `sparsity` times the least λ that would keep no column for the targets Y."""
        return self.sparsity * critical_penalty(X, Y - Y.mean(axis=0))


def unit_columns(X: Any) -> np.ndarray:
    """Return a dense copy of X whose columns have mean 0 and length 1."""
    Z = standardise(X)
    Z /= np.sqrt(len(Z))
    return Z


def cluster_spectrum(A: csr_array, clusters: int | None, notes: list[str]) -> Spectrum:
    """Return the c − 1 lowest non-trivial eigenpairs of a graph, stating c in `notes` if it is our choice."""
    n = A.shape[0]
    if clusters is not None:
        require_range("clusters", clusters, 2, _MOST_GIVEN_CLUSTERS, whole=True)
        if clusters > n:
            notes.append(f"lowered clusters to the {n} rows")
        return spectrum(A, clusters - 1)
    chosen = natural_spectrum(A)
    notes.append(f"chose clusters={len(chosen.values) + 1}")
    return chosen
