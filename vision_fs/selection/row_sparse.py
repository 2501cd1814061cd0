"""The base of selectors that learn a (d, r) matrix W round by round, and score column j by ‖w_j‖."""

from abc import abstractmethod
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from vision_fs.numerics.checks import require_range
from vision_fs.numerics.scaling import standardise
from vision_fs.numerics.solvers.l21 import Step, row_norms
from vision_fs.selection.sampled import IterativeSelector

_WEIGHT_RANGE = (1e-9, 1e9)


class RowSparseSelector(IterativeSelector):
    """A subclass yields its solver's steps. They stop at a relative change of `tolerance`, or at `rounds`.

    After `fit`, `objective_` holds the objective of each round.
    """

    @abstractmethod
    def steps(self, X: np.ndarray, y: Any) -> Iterator[Step]:
        """Yield a step a round, without end. X is `prepared`."""

    def prepared(self, X: Any) -> np.ndarray:
        """Return a dense copy of X whose columns have mean 0 and variance 1."""
        return standardise(X)

    def rank_sample(self, X: Any, y: Any, k: int) -> np.ndarray:
        history: list[float] = []
        for step in islice(self.steps(self.prepared(X), y), self.rounds):
            history.append(step.objective)
            if len(history) > 1 and abs(history[-2] - history[-1]) <= self.tolerance * abs(history[-1]):
                break
        else:
            self.note_unfinished()
        self.objective_ = np.array(history)
        return row_norms(step.W, 0)


def require_weights(least: float = _WEIGHT_RANGE[0], **weights: float) -> None:
    """Refuse a weight of an objective's term that is negative, or too extreme to compute with."""
    for name, weight in weights.items():
        require_range(name, weight, least, _WEIGHT_RANGE[1])
