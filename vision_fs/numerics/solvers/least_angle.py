"""Least angle regression (Efron, Hastie, Johnstone and Tibshirani 2004), for many targets in step.

The fit moves so that the chosen columns stay equally correlated with the residual, until one more column
catches up and joins them. With the chosen columns factored as QR, that direction is u = Qz, where Rᵀz holds
the signs of their correlations, so each new column adds one term to u. All c targets share one pass over
X a step: m steps cost O(cmn(d + m)), and O(cmn) memory. A column never leaves, as it may in the lasso.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from vision_fs.numerics.gram import positive_eigenpairs, product
from vision_fs.numerics.memory import require_memory
from vision_fs.numerics.threads import serial_blas

_TALL = 4  # With this many rows a column, an equivalent d × d problem is cheaper.


class LeastAngleFit(NamedTuple):
    """(d, c) coefficients, and each column's correlation with the residual as a share of the chosen ones'."""

    W: np.ndarray
    closeness: np.ndarray


def least_angle(X: np.ndarray, Y: np.ndarray, steps: int) -> LeastAngleFit:
    """Regress each column of Y on at most `steps` columns of X, which must have unit length."""
    correlations = product(X.T, Y).T.copy()
    if len(X) > _TALL * X.shape[1]:
        values, vectors = positive_eigenpairs(X.T @ X)
        X = (vectors * np.sqrt(values)).T.astype(X.dtype, order="C")
    (n, d), c = X.shape, Y.shape[1]
    require_memory(8 * c * (steps * (n + steps) + 6 * d), f"Regressing {c:,} targets", "Use fewer clusters")
    negligible = np.sqrt(np.finfo(X.dtype).eps)
    targets, chosen = np.arange(c), np.zeros((c, steps), np.intp)
    Q, R = np.zeros((c, steps, n)), np.zeros((c, steps, steps))
    z, fit, u = np.zeros((c, steps)), np.zeros((c, steps)), np.zeros((c, n))
    entering, level = np.abs(correlations).argmax(axis=1), np.abs(correlations).max(axis=1)
    floor = np.maximum(negligible * level, np.finfo(float).eps)[:, None]
    for step in range(steps):
        chosen[:, step] = entering
        column = X[:, entering].T.astype(np.float64, order="C")
        overlap = R[:, :step, step] = (Q[:, :step] @ column[:, :, None])[:, :, 0]
        column -= (overlap[:, None] @ Q[:, :step])[:, 0]
        length = np.linalg.norm(column, axis=1)
        # A column that adds nothing new, or that comes after an exact fit, gets no coefficient.
        useful = (length**2 > negligible) & (level > floor[:, 0])
        R[:, step, step] = length = np.where(useful, length, 1)
        Q[:, step] = column * (useful / length)[:, None]
        z[:, step] = (
            useful * (np.sign(correlations[targets, entering]) - (overlap * z[:, :step]).sum(1)) / length
        )
        u += z[:, step, None] * Q[:, step]
        slopes = u.astype(X.dtype) @ X
        # The reciprocal of the distance at which each column catches up, from below or from above.
        rates = (1 - slopes) / np.maximum(level[:, None] - correlations, floor)
        np.maximum(rates, (1 + slopes) / np.maximum(level[:, None] + correlations, floor), out=rates)
        rates[targets[:, None], chosen[:, : step + 1]] = 0
        entering = rates.argmax(axis=1)
        distance = level / np.maximum(rates[targets, entering] * level, 1)
        correlations -= distance[:, None] * slopes
        fit += distance[:, None] * z
        level = level - distance
    W = np.zeros((d, c))
    with serial_blas():
        for target in targets:
            np.add.at(W[:, target], chosen[target], solve_triangular(R[target], fit[target]))
    return LeastAngleFit(W, np.minimum(np.abs(correlations) / (level[:, None] + floor), 1).T)
