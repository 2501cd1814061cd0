"""The three sums that both EM and the Fisher vector need.

With posteriors q_tk ∝ π_k N(x_t; μ_k, σ_k²), the sums over descriptors x_t are

    Σ q_tk,    Σ q_tk (x_t − μ_k),    Σ q_tk (x_t − μ_k)².

They are taken about the means so that float32 is enough even for a very narrow Gaussian. All the
log-densities of a block are one matrix product, which costs 4Kp a descriptor. Posteriors far below a
descriptor's largest are dropped before `exp`, so it updates only a few Gaussians.
"""

import numpy as np

from vision_fs.fisher.mixture import STRIP, WORD, Mixture, Tables
from vision_fs.numerics import simd
from vision_fs.numerics.jit import kernel
from vision_fs.numerics.rounded import multiply

f32 = np.float32

NEGLIGIBLE = 1e-4  # A posterior under this share of the descriptor's largest is dropped.
HARD = 1.0  # In place of NEGLIGIBLE, this keeps only the likeliest Gaussian.
_BLOCK = 256  # Descriptors whose log-densities stay in cache together.
_UNROLLED = 4  # Set bits taken from a mask between tests for its end.
_LOWEST = np.finfo(f32).min  # The least peak. It keeps out the padding, whose log-densities are −∞.


class Sums:
    """The three sums of a mixture, kept apart for each of several cells of an image."""

    def __init__(
        self, mixture: Mixture, cells: int = 1, negligible: float = NEGLIGIBLE, rounded: bool = False
    ) -> None:
        self._tables = mixture.rounded_tables if rounded else mixture.tables
        self._unit, self._margin = mixture.standard_units[1], f32(np.log(negligible))
        K, width = self._tables.means.shape
        self.counts, self._moments = np.zeros((cells, K)), simd.aligned_zeros((cells, K, 2, width))
        self._scratch = tuple(
            simd.aligned_zeros((_BLOCK, size)) for size in self._tables.coefficients.B.shape
        )

    @property
    def moments(self) -> np.ndarray:
        """(cells, K, 2, p) float32: the sums of q(x − μ) and of q(x − μ)²."""
        return self._moments[..., : len(self._unit)] * np.array([self._unit, self._unit**2], f32)

    def add(self, x: np.ndarray, cells: np.ndarray | None = None) -> float:
        """Add (n, p) float32 descriptors, each to its int64 cell. Return their total log-likelihood."""
        cells = np.zeros(len(x), np.int64) if cells is None else cells
        return _add(x, cells, self._tables, self._margin, self._scratch, self.counts, self._moments)


@kernel
def _add(
    x: np.ndarray,
    cells: np.ndarray,
    tables: Tables,
    margin: f32,
    scratch: tuple[np.ndarray, ...],
    counts: np.ndarray,
    moments: np.ndarray,
) -> float:
    """Run all the steps in one call, since threads queue for the GIL between calls.

    They pass one flat list of (descriptor, Gaussian) pairs along. A loop over each descriptor's own few
    Gaussians would spend most of its time on mispredicted branches.
    """
    log_likelihood = 0.0
    for start in range(0, len(x), len(scratch[0])):
        block = x[start : start + len(scratch[0])]
        powers, scores = scratch[0][: len(block)], scratch[1][: len(block)]
        _raise(block, tables.centre, tables.scale, powers)
        multiply(powers, tables.coefficients, scores)
        owners, gaussians, peaks = _screen(scores, tables.constants, margin)
        owners, gaussians, q = _by_gaussian(owners, gaussians, scores, tables.constants, peaks)
        totals = _posteriors(owners, q, len(block))
        _accumulate(powers, owners, gaussians, q, tables.means, cells[start:], counts, moments)
        for t in range(len(block)):
            log_likelihood += peaks[t] + np.log(totals[t])
    return log_likelihood


@kernel
def _raise(x: np.ndarray, centre: np.ndarray, scale: np.ndarray, powers: np.ndarray) -> None:
    """Write [x, x²] in standard units; each half of `powers` keeps its padding."""
    p, width = x.shape[1], powers.shape[1] // 2
    for t in range(len(x)):
        for j in range(0, p - simd.LANES + 1, simd.LANES):
            values = (simd.load(x, t * p + j) - simd.load(centre, j)) * simd.load(scale, j)
            simd.store(powers, 2 * t * width + j, values)
            simd.store(powers, (2 * t + 1) * width + j, values * values)
        for j in range(p - p % simd.LANES, p):
            value = (x[t, j] - centre[j]) * scale[j]
            powers[t, j], powers[t, width + j] = value, value * value


@kernel
def _screen(scores: np.ndarray, constants: np.ndarray, margin: f32) -> tuple[np.ndarray, ...]:
    """Return the pairs within `margin` of their descriptor's peak log-density, and the peaks."""
    n, K = scores.shape
    peaks = np.empty(n, f32)
    for t in range(n):
        top = simd.load(scores, t * K) + simd.load(constants, 0)
        for k in range(simd.LANES, K, simd.LANES):
            top = max(top, simd.load(scores, t * K + k) + simd.load(constants, k))
        peaks[t] = max(_LOWEST, simd.largest(top))

    owners, gaussians = np.empty((2, n * K + _UNROLLED), np.uint32)
    found = 0
    for t in range(n):
        for word in range(0, K, WORD):
            mask = np.uint64(0)
            for k in range(0, WORD, simd.LANES):
                densities = simd.load(scores, t * K + word + k) + simd.load(constants, word + k)
                mask |= simd.at_least(densities, peaks[t] + margin) << np.uint64(k)
            at, found = found, found + simd.count_bits(mask)
            while True:  # Entries past the last set bit are overwritten later.
                for _ in range(_UNROLLED):
                    owners[np.uint64(at)], gaussians[np.uint64(at)] = t, word + simd.lowest_bit(mask)
                    mask &= mask - np.uint64(1)
                    at += 1
                if not mask:
                    break
    return owners[:found], gaussians[:found], peaks


@kernel
def _by_gaussian(
    owners: np.ndarray, gaussians: np.ndarray, scores: np.ndarray, constants: np.ndarray, peaks: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return the pairs after a counting sort, and how far each one's log-density is below the peak."""
    places = np.zeros(len(constants) + 1, np.uint32)
    for k in gaussians:
        places[k + 1] += 1
    for k in range(len(constants)):
        places[k + 1] += places[k]
    sorted_owners, sorted_gaussians = np.empty_like(owners), np.empty_like(gaussians)
    gaps = np.empty(len(owners), f32)
    for i in range(len(owners)):
        t, k = owners[i], gaussians[i]
        place = places[k]
        places[k] = place + 1
        sorted_owners[place], sorted_gaussians[place] = t, k
        gaps[place] = scores[t, k] + constants[k] - peaks[t]
    return sorted_owners, sorted_gaussians, gaps


@kernel
def _posteriors(owners: np.ndarray, q: np.ndarray, n: int) -> np.ndarray:
    """Turn the gaps in q into posteriors, and return what each descriptor's were divided by."""
    for i in range(len(q)):
        # exp(g) = exp(g / 32)³² by a Taylor series, which vectorises where the C library's exp does not.
        g = q[i] * f32(1 / 32)
        value = f32(1)
        for order in range(8, 0, -1):
            value = f32(1) + value * g * f32(1 / order)
        for _ in range(5):
            value *= value
        q[i] = value
    totals = np.zeros(n, f32)
    for i in range(len(q)):
        totals[owners[i]] += q[i]
    inverses = f32(1) / totals
    for i in range(len(q)):
        q[i] *= inverses[owners[i]]
    return totals


@kernel
def _accumulate(
    powers: np.ndarray,
    owners: np.ndarray,
    gaussians: np.ndarray,
    q: np.ndarray,
    means: np.ndarray,
    cells: np.ndarray,
    counts: np.ndarray,
    moments: np.ndarray,
) -> None:
    """Add each run of pairs that share a Gaussian and a cell, summing it in registers."""
    (K, width), stride, stop = means.shape, powers.shape[1], 0
    while stop < len(q):
        start, k, cell, count = stop, gaussians[stop], cells[owners[stop]], f32(0)
        while stop < len(q) and gaussians[stop] == k and cells[owners[stop]] == cell:
            count += q[stop]
            stop += 1
        counts[cell, k] += count
        run, shares = owners[start:stop], q[start:stop]
        for j in range(0, width, STRIP):
            low_mean = simd.load(means, k * width + j)
            high_mean = simd.load(means, k * width + j + simd.LANES)
            low = high = low_squares = high_squares = simd.filled(low_mean, 0)
            for i in range(len(run)):
                offset = simd.load(powers, run[i] * stride + j) - low_mean
                low, low_squares = low + offset * shares[i], low_squares + offset * shares[i] * offset
                offset = simd.load(powers, run[i] * stride + j + simd.LANES) - high_mean
                high, high_squares = high + offset * shares[i], high_squares + offset * shares[i] * offset
            at = (cell * K + k) * 2 * width + j
            for part, total in enumerate((low, high, low_squares, high_squares)):
                place = at + part // 2 * width + part % 2 * simd.LANES
                simd.store(moments, place, simd.load(moments, place) + total)
