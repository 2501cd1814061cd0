"""The rows of a data set as one fitted method stores them: whole, as some columns, or as codes."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from vision_fs import registry
from vision_fs.compression.base import Codec, RankedCodec
from vision_fs.compression.factory import make_codec
from vision_fs.errors import VfsError
from vision_fs.evaluation import retrieval
from vision_fs.numerics.matrices import Matrix, dense, take_columns, take_rows
from vision_fs.selection import make_selector
from vision_fs.workflows.compare.plan import FULL, Plan, keeps_plain_columns

Result = TypeVar("Result")
FLOAT_BYTES = INDEX_BYTES = 4


class Cost(NamedTuple):
    """What a method took, and what it decided."""

    code_bytes: int
    features: int
    model_bytes: int = 0
    fit_seconds: float = 0.0
    encode_seconds: float = 0.0
    columns: np.ndarray | None = None
    notes: tuple[str, ...] = ()


@dataclass
class Floats:
    """Rows kept as they are."""

    X: Matrix
    cost: Cost

    def matrix(self, rows: np.ndarray) -> Matrix:
        """Return the stored values of these rows."""
        return take_rows(self.X, rows)

    def similarities(self, queries: np.ndarray, rows: np.ndarray, coded: bool) -> np.ndarray:
        """Return the similarity of each query, itself a row, to each of `rows`."""
        return retrieval.similarities(self.matrix(queries), self.matrix(rows))


@dataclass
class Codes(Floats):
    """Rows kept as codes. X still serves the queries."""

    codec: Codec
    codes: np.ndarray = field(repr=False)

    def matrix(self, rows: np.ndarray) -> Matrix:
        return self.codec.matrix(self.codes[rows])

    def similarities(self, queries: np.ndarray, rows: np.ndarray, coded: bool) -> np.ndarray:
        return self.codec.similarities(dense(take_rows(self.X, queries)), self.codes[rows], coded)


class Training(NamedTuple):
    """What a method may learn from."""

    X: Matrix
    y: np.ndarray | None
    seed: int


def label_use(method: str) -> str:
    """Return "required", "optional" or "unused"."""
    return "unused" if method == FULL else make_codec(method, n_bytes=1).labels


def stores(method: str, plan: Plan, X: Matrix, training: Training) -> Iterator[tuple[int, Floats | VfsError]]:
    """Yield each size, largest first, with the stored rows or the reason why there are none.

    Where a method is nested, its largest fit serves the smaller sizes, and they report its time.
    """
    if method == FULL:
        yield 0, Floats(X, Cost(FLOAT_BYTES * X.shape[1], X.shape[1]))
        return
    as_columns = plan.unit == "features" and keeps_plain_columns(method)
    fitter = (_ColumnFitter if as_columns else _CodeFitter)(method, plan.unit, training)
    for size in reversed(plan.sizes):
        try:
            yield size, fitter.store(X, size)
        except VfsError as error:
            yield size, error


@dataclass
class _Fitter:
    method: str
    unit: str
    training: Training
    fitted: Any = None
    seconds: float = 0.0

    def fit(self, unfitted: Any) -> None:
        self.fitted, self.seconds = _timed(lambda: unfitted.fit(self.training.X, self.training.y))


class _ColumnFitter(_Fitter):
    def store(self, X: Matrix, k: int) -> Floats:
        if self.fitted is None or not self.fitted.nested:
            self.fit(make_selector(self.method, seed=self.training.seed).set_params(k=k))
        columns = self.fitted.order_[:k]
        kept, seconds = _timed(lambda: take_columns(X, columns))
        notes = tuple(self.fitted.notes_)
        return Floats(kept, Cost(FLOAT_BYTES * k, k, INDEX_BYTES * k, self.seconds, seconds, columns, notes))


class _CodeFitter(_Fitter):
    def store(self, X: Matrix, size: int) -> Floats:
        codec = self.fitted.resized(size) if self.fitted and self.unit == "bytes" else None
        if codec is None:
            self.fit(self._unfitted(size))
            codec = self.fitted
        codes, seconds = _timed(lambda: codec.encode(X))
        sizes = codes.shape[1], codec.dimensions, codec.model_bytes
        return Codes(
            X, Cost(*sizes, self.seconds, seconds, codec.columns_, tuple(codec.notes_)), codec, codes
        )

    def _unfitted(self, size: int) -> Codec:
        if self.unit == "bytes":
            return make_codec(self.method, n_bytes=size, seed=self.training.seed)
        if not isinstance(make_codec(self.method, n_bytes=1), RankedCodec):
            raise VfsError(
                f"{registry.parse_method(self.method).name} has no number of features. Use --bytes."
            )
        return make_codec(self.method, k=size, seed=self.training.seed)


def _timed(job: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return job(), time.perf_counter() - start
