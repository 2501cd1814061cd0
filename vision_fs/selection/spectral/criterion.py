"""The criterion of a subset search without labels: how well k-means on the subset divides the rows.

The share of the scatter that lies between the clusters is high for any few two-valued columns, whatever they
mean. So, as in the cross-projection of Dy and Brodley (2004), J is that share in the subset times the share
that the same clusters explain in all the columns. k-means starts from the clusters of all the columns, so J
is deterministic. For m standardised columns it costs O(n²m), on at most 200 rows.
"""

from collections.abc import Callable

import numpy as np

from vision_fs.numerics.distances.graphs import neighbour_graph
from vision_fs.numerics.distances.kmeans import kmeans, lloyd
from vision_fs.numerics.scaling import standardise
from vision_fs.selection.sampled import canonical_sample
from vision_fs.selection.spectral.base import GraphSelector, cluster_spectrum

_MOST_ROWS = 200
_STARTS = 10


def cluster_criterion(X: np.ndarray, seed: int, notes: list[str]) -> Callable[[np.ndarray], float]:
    """Return J, from 0 to 1, as a function of column indices. The sample and clusters go in `notes`."""
    Z = standardise(X[canonical_sample(X, None, _MOST_ROWS, seed, notes)])
    K = Z @ Z.T
    clusters = len(cluster_spectrum(neighbour_graph(Z, GraphSelector.neighbours), None, notes).values) + 1
    start = kmeans(K, clusters, np.random.default_rng(seed), _STARTS).labels

    def criterion(columns: np.ndarray) -> float:
        subset = Z[:, columns]
        if not subset.any():
            return 0.0
        own = subset @ subset.T
        labels = lloyd(own, start, clusters).labels
        members = labels == np.unique(labels)[:, None]
        unit = members / np.sqrt(members.sum(axis=1, keepdims=True))
        return float(np.prod([np.vdot(unit, unit @ gram) / gram.trace() for gram in (own, K)]))

    return criterion
