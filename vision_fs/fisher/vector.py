"""The Fisher vector (Perronnin, Sánchez and Mensink 2010), from what `sums.py` gathers.

For N descriptors, with z_tk = (x_t − μ_k) / σ_k:

    u_k = Σ_t q_tk z_tk / (N √π_k)        v_k = Σ_t q_tk (z_tk² − 1) / (N √(2π_k))

All the u_k come first, then all the v_k. The improved vector takes sign(a) √|a| of each value and has unit
length. VLAD (Jégou, Douze, Schmid and Pérez 2010) is u alone, for k-means centres and hard assignments.
"""

import numpy as np
from numpy.typing import ArrayLike

from vision_fs.descriptors.base import TILE
from vision_fs.errors import VfsError
from vision_fs.fisher.mixture import Mixture
from vision_fs.fisher.sums import Sums
from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import spans

f32 = np.float32

EXACT = 1e-12  # Posteriors this far below the largest are lost to float32 anyway.


def fisher_vector(
    descriptors: ArrayLike, weights: ArrayLike, means: ArrayLike, variances: ArrayLike, improved: bool = True
) -> np.ndarray:
    """Return the (2Kp,) float32 Fisher vector of (n, p) descriptors under a diagonal Gaussian mixture.

    `weights` is (K,); `means` and `variances` are (K, p). No descriptors give zeros.
    """
    x, pi, mu, var = arrays = [np.asarray(a, np.float64) for a in (descriptors, weights, means, variances)]
    if (
        mu.ndim != 2
        or not mu.size
        or (x.shape[1:], pi.shape, var.shape) != (mu.shape[1:], mu.shape[:1], mu.shape)
    ):
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise VfsError(f"The shapes {shapes} do not fit. Give (n, p), (K,), (K, p) and (K, p).")
    if not all(np.isfinite(array).all() for array in arrays) or min(pi.min(), var.min()) <= 0:
        raise VfsError("All values must be finite, and the weights and variances positive.")
    # The vector does not depend on origin or units, so take those in which float32 is most precise.
    centre, unit = Mixture(pi, mu, var).standard_units
    mixture = Mixture(pi, (mu - centre) / unit, var / unit**2)
    sums = Sums(mixture, negligible=EXACT)
    for tile in spans(len(x), TILE):
        sums.add(((x[tile] - centre) / unit).astype(f32, order="C"))
    vector = gradients(mixture, sums.counts, sums.moments)
    return (improve(vector) if improved else vector).ravel()


def gradients(mixture: Mixture, counts: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Return (regions, 2, K, p) float32, u then v, from each region's counts and moments."""
    return _gradients(counts, moments, mixture.weights, mixture.inverse_deviations)


@kernel
def _gradients(
    counts: np.ndarray, moments: np.ndarray, weights: np.ndarray, inverse_deviations: np.ndarray
) -> np.ndarray:
    regions, K, _, p = moments.shape
    vectors = np.zeros((regions, 2, K, p), f32)
    for r in range(regions):
        N = 0.0
        for k in range(K):
            N += counts[r, k]
        for k in range(K):
            if counts[r, k] > 0:
                count, scale = f32(counts[r, k]), f32(1 / (N * np.sqrt(weights[k])))
                for j in range(p):
                    inverse = inverse_deviations[k, j]
                    vectors[r, 0, k, j] = moments[r, k, 0, j] * inverse * scale
                    vectors[r, 1, k, j] = (
                        (moments[r, k, 1, j] * inverse * inverse - count) * scale * f32(0.5**0.5)
                    )
    return vectors


def improve(vectors: np.ndarray, intra_norm: bool = False) -> np.ndarray:
    """Return (regions, statistics, K, p) after the signed square root, each region at unit length.

    With `intra_norm`, each Gaussian first gets unit length (Arandjelović and Zisserman 2013).
    """
    rooted = np.copysign(np.sqrt(np.abs(vectors)), vectors)
    if intra_norm:
        rooted /= _lengths(np.einsum("rskp,rskp->rk", rooted, rooted))[:, None, :, None]
    by_region = rooted.reshape(len(rooted), -1)
    return unit_length(by_region).reshape(rooted.shape)


def unit_length(rows: np.ndarray) -> np.ndarray:
    """Scale along the last axis to unit length. Zeros stay zeros."""
    return rows / _lengths(np.square(rows).sum(axis=-1, keepdims=True))


def _lengths(squares: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(squares, np.finfo(f32).tiny))
