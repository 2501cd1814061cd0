"""Information measures from counts, in nats.

H(a) = −Σ p log p, and I(a; b) = Σ p(a, b) log(p(a, b) / (p(a) p(b))), with p the share of the counts.
These plug-in estimates put I too high by about (rows − 1)(columns − 1)/(2n) for a table of n items.
"""

import numpy as np
from scipy.special import entr


def entropy(counts: np.ndarray) -> np.ndarray:
    """Return the entropy of the counts along the last axis."""
    return entr(counts / counts.sum(axis=-1, keepdims=True)).sum(axis=-1)


def mutual_information(tables: np.ndarray) -> np.ndarray:
    """Return I for each table in an (..., a, b) array of counts. It is exactly 0 if either is constant."""
    observed, expected, total = _against_independence(tables)
    ratios = np.divide(observed, expected, out=np.ones_like(expected), where=observed > 0)
    return np.maximum((observed * np.log(ratios)).sum(axis=(-2, -1)) / total, 0)


def chi_square(tables: np.ndarray) -> np.ndarray:
    """Return Σ (observed − expected)²/expected for each (a, b) table, passing over empty rows and columns."""
    observed, expected, _ = _against_independence(tables)
    terms = np.divide((observed - expected) ** 2, expected, out=np.zeros_like(expected), where=expected > 0)
    return terms.sum(axis=(-2, -1))


def _against_independence(tables: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    observed = tables.astype(np.float64, copy=False)
    rows, columns = observed.sum(axis=-1, keepdims=True), observed.sum(axis=-2, keepdims=True)
    total = rows.sum(axis=-2, keepdims=True)
    expected = np.multiply(rows, columns, out=np.empty_like(observed))
    expected /= total
    return observed, expected, total[..., 0, 0]
