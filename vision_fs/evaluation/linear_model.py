"""A fitted linear classifier. It needs NumPy alone, so that a saved model predicts without scikit-learn."""

from dataclasses import dataclass

import numpy as np

from vision_fs.errors import VfsError
from vision_fs.numerics.checks import require_finite_rows
from vision_fs.numerics.matrices import LazyMatrix, Matrix, State, row_blocks


@dataclass(frozen=True, eq=False)
class LinearModel:
    """Scores X·coefᵀ + intercept: a row of `coef` for each class, or for two classes one, for the second."""

    classes: np.ndarray
    coef: np.ndarray
    intercept: np.ndarray

    def scores(self, X: Matrix) -> np.ndarray:
        """Return (n, classes) scores, also for two classes. The highest wins, and ±1 is the margin."""
        if X.shape[1] != self.coef.shape[1]:
            raise VfsError(
                f"The classifier was fitted on {self.coef.shape[1]:,} columns, but these rows have "
                f"{X.shape[1]:,}. Give vectors of the same kind."
            )
        scores = np.empty((X.shape[0], len(self.coef)))
        for rows, block in row_blocks(X, 1 << 21) if isinstance(X, LazyMatrix) else [(slice(None), X)]:
            scores[rows] = block @ self.coef.T.astype(np.result_type(block.dtype, np.float32), copy=False)
        require_finite_rows(scores)
        scores += self.intercept
        return np.hstack([-scores, scores]) if len(self.classes) == 2 else scores

    def predict(self, X: Matrix) -> np.ndarray:
        """Return the class of each row."""
        return self.classes[self.scores(X).argmax(axis=1)]

    def state(self) -> State:
        """Return what `from_state` needs."""
        return {"classes": self.classes.tolist(), "coef": self.coef, "intercept": self.intercept}

    @classmethod
    def from_state(cls, state: State) -> "LinearModel":
        """Return the model that its own `state`, or that of a LinearSVM, saved."""
        names = state["classes"]
        classes = np.array(names, object if isinstance(names[0], str) else None)
        return cls(classes, state["coef"], state["intercept"])
