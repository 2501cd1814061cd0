"""The Codec contract: a transform into the codec's own space, then a quantiser that makes bytes of it.

A subclass fills `learn` and `transform`. This class checks the input, works through it in blocks, searches
the codes and saves the model.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Literal, Self, dataclass_transform

import numpy as np

from vision_fs import registry
from vision_fs.compression.quantiser import Quantiser
from vision_fs.compression.scalar import WIDTHS, ScalarQuantiser
from vision_fs.errors import VfsError, unknown
from vision_fs.evaluation import retrieval
from vision_fs.numerics.checks import class_numbers, require_finite_rows, require_range, varying_columns
from vision_fs.numerics.matrices import (
    BLOCK_VALUES,
    LazyMatrix,
    Matrix,
    State,
    dense,
    fitting_sample,
    is_sparse,
    row_blocks,
    take_columns,
)
from vision_fs.numerics.memory import require_memory
from vision_fs.numerics.threads import thread_map

MAX_BYTES = 1 << 20


@dataclass_transform(eq_default=False)
@dataclass(eq=False)
class Codec(ABC):
    """Turns each vector into at most `n_bytes` bytes.

    Parameters are annotated class attributes. Learnt attributes end in an underscore, are arrays or JSON
    values, and are saved. After `fit`:
        notes_: what the method decided by itself, such as a sample or fewer bits.
        columns_: the chosen columns, best first, or None if the codec mixes them.
    """

    n_bytes: int | None = None
    seed: int = 0

    labels: ClassVar[Literal["required", "optional", "unused"]] = "unused"
    streams: ClassVar[bool] = False
    """Whether `learn` takes any Matrix, even on disk, or needs an array."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        dataclass(cls, eq=False)

    @abstractmethod
    def learn(self, X: Any, y: Any) -> Quantiser:
        """Learn the transform, and return the quantiser of its output. Never write to X.

        X is finite, and float32 or float64. y holds int64 class numbers from 0, or is None.
        """

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return the (n, m) values to be quantised for a dense (n, d) block. Called from several threads."""
        return X

    def resized(self, n_bytes: int) -> Self | None:
        """Return the codec fitted for a smaller budget, or None if that takes a new fit."""
        return None

    @property
    def budget(self) -> int:
        """`n_bytes`, which has to be given."""
        if self.n_bytes is None:
            raise VfsError("The size of a code is missing. Give --bytes, or n_bytes from Python.")
        require_range("The number of bytes", self.n_bytes, 1, MAX_BYTES, whole=True)
        return int(self.n_bytes)

    @property
    def code_bytes(self) -> int:
        """The bytes that each code really takes."""
        return self._quantiser.shape[1]

    @property
    def dimensions(self) -> int:
        """The width of a decoded row."""
        return self._quantiser.shape[0]

    @property
    def model_bytes(self) -> int:
        """The size of the saved state."""
        return _state_bytes(self.state())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the rows of X, (n, d), and from their class labels y if the method takes them."""
        require_range("seed", self.seed, 0, whole=True)
        X = _as_matrix(X)
        if X.shape[0] < 2 or not X.shape[1]:
            raise VfsError(f"Cannot fit on {X.shape[0]} × {X.shape[1]} values. Give two rows and a column.")
        y = self._class_numbers(y, X.shape[0])
        self.notes_: list[str] = []
        self.columns_: np.ndarray | None = None
        self.n_features_in_ = int(X.shape[1])
        if not self.streams:
            X, y = fitting_sample(X, y, self.notes_)
            X = dense(X)
            if not varying_columns(X).any():
                raise VfsError("Every row is the same, so there is nothing to encode. Give rows that differ.")
        self.quantiser_ = self.learn(X, y)
        return self

    def _class_numbers(self, y: Any, n: int) -> np.ndarray | None:
        if y is None and self.labels == "required":
            raise VfsError(f"{self.name} needs labels. Give labels, or use an unsupervised method.")
        if y is None or self.labels == "unused":
            return None
        y = np.asarray(y).ravel()
        if len(y) != n:
            raise VfsError(f"There are {n} rows but {len(y)} labels. Give one label a row.")
        return class_numbers(y)[1]

    def encode(self, X: Any) -> np.ndarray:
        """Return the (n, code_bytes) uint8 codes of the rows of X."""
        return self._map(X, self._quantiser.encode, self.code_bytes, np.uint8)

    def project(self, X: Any) -> np.ndarray:
        """Return the rows of X in the space of the decoded rows, unquantised: (n, dimensions) float32."""
        return self._map(X, self._quantiser.place, self.dimensions, np.float32)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Return the (n, dimensions) float32 rows that the codes stand for."""
        return dense(self.matrix(codes))

    def matrix(self, codes: np.ndarray) -> LazyMatrix:
        """Return the decoded rows as a matrix that is made block by block."""
        return self._quantiser.matrix(self._checked(codes))

    def similarities(self, queries: Any, codes: np.ndarray, coded: bool = False) -> np.ndarray:
        """Return the (q, n) float32 cosines of raw vectors with codes; with `coded`, of their own codes."""
        return retrieval.gather(*self._scan(queries, codes, coded))

    def search(self, queries: Any, codes: np.ndarray, k: int, coded: bool = False) -> tuple[np.ndarray, ...]:
        """Return the (q, min(k, n)) best `similarities` and their indices. Ties go to the lower index."""
        return retrieval.top(*self._scan(queries, codes, coded), k)

    def search_codes(self, queries: np.ndarray, codes: np.ndarray, k: int) -> tuple[np.ndarray, ...]:
        """Return what `search` does with `coded`, for queries that are codes already."""
        scan = self._quantiser.scan_codes(self._checked(queries), self._checked(codes))
        return retrieval.top(scan, len(queries), len(codes), k)

    def _scan(self, queries: Any, codes: np.ndarray, coded: bool) -> tuple[retrieval.Scan, int, int]:
        queries = self.encode(queries) if coded else self.project(queries)
        scan = self._quantiser.scan_codes if coded else self._quantiser.scan
        return scan(queries, self._checked(codes)), len(queries), len(codes)

    def _map(self, X: Any, finish: Callable[[np.ndarray], np.ndarray], width: int, dtype: Any) -> np.ndarray:
        """Return `finish(transform(X))`, worked out block by block."""
        X = _as_matrix(X)
        n, d = X.shape
        if d != self.n_features_in_:
            raise VfsError(
                f"The codec was fitted on {self.n_features_in_:,} columns, but these rows have {d:,}. "
                "Give vectors of the same kind."
            )
        require_memory(n * width * np.dtype(dtype).itemsize, f"Holding {n:,} results", "Work in batches")
        result = np.empty((n, width), dtype)
        transform: Callable[[np.ndarray], np.ndarray] = self.transform
        if is_sparse(X) and self.columns_ is not None:  # Only the chosen columns need be made dense.
            X, d, transform = take_columns(X, self.columns_), len(self.columns_), np.asarray

        def fill(item: tuple[slice, np.ndarray]) -> None:
            values = transform(item[1])
            require_finite_rows(values)
            result[item[0]] = finish(values)

        for _ in thread_map(fill, row_blocks(X, BLOCK_VALUES * d // max(d, self.dimensions)), ahead=1):
            pass
        return result

    def _checked(self, codes: np.ndarray) -> np.ndarray:
        codes = np.asarray(codes)
        if codes.dtype != np.uint8 or codes.shape[1:] != (self.code_bytes,):
            raise VfsError(
                f"This codec's codes are (n, {self.code_bytes}) uint8, not {codes.shape} {codes.dtype}. "
                "Give codes that it made."
            )
        return codes

    @property
    def _quantiser(self) -> Quantiser:
        if not hasattr(self, "quantiser_"):
            raise VfsError("The codec is not fitted yet. Call fit first.")
        return self.quantiser_

    @property
    def name(self) -> str:
        """The name under which the class is registered."""
        home = f"{type(self).__module__}:{type(self).__qualname__}"
        return next((name for name, entry in registry.entries("codec").items() if entry == home), home)

    def state(self) -> State:
        """Return the parameters and the learnt attributes, for `restore_codec`."""
        parameters = {field.name: getattr(self, field.name) for field in fields(self)}
        learnt = {name: value for name, value in vars(self).items() if name.endswith("_")}
        return {
            "name": self.name,
            "parameters": {name: np.asarray(value).tolist() for name, value in parameters.items()},
            "learnt": learnt | {"quantiser_": self._quantiser.state()},
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Return the fitted codec that `state` came from."""
        codec = cls(**state["parameters"])
        vars(codec).update({name: value for name, value in state["learnt"].items() if name.endswith("_")})
        codec.quantiser_ = Quantiser.from_state(state["learnt"]["quantiser_"])
        return codec


class RankedCodec(Codec):
    """Stores the best of a ranked list of values, each by a scalar quantiser: `k`, or as many as fit."""

    k: int | None = None
    quantiser: str = "bit"

    @abstractmethod
    def keep(self, m: int) -> None:
        """Cut the learnt transform to its first m outputs, replacing arrays and never writing to them."""

    @property
    def wanted(self) -> int:
        """How many values are asked for."""
        if self.quantiser not in WIDTHS:
            raise unknown("quantiser", self.quantiser, WIDTHS)
        if self.k is not None:
            require_range("k", self.k, 1, whole=True)
            if self.n_bytes is None:
                return int(self.k)
        fitting = 8 * self.budget // WIDTHS[self.quantiser]
        if not fitting:
            raise VfsError(f"One {self.quantiser} value does not fit in a byte. Give at least 2 bytes.")
        return min(fitting, int(self.k or fitting))

    def resized(self, n_bytes: int) -> Self | None:
        smaller = copy(self)
        smaller.n_bytes = n_bytes
        if smaller.wanted > self.wanted:
            return None
        assert isinstance(self._quantiser, ScalarQuantiser)
        m = min(smaller.wanted, self.dimensions)
        smaller.keep(m)
        smaller.quantiser_ = self._quantiser.take(np.arange(m))
        smaller.notes_ = [
            note for note in self.notes_ if m < smaller.wanted or note != _shortfall(self.dimensions)
        ]
        return smaller

    def fit(self, X: Any, y: Any = None) -> Self:
        wanted = self.wanted
        if super().fit(X, y).dimensions < wanted:
            self.notes_.append(_shortfall(self.dimensions))
        return self


def _shortfall(m: int) -> str:
    return f"only {m:,} dimensions to keep"


def _as_matrix(X: Any) -> Matrix:
    """Return X as a lazy matrix, or as a dense or sparse one of float32 or float64."""
    if isinstance(X, LazyMatrix):
        return X
    try:
        X = X.tocsr() if is_sparse(X) else np.asarray(X)
        dtype = np.float32 if np.can_cast(X.dtype, np.float32) else np.float64
        X = X.astype(dtype, casting="unsafe" if X.dtype == object else "same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise VfsError(
            f"The vectors are not a table of real numbers ({error}). Give an (n, d) array."
        ) from error
    if X.ndim != 2:
        raise VfsError(f"The vectors have the shape {X.shape}. Give an (n, d) array, one vector a row.")
    return X


def _state_bytes(value: Any) -> int:
    if isinstance(value, dict):
        return sum(len(name) + _state_bytes(part) for name, part in value.items())
    return value.nbytes if isinstance(value, np.ndarray) else len(json.dumps(value))
