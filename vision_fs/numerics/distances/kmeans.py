"""k-means on the Gram matrix K of the points, so that its cost does not depend on their width.

With S_ik = Σ K_il over the n_k members l of cluster k, point i lies at a squared distance of
K_ii − 2S_ik/n_k + Σ_l S_lk/n_k² from that cluster's mean. Lloyd's iteration updates S only for the
points that moved, at O(n) each. The start is greedy k-means++ (Arthur and Vassilvitskii 2007).
"""

from typing import NamedTuple

import numpy as np

_MAX_ROUNDS = 300


class Clustering(NamedTuple):
    """(n,) cluster numbers, and the sum of squared distances to the clusters' means."""

    labels: np.ndarray
    inertia: float


def kmeans(K: np.ndarray, clusters: int, rng: np.random.Generator, starts: int = 1) -> Clustering:
    """Return the best of several runs. Some clusters stay empty if there are too few distinct points."""
    runs = (lloyd(K, _start(K, clusters, rng), clusters) for _ in range(starts))
    return min(runs, key=lambda run: run.inertia)


def lloyd(K: np.ndarray, labels: np.ndarray, clusters: int) -> Clustering:
    """Move each point to its nearest mean until none moves."""
    points, numbers = np.arange(len(K)), np.arange(clusters)[:, None]
    sums = ((labels == numbers).astype(K.dtype) @ K).astype(np.float64)
    for _ in range(_MAX_ROUNDS):
        sizes = np.bincount(labels, minlength=clusters)
        divisors = np.maximum(sizes, 1)
        squared_means = np.bincount(labels, sums[labels, points], clusters) / divisors**2
        costs = np.where(sizes, squared_means, np.inf)[:, None] - sums * (2 / divisors)[:, None]
        closest = costs.argmin(axis=0)
        moved = np.flatnonzero(costs[closest, points] < costs[labels, points])
        if not len(moved):
            break
        sums += ((closest[moved] == numbers).astype(K.dtype) - (labels[moved] == numbers)) @ K[moved]
        labels = labels.copy()
        labels[moved] = closest[moved]
    return Clustering(labels, float(K.trace(dtype=np.float64) - sizes @ squared_means))


def _start(K: np.ndarray, clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Return the nearest of `clusters` seeds, each the best of a few points drawn by squared distance."""
    norms = K.diagonal().astype(np.float64)
    labels, least = np.zeros(len(K), np.int64), np.full(len(K), np.inf)
    drawn = rng.integers(len(K), size=1)
    for number in range(clusters):
        distances = np.maximum(norms[drawn, None] + norms - 2 * K[drawn], 0)
        best = distances[np.minimum(distances, least).sum(axis=1).argmin()]
        labels[best < least] = number
        least = np.minimum(best, least)
        totals = least.cumsum()
        drawn = totals.searchsorted(rng.random(2 + int(np.log(clusters))) * totals[-1])
    return labels
