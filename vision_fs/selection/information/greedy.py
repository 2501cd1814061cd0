"""Start from the largest I(f; y), then add the column f that is best given the chosen set S.

    mRMR    I(f; y) − mean over S of I(f; s)       (Peng, Long and Ding 2005)
    JMI     Σ over S of I((f, s); y)               (Yang and Moody 1999)
    CMIM    min over S of I(f; y | s)              (Fleuret 2004)

The sum or minimum is carried from one step to the next, so k picks cost O(knd).
"""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from vision_fs.numerics.solvers.greedy import pick_greedily
from vision_fs.selection.base import Ranking
from vision_fs.selection.information.base import Dependence, InformationFilter


class GreedyFilter(InformationFilter):
    combine: ClassVar[np.ufunc] = np.add

    @abstractmethod
    def term(self, dependence: Dependence, s: int) -> np.ndarray:
        """Return what the chosen column s contributes for each column."""

    def criterion(self, dependence: Dependence, combined: np.ndarray, size: int) -> np.ndarray:
        """Return the criterion, given the terms of `size` chosen columns."""
        return combined

    def choose(self, dependence: Dependence, k: int) -> Ranking:
        combined = None

        def following(picks: list[int]) -> np.ndarray:
            nonlocal combined
            term = self.term(dependence, picks[-1])
            combined = term if combined is None else self.combine(combined, term)
            return self.criterion(dependence, combined, len(picks))

        return Ranking(*pick_greedily(dependence.relevance, following, k))


class MRMR(GreedyFilter):
    """Most relevance to the class, less the mean redundancy with the columns already chosen."""

    def term(self, dependence: Dependence, s: int) -> np.ndarray:
        return dependence.redundancy(s)

    def criterion(self, dependence: Dependence, combined: np.ndarray, size: int) -> np.ndarray:
        return dependence.relevance - combined / size


class JMI(GreedyFilter):
    """Most information about the class, summed over its pairs with the columns already chosen."""

    def term(self, dependence: Dependence, s: int) -> np.ndarray:
        return dependence.relevance[s] + dependence.novelty(s)


class CMIM(GreedyFilter):
    """Most information about the class that no one chosen column already gives."""

    combine = np.minimum

    def term(self, dependence: Dependence, s: int) -> np.ndarray:
        return dependence.novelty(s)
