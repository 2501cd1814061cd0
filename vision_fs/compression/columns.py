"""A selector with a scalar quantiser: the code of a vector is its best columns, stored one by one.

The model is a column number and the quantiser's few numbers for each value kept. The selector plays no part
after fitting, so it is neither saved nor imported when the codec is restored.
"""

from copy import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from vision_fs import registry
from vision_fs.compression.base import RankedCodec
from vision_fs.compression.quantiser import Quantiser
from vision_fs.compression.scalar import Bit, Sign, fit_scalar, require_negatives
from vision_fs.numerics.matrices import Matrix, dense, sample_rows, take_columns, take_rows
from vision_fs.numerics.memory import sample_bytes
from vision_fs.numerics.moments import class_moments
from vision_fs.numerics.signs import sign_sums

if TYPE_CHECKING:
    from vision_fs.selection.base import Selector


class SelectedColumns(RankedCodec):
    """The best columns by `method`, a selector's method string."""

    method: str = "mi"

    streams = True

    def using(self, selector: "Selector") -> Self:
        """Fit with this selector, whose parameters need not be such as a method string can hold."""
        self._given = selector
        return self

    @property
    def selector(self) -> "Selector":
        """A new, unfitted selector."""
        return (
            copy(self._given)
            if hasattr(self, "_given")
            else registry.parse_method(self.method).build(seed=self.seed)
        )

    @property
    def labels(self) -> Any:  # type: ignore[override]
        return self.selector.labels

    @property
    def name(self) -> str:
        return registry.parse_method(self.method).name

    def learn(self, X: Matrix, y: np.ndarray | None) -> Quantiser:
        selector = self.selector
        selector.k = min(self.wanted, X.shape[1])
        if self.quantiser == "bit":
            means = class_moments(X).means[0].astype(X.dtype)
            return Bit(means[self._choose(selector.for_bits(means), X, y)])
        if self.quantiser == "sign":
            require_negatives(X)
            selector = selector.for_bits(zeros := np.zeros(X.shape[1]))
            columns = self._choose(selector, X, y)
            # Mutual information has made this pass already.
            sums = selector.sign_sums_ if hasattr(selector, "sign_sums_") else sign_sums(X, zeros)[0]
            return Sign(sums[columns] >= 0)
        columns = self._choose(selector, X, y)
        rows = sample_rows(X.shape[0], sample_bytes() // (8 * len(columns)), seed=self.seed)
        if len(rows) < X.shape[0]:
            self.notes_.append(f"{self.quantiser} fitted on a sample of {len(rows):,} of {X.shape[0]:,} rows")
        return fit_scalar(self.quantiser, dense(take_columns(take_rows(X, rows), columns)))

    def _choose(self, selector: "Selector", X: Matrix, y: np.ndarray | None) -> np.ndarray:
        selector.fit(X, y)
        self.notes_ += selector.notes_
        self.nested_ = bool(selector.nested)
        self.columns_ = columns = selector.order_[: selector.k].astype(np.int32)
        return columns

    def transform(self, X: np.ndarray) -> np.ndarray:
        return X.take(self.columns_, axis=1)  # type: ignore[arg-type]

    def keep(self, m: int) -> None:
        assert self.columns_ is not None
        self.columns_ = self.columns_[:m]

    def resized(self, n_bytes: int) -> Self | None:
        return super().resized(n_bytes) if self.nested_ else None
