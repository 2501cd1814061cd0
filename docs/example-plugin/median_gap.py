import numpy as np

from vision_fs.selection import Selector


class MedianGap(Selector):
    """The widest gap between class medians, against the column's spread."""

    trim: float = 0.1

    def rank(self, X: np.ndarray, y: np.ndarray, k: int) -> np.ndarray:
        medians = np.array([np.median(X[y == c], axis=0) for c in range(y.max() + 1)])
        low, high = np.quantile(X, [self.trim, 1 - self.trim], axis=0)
        return np.ptp(medians, axis=0) / np.where(high > low, high - low, np.inf)
