"""Averages with their uncertainty, and the stability of a chosen set."""

from collections.abc import Sequence

import numpy as np


def balanced_mean(values: np.ndarray, strata: np.ndarray) -> tuple[float, float]:
    """Return the mean of the strata's means, and its standard error √(Σ s²/n) / (number of strata).

    With classes as strata and 1 for a right answer, this is mean per-class accuracy. A stratum of one value
    borrows the variance of all the values.
    """
    _, strata, counts = np.unique(strata, return_inverse=True, return_counts=True)
    means = np.bincount(strata, values) / counts
    variances = np.bincount(strata, (values - means[strata]) ** 2) / np.maximum(counts - 1, 1)
    variances[counts == 1] = values.var()
    return float(means.mean()), float(np.sqrt((variances / counts).sum()) / len(counts))


def stability(chosen: Sequence[np.ndarray], d: int) -> float | None:
    """Return how alike several choices among d columns are: 1 if the same, about 0 if drawn at random.

    It is one less the mean variance of a column's being chosen, over that expected by chance (Nogueira,
    Sechidis and Brown 2018). It is undefined for one choice, or if every column is kept.
    """
    shares = np.bincount(np.concatenate(chosen), minlength=d) / len(chosen)
    by_chance = shares.mean() * (1 - shares.mean())
    if len(chosen) < 2 or not by_chance:
        return None
    return float(1 - len(chosen) / (len(chosen) - 1) * (shares * (1 - shares)).mean() / by_chance)
