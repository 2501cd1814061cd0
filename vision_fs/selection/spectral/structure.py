"""UDFS (Yang, Shen, Ma, Huang and Zhou 2011): a projection fitted straight to fixed neighbourhoods.

Let X_i hold row i and its neighbours, and let H centre. L is the sum of the blocks H(HX_iX_iᵀH + ηI)⁻¹H.

    minimise  tr(WᵀXᵀLXW) + λΩ(W)   subject to  WᵀW = I,  with c columns

The paper solves a d × d eigenproblem each round, and leaves η and λ to tuning. Here η is the mean squared
length of a row, λ is `sparsity` times the mean diagonal entry of XᵀLX, and a round is two O(ndc) steps.
The objective rewards directions in which the rows hardly vary, and so does poorly on most wide data.
"""

from collections.abc import Iterator

import numpy as np

from vision_fs.numerics.distances.graphs import local_inverses, summed_blocks
from vision_fs.numerics.distances.neighbours import nearest_neighbours
from vision_fs.numerics.solvers.l21 import Step
from vision_fs.numerics.solvers.subspace import LEAST_PENALTY, Subspace, quadratic_forms, sparse_subspace
from vision_fs.selection.spectral.base import EmbeddedSelector


class UDFS(EmbeddedSelector):
    """Row-sparse projection that is discriminative within each neighbourhood."""

    sparsity: float = 1.0

    def steps(self, X: np.ndarray, y: None) -> Iterator[Step]:
        n, d = X.shape
        clusters = len(self.embedding(self.graph(X)).values) + 1
        patches = np.c_[np.arange(n), nearest_neighbours(X, self.neighbours).indices]
        L = summed_blocks(patches, local_inverses(X @ X.T, patches, ridge=d / n))
        diagonal = quadratic_forms(X, L)
        penalty = max(self.sparsity * diagonal.mean(), LEAST_PENALTY)
        return sparse_subspace(Subspace(X, L, clusters), L, penalty, diagonal)
