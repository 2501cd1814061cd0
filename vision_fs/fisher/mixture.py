"""A mixture of K diagonal Gaussians, and the tables from which `sums.py` finds its posteriors.

A log-density is a constant plus [x, x²] · [μ/σ², −1/2σ²]. The tables are in the mixture's standard units,
where no component dwarfs another. There that product can be rounded to 16 bits, which moves a posterior by
about 0.2% at random.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vision_fs.numerics import simd
from vision_fs.numerics.rounded import TYPICAL_ERROR, Factor

f32 = np.float32

WORD = 64  # Gaussians are screened in groups of one 64-bit mask.
STRIP = 2 * simd.LANES  # Components that are summed together, in registers.
_NOISE = 0.02  # A Gaussian so narrow that rounding would move its log-density by more stays in float32.


class Tables(NamedTuple):
    """float32 arrays. Gaussians are padded to whole words, and components to whole strips."""

    centre: np.ndarray
    scale: np.ndarray
    coefficients: Factor
    constants: np.ndarray
    means: np.ndarray


@dataclass(frozen=True, eq=False)
class Mixture:
    """float64 arrays: `weights` is (K,); `means` and `variances` are (K, p)."""

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    @cached_property
    def inverse_deviations(self) -> np.ndarray:
        """1/σ as (K, p) float32."""
        return np.ascontiguousarray(self.variances**-0.5, f32)

    @cached_property
    def standard_units(self) -> tuple[np.ndarray, np.ndarray]:
        """The (p,) mean and deviation of the whole mixture."""
        shares = self.weights / self.weights.sum()
        centre = shares @ self.means
        return centre, np.sqrt(shares @ (self.variances + (self.means - centre) ** 2))

    @cached_property
    def tables(self) -> Tables:
        """The tables, in full precision."""
        (K, p), (centre, unit) = self.means.shape, self.standard_units
        offsets, precisions = (self.means - centre) / unit, unit**2 / self.variances
        coefficients = simd.aligned_zeros((2, simd.padded(p, STRIP), simd.padded(K, WORD)))
        coefficients[:, :p, :K] = (offsets * precisions).T, -0.5 * precisions.T
        constants = simd.aligned_zeros((simd.padded(K, WORD),))
        constants[K:] = -np.inf
        spread = np.log(2 * np.pi * self.variances) + offsets**2 * precisions
        constants[:K] = np.log(self.weights) - 0.5 * spread.sum(axis=1)
        means = simd.aligned_zeros((K, simd.padded(p, STRIP)))
        means[:, :p] = offsets
        factor = Factor.of(coefficients.reshape(-1, len(constants)), longest=0)
        return Tables(centre.astype(f32), (1 / unit).astype(f32), factor, constants, means)

    @cached_property
    def rounded_tables(self) -> Tables:
        """The tables for the quicker product."""
        length = np.sqrt(4 * self.means.shape[1])  # Of a typical [x, x²].
        factor = Factor.of(self.tables.coefficients.B, longest=_NOISE / (TYPICAL_ERROR * length))
        return self.tables._replace(coefficients=factor)

    @classmethod
    def of_centres(cls, centres: np.ndarray) -> "Mixture":
        """Return the mixture whose likeliest Gaussian is the nearest centre: k-means, with `HARD`."""
        return cls(np.full(len(centres), 1 / len(centres)), centres, np.ones_like(centres))
