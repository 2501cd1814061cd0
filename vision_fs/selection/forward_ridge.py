"""Forward ridge selection: each column is picked for what it adds to a ridge regression on those before it.

This method is ours. The targets are the centred one-hot classes or, without labels, the leading principal
scores. One of variance v is given the variance √v·(1 − v₀/v), v₀ being the first left out.
`numerics.solvers.greedy_ridge` has the gain, the loop and the cost. A score is the gain as a share of
the targets' sum of squares.

Columns are standardised; sparse ones are centred only when shortlisted, as the residual is centred already.
Those that will be stored as one bit are held packed instead, at two bits a value: the stored bit, and
whether the value is over a standard deviation from the threshold. The second bit keeps the choice from
fitting the rounding of the training rows, which new rows do not share.
"""

import numpy as np
from sklearn.base import clone

from vision_fs.numerics.bits import ByteTables, unpack
from vision_fs.numerics.checks import require_range
from vision_fs.numerics.gram import centre
from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import (
    Matrix,
    dense,
    fitting_sample,
    row_blocks,
    sample_rows,
    spans,
    take_columns,
    take_rows,
)
from vision_fs.numerics.memory import require_memory
from vision_fs.numerics.moments import class_moments
from vision_fs.numerics.principal import MAX_SIDE, principal_scores
from vision_fs.numerics.scaling import unit_variance
from vision_fs.numerics.simd import LANES
from vision_fs.numerics.solvers.greedy_ridge import greedy_ridge
from vision_fs.selection.base import Ranking, Selector

# Later columns hardly change the residual, so they are ranked by their gain at this point.
_MOST_PICKS = 16_384
# Past MAX_SIDE rows, n·k² is held to this by sampling, and n to the second figure.
_WORK, _MOST_ROWS = 1e11, 32_768
# The noise is just under the first variance left out, so that equal components keep a weight.
_NOISE_SHARE = 0.99
# What the four values of a packed field stand for: about the means of a standard normal between its cuts.
_LEVELS = np.array([-1.5, -0.5, 0.5, 1.5], np.float32)


class ForwardRidge(Selector):
    """Forward selection by the error of a ridge regression on the classes, or on principal components.

    The penalty is `ridge` times the number of rows. By default it is 0.5 without labels. With labels it is
    d/1000, kept between 1 and 10: the more candidates, the more of each gain is chance.
    """

    ridge: float | None = None
    components: int = 96
    thresholds: np.ndarray | None = None
    seed: int = 0

    labels = "optional"
    reads = "blocks"

    def for_bits(self, thresholds: np.ndarray) -> Selector:
        return clone(self).set_params(thresholds=thresholds)

    def rank(self, X: Matrix, y: np.ndarray | None, k: int) -> Ranking:
        require_range("components", self.components, 1, whole=True)
        require_range("seed", self.seed, 0, whole=True)
        ridge = self.ridge
        if ridge is None:
            ridge = 0.5 if y is None else min(max(X.shape[1] / 1000, 1), 10)
        require_range("ridge", ridge, 1e-3, 1e6)
        if k > _MOST_PICKS:
            k = _MOST_PICKS
            self.notes_.append(f"the columns after the first {k:,} are ranked in one step")
        X, y = self._sample(X, y, k)
        columns: _Standardised | _Packed
        if self.thresholds is None:
            columns = _Standardised(X)
            X = columns.Z
        else:
            columns = _Packed(X, self.thresholds)
        Y = self._structure(X) if y is None else y[:, None] == np.arange(y.max() + 1)
        Y = Y - Y.mean(axis=0, dtype=np.float64)
        Y /= np.linalg.norm(Y) or 1
        picks, gains = greedy_ridge(columns, Y.astype(columns.dtype), k, float(ridge) * len(Y))
        return Ranking(gains, picks)

    def _sample(self, X: Matrix, y: np.ndarray | None, k: int) -> tuple[Matrix, np.ndarray | None]:
        n, d = X.shape
        most = MAX_SIDE if y is None and d > MAX_SIDE else int(np.clip(_WORK / k**2, MAX_SIDE, _MOST_ROWS))
        if n > most:
            self.notes_.append(f"fitted on a sample of {most:,} of {n:,} rows")
            rows = sample_rows(n, most, y, self.seed)
            X, y = take_rows(X, rows), None if y is None else y[rows]
        return fitting_sample(X, y, self.notes_) if self.thresholds is None else (X, y)

    def _structure(self, X: Matrix) -> np.ndarray:
        """Return the targets that stand in for labels: few and tapered, or noise would explain its own."""
        count = min(self.components, -(-min(X.shape) // 4))
        variances, scores = principal_scores(X, count + 1)
        noise = _NOISE_SHARE * variances[count:].sum()
        return scores[:, :count] * variances[:count] ** -0.25 * np.sqrt(1 - noise / variances[:count])


class _Standardised:
    def __init__(self, X: Matrix) -> None:
        self.Z = unit_variance(X)
        self.dtype = self.Z.dtype

    def relevance(self, residual: np.ndarray) -> np.ndarray:
        products = residual.T @ self.Z
        return np.einsum("ij,ij->j", products, products)

    def take(self, columns: np.ndarray) -> np.ndarray:
        return centre(dense(take_columns(self.Z, columns)), self.dtype.type).T


class _Packed:
    """Each column is one code of n two-bit fields, so its product with the residual is a scan of codes."""

    dtype = np.dtype(np.float32)

    def __init__(self, X: Matrix, thresholds: np.ndarray) -> None:
        self.n, d = X.shape
        require_memory(
            self.n * d / 2, f"Packing {self.n:,} × {d:,} values", "Use a one-pass method such as mi"
        )
        deviations = np.sqrt(class_moments(X).variances[0])
        cuts = (thresholds + np.outer([-1, 0, 1], deviations)).astype(X.dtype)
        # Whole pairs of words, as the scan would otherwise pad a copy in every round.
        packed = np.zeros((-(-self.n // 64) * 16, d), np.uint8)
        for rows, block in row_blocks(X):
            _pack_rows(np.ascontiguousarray(block), cuts, rows.start, packed)
        self.codes = np.ascontiguousarray(packed.T)

    def relevance(self, residual: np.ndarray) -> np.ndarray:
        total = np.zeros(len(self.codes), np.float32)
        for targets in spans(residual.shape[1], LANES):
            products = ByteTables(_LEVELS[:, None] * residual[:, None, targets])(self.codes)
            total += np.einsum("ij,ij->i", products, products)
        return total

    def take(self, columns: np.ndarray) -> np.ndarray:
        values = _LEVELS.take(unpack(self.codes[columns], self.n, 2))
        return values - values.mean(axis=1, keepdims=True)


@kernel
def _pack_rows(block: np.ndarray, cuts: np.ndarray, first: int, packed: np.ndarray) -> None:
    for i in range(len(block)):
        x, out, shift = block[i], packed[(first + i) // 4], 2 * ((first + i) % 4)
        for j in range(len(x)):
            out[j] |= ((x[j] > cuts[0, j]) + (x[j] > cuts[1, j]) + (x[j] > cuts[2, j])) << shift
