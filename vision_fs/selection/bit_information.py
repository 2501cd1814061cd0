"""Mutual information between the class and each column's one-bit code (Zhang, Wu and Cai 2014).

With b = +1 above the column's threshold and −1 below it, the score is I(b; y) = H(y) + H(b) − H(b, y), in
nats. One pass sums the signs in each of c classes: O(nd) time and O(cd) memory, from disk if need be.

A value exactly at the threshold abstains, counting half to each side; this is our addition. A Gaussian that
no descriptor reaches leaves a block of zeros in a Fisher vector. Read as one sign, the whole block would
rank high for one and the same fact.
"""

import numpy as np

from vision_fs.numerics.information import mutual_information
from vision_fs.numerics.matrices import Matrix, spans
from vision_fs.numerics.signs import sign_sums
from vision_fs.selection.base import Selector

_TABLE_VALUES = 1 << 16


class BitInformation(Selector):
    """Mutual information of the class with one bit about each threshold, by default zero.

    After `fit`, `sign_sums_` holds the values above less those below in each column.
    """

    thresholds: np.ndarray | None = None

    reads = "blocks"

    def rank(self, X: Matrix, y: np.ndarray, k: int) -> np.ndarray:
        d, sizes = X.shape[1], np.bincount(y)
        sums = sign_sums(X, np.zeros(d) if self.thresholds is None else self.thresholds, y)
        self.sign_sums_ = sums.sum(axis=0)
        scores = np.empty(d)
        for columns in spans(d, _TABLE_VALUES // len(sizes)):
            positive = (sizes + sums[:, columns].T) / 2
            scores[columns] = mutual_information(np.stack([sizes - positive, positive], axis=1))
        return scores
