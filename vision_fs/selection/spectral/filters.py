"""Each column scored alone by how smoothly it varies over the neighbour graph.

Laplacian Score (He, Cai and Niyogi 2005) is fᵀLf / fᵀΔf, f being the column less its degree-weighted mean.

SPEC (Zhao and Liu 2007) takes the eigenpairs (θ_k, ξ_k) of L̂, rising, and a_k = ξ_kᵀu for u = Δ^(1/2)f at
unit length, f now being the column as it is. With γ(θ) = θ^power,

    φ₁ = Σ γ(θ_k)a_k²        φ₂ = φ₁/(1 − a₁²)        φ₃ = Σ_{k=2..c} (γ(2) − γ(θ_k))a_k²

Lower is better for all but φ₃, so they are negated. The graph is built in the columns' own units, and a
sparse X stays sparse. Scoring costs O(nkd) after the O(n²d) search for k neighbours.
"""

from typing import Any

import numpy as np

from vision_fs.numerics.checks import require_range
from vision_fs.numerics.distances.graphs import roughness
from vision_fs.selection.spectral.base import SparseGraphSelector, cluster_spectrum


class LaplacianScore(SparseGraphSelector):
    """The columns that differ least between neighbouring rows, for their variance."""

    def rank_sample(self, X: Any, y: None, k: int) -> np.ndarray:
        rough, spread = roughness(X, self.graph(X))
        return -rough / spread


class SPEC(SparseGraphSelector):
    """The columns that lie along the smoothest eigenvectors of the neighbour graph.

    `form` picks φ₁, φ₂ or φ₃, and only φ₃ uses `clusters`. The defaults give the Laplacian Score.
    """

    form: int = 2
    power: int = 1
    clusters: int | None = None

    def rank_sample(self, X: Any, y: None, k: int) -> np.ndarray:
        require_range("form", self.form, 1, 3, whole=True)
        require_range("power", self.power, 1, 8, whole=True)
        A = self.graph(X)
        rough, spread = roughness(X, A, self.power)
        if self.form == 2:
            return -rough / spread
        degrees = A.sum(axis=1)
        squared_lengths = spread + (degrees @ X) ** 2 / degrees.sum()
        if self.form == 1:
            return -rough / squared_lengths
        values, vectors = cluster_spectrum(A, self.clusters, self.notes_)
        along = X.T @ (np.sqrt(degrees)[:, None] * vectors)
        return along**2 @ (2**self.power - values**self.power) / squared_lengths
