"""Fitting a diagonal Gaussian mixture by expectation-maximisation, from a k-means start.

A round takes the three sums of `sums.py` and sets each weight, mean and variance to its q-weighted
estimate: O(nKp), in chunks on threads, with the same result for any number of them. k-means is the same
round with equal weights, equal variances and hard assignments.
"""

import logging
from typing import NamedTuple

import numpy as np

from vision_fs.fisher.mixture import Mixture
from vision_fs.fisher.sums import HARD, NEGLIGIBLE, Sums
from vision_fs.numerics.matrices import spans
from vision_fs.numerics.threads import serial_blas, thread_map
from vision_fs.progress import Progress, silent

VARIANCE_FLOOR = 1e-4  # Of the data's largest variance; stops a Gaussian collapsing on repeated rows.
EMPTY = 1.0  # A Gaussian with less posterior mass than this is seeded again.
CHUNK = 8192  # Rows summed in float32 before the sums go into float64.
SEEDING_ROWS, KMEANS_ROWS, KMEANS_ROUNDS = 20, 200, 8  # Rows for each Gaussian.


class Fit(NamedTuple):
    """A mixture, and the mean log-likelihood before each round of EM."""

    mixture: Mixture
    log_likelihoods: list[float]


def fit_mixture(
    x: np.ndarray,
    K: int,
    seed: int = 0,
    tolerance: float = 0.01,
    rounds: int = 100,
    progress: Progress = silent,
) -> Fit:
    """Fit K Gaussians to (n, p) float32 rows, until a round gains under `tolerance` nats a row."""
    mixture, floor = fit_kmeans(x, K, seed, rows=KMEANS_ROWS * K, rounds=KMEANS_ROUNDS), _floor(x)
    trace: list[float] = []
    for done in range(rounds):
        progress("Fitting the mixture", done, rounds)
        mixture, log_likelihood = em_round(x, mixture, floor)
        trace.append(log_likelihood)
        if done and abs(trace[-1] - trace[-2]) < tolerance:
            break
    else:
        logging.getLogger(__name__).info("The mixture was still improving after %d rounds of EM.", rounds)
    return Fit(mixture, trace)


def em_round(
    x: np.ndarray, mixture: Mixture, floor: float, negligible: float = NEGLIGIBLE
) -> tuple[Mixture, float]:
    """Return the next mixture, and the mean log-likelihood of this one."""

    def chunk_sums(chunk: slice) -> tuple[Sums, float]:
        sums = Sums(mixture, negligible=negligible)
        return sums, sums.add(x[chunk])

    K, p = mixture.means.shape
    counts, moments, log_likelihood = np.zeros(K), np.zeros((K, 2, p)), 0.0
    for sums, chunk_likelihood in thread_map(chunk_sums, spans(len(x), CHUNK)):
        counts += sums.counts[0]
        moments += sums.moments[0]
        log_likelihood += chunk_likelihood
    shift, power = moments.swapaxes(0, 1) / np.maximum(counts, EMPTY)[:, None]
    means, variances = mixture.means + shift, np.maximum(power - shift**2, floor)
    for empty in np.flatnonzero(counts < EMPTY).tolist():
        _split_broadest(counts, means, variances, empty)
    return Mixture(counts / counts.sum(), means, variances), log_likelihood / len(x)


def _split_broadest(counts: np.ndarray, means: np.ndarray, variances: np.ndarray, empty: int) -> None:
    """Give the Gaussian `empty` half of the one with the most scatter, cut across its widest axis."""
    donor = int(np.argmax(counts * variances.sum(axis=1)))
    axis = np.argmax(variances[donor])
    counts[empty] = counts[donor] = counts[donor] / 2
    means[empty], variances[empty] = means[donor], variances[donor]
    means[[empty, donor], axis] += np.sqrt(variances[donor, axis]) * np.array([0.5, -0.5])


def fit_kmeans(x: np.ndarray, K: int, seed: int = 0, rows: int | None = None, rounds: int = 20) -> Mixture:
    """Return the shares, means and variances of k-means clusters of at most `rows` rows of x."""
    rng = np.random.default_rng(seed)
    x = x[rng.permutation(len(x))[:rows]]
    with serial_blas():
        means, floor = _spread_seeds(x[: SEEDING_ROWS * K], K, rng), _floor(x)
    for _ in range(rounds):
        clusters, _ = em_round(x, Mixture.of_centres(means), floor, HARD)
        means = clusters.means
    return clusters


def _floor(x: np.ndarray) -> float:
    return VARIANCE_FLOOR * float(x[:: len(x) // CHUNK + 1].var(axis=0).max()) or 1.0


def _spread_seeds(x: np.ndarray, K: int, rng: np.random.Generator) -> np.ndarray:
    """Draw K rows, each in proportion to its squared distance from those before it (k-means++)."""
    norms = np.einsum("ij,ij->i", x, x, dtype=np.float64)
    seeds, nearest = [0], np.full(len(x), np.inf)
    while len(seeds) < K:
        np.minimum(nearest, np.maximum(norms - 2 * (x @ x[seeds[-1]]) + norms[seeds[-1]], 0), out=nearest)
        totals = nearest.cumsum()
        seeds.append(int(totals.searchsorted(rng.random() * totals[-1])))
    return x[seeds].astype(np.float64)
