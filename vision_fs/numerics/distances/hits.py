"""How likely each other row is to be a row's nearest hit (same class) or nearest miss (another class).

Within either set the probability is proportional to exp(−distance/width), and sums to 1. The set's least
distance is subtracted first, so a small width cannot turn every term to zero. O(n²) time and memory.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit


class SoftNeighbours(NamedTuple):
    """(n, n) probabilities, and the (n,) share of each row's kernel mass that falls on hits.

    A row alone in its class is its own hit, with a share of 0.
    """

    hits: np.ndarray
    misses: np.ndarray
    hit_share: np.ndarray


def soft_neighbours(distances: np.ndarray, y: np.ndarray, width: float | np.ndarray) -> SoftNeighbours:
    """Return the probabilities under one width, or under (n, 1) widths."""
    alone = np.bincount(y)[y] == 1
    is_miss = y[:, None] != y
    is_hit = ~is_miss
    np.fill_diagonal(is_hit, alone)
    exponents = distances / -width
    (hits, hit_mass), (misses, miss_mass) = (_softmax(exponents, members) for members in (is_hit, is_miss))
    return SoftNeighbours(hits, misses, expit(hit_mass - miss_mass) * ~alone)


def _softmax(exponents: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's probabilities over its members, and the logarithm of their mass."""
    terms = np.where(members, exponents, -np.inf)
    largest = terms.max(axis=1, keepdims=True)
    terms -= largest
    mass = np.exp(terms, out=terms).sum(axis=1, keepdims=True)
    terms /= mass
    return terms, (largest + np.log(mass))[:, 0]
