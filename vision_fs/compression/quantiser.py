"""The Quantiser contract: m values to bytes and back, and the cosine of a query with packed codes.

Most codes are a row of fields of 1, 2, 4 or 8 bits, each naming a centre for its own run of values. A dot
product with the decoded row, and its squared length, are then sums of one looked-up term a byte (Jégou,
Douze and Schmid 2011): a query costs a table of 256 numbers for each byte position, then one addition a byte.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from vision_fs.errors import VfsError
from vision_fs.evaluation.retrieval import Scan, unit_rows
from vision_fs.numerics.bits import ByteTables, unpack
from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import ALL, Index, LazyMatrix, State, spans
from vision_fs.numerics.simd import LANES

PIECE_CODES = 1 << 16


@dataclass(eq=False)
class Quantiser(ABC):
    """A subclass is a dataclass whose fields are all that it saves, under the name `kind`."""

    kind: ClassVar[str]
    _kinds: ClassVar[dict[str, type["Quantiser"]]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "kind" in vars(cls):
            cls._kinds.setdefault(cls.kind, cls)

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The values in a row, and the bytes in its code."""

    @abstractmethod
    def encode(self, values: np.ndarray) -> np.ndarray:
        """Return the (n, bytes) uint8 codes of (n, m) values."""

    @abstractmethod
    def decode(self, codes: np.ndarray, columns: slice = ALL) -> np.ndarray:
        """Return a run of columns of the (n, m) float32 rows that the codes stand for."""

    @abstractmethod
    def scan(self, queries: np.ndarray, codes: np.ndarray) -> Scan:
        """Yield the cosines of (q, m) queries, in the space of the decoded rows, with those rows."""

    def scan_codes(self, queries: np.ndarray, codes: np.ndarray) -> Scan:
        """Yield the cosines of queries that are codes themselves."""
        return self.scan(self.decode(queries), codes)

    def place(self, values: np.ndarray) -> np.ndarray:
        """Return unquantised values in the space of the decoded rows."""
        return values

    def matrix(self, codes: np.ndarray) -> LazyMatrix:
        """Return the decoded rows, to be made on demand."""
        return _Decoded(self, codes)

    def state(self) -> State:
        """Return what `from_state` needs."""
        return {"kind": self.kind} | self.__getstate__()

    def __getstate__(self) -> State:
        """Return the fields alone: what is cached may belong to faiss, and cannot be pickled."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_state(cls, state: State) -> "Quantiser":
        """Return a saved quantiser. Its class was imported along with that of its codec."""
        if state["kind"] not in cls._kinds:
            raise VfsError(f"The saved quantiser {state['kind']!r} is unknown. Update vision_fs.")
        return cls._kinds[state["kind"]](**{name: value for name, value in state.items() if name != "kind"})


class _Decoded(LazyMatrix):
    def __init__(self, quantiser: Quantiser, codes: np.ndarray) -> None:
        self.quantiser, self.codes, self.shape = quantiser, codes, (len(codes), quantiser.shape[0])

    def read(self, rows: Index, columns: slice = ALL) -> np.ndarray:
        return self.quantiser.decode(self.codes[rows], columns)

    def take_rows(self, rows: np.ndarray) -> "_Decoded":
        return _Decoded(self.quantiser, self.codes[rows])


class Codebook(NamedTuple):
    """Field f with the value v decodes to centres[v, bounds[f]:bounds[f + 1]]."""

    centres: np.ndarray
    """(2^width, m) float32."""
    bounds: np.ndarray
    origin: np.ndarray
    """(m,) float32: the point about which cosines are taken."""

    @property
    def width(self) -> int:
        """The bits in a field."""
        return len(self.centres).bit_length() - 1


class FieldQuantiser(Quantiser):
    """A quantiser whose codes are fields that index a codebook."""

    @abstractmethod
    def codebook(self) -> Codebook:
        """Return what each value of each field stands for."""

    @cached_property
    def _book(self) -> Codebook:
        return self.codebook()

    @property
    def shape(self) -> tuple[int, int]:
        return self._book.centres.shape[1], -(-(len(self._book.bounds) - 1) * self._book.width // 8)

    def decode(self, codes: np.ndarray, columns: slice = ALL) -> np.ndarray:
        centres, bounds, _ = self._book
        start, stop, step = columns.indices(self.shape[0])
        first, last = bounds.searchsorted(start, "right") - 1, bounds.searchsorted(stop)
        chosen = unpack(codes, len(bounds) - 1, self._book.width)[:, first:last].copy()
        rows = np.empty((len(codes), max(stop - start, 0)), np.float32)
        _copy_centres(chosen, centres, bounds[first : last + 1].clip(start, stop), rows)
        return np.ascontiguousarray(rows[:, ::step])

    def scan(self, queries: np.ndarray, codes: np.ndarray) -> Scan:
        centres, bounds, origin = self._book
        units, centred = unit_rows(queries, origin), centres - origin
        squares = np.add.reduceat(centred**2, bounds[:-1], axis=1).T
        # The first sum of each pass is the squared length, and the others are dot products.
        for some in spans(len(units), LANES - 1):
            tables = ByteTables(np.dstack([squares, _field_products(units[some], centred, bounds)]))
            for rows in spans(len(codes), PIECE_CODES):
                yield some, rows, _cosines(tables(codes[rows]))


@kernel
def _cosines(sums: np.ndarray) -> np.ndarray:
    cosines = np.empty((sums.shape[1] - 1, len(sums)), np.float32)
    for q in range(len(cosines)):
        for i in range(len(sums)):
            cosines[q, i] = sums[i, q + 1] / np.sqrt(sums[i, 0]) if sums[i, 0] > 0 else np.float32(0)
    return cosines


@kernel
def _copy_centres(chosen: np.ndarray, centres: np.ndarray, bounds: np.ndarray, rows: np.ndarray) -> None:
    start = np.uint64(bounds[0])
    for i in range(len(chosen)):
        for f in range(chosen.shape[1]):
            centre = chosen[i, f]
            for j in range(np.uint64(bounds[f]), np.uint64(bounds[f + 1])):
                rows[i, j - start] = centres[centre, j]


@kernel
def _field_products(queries: np.ndarray, centres: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    terms = np.empty((len(bounds) - 1, len(centres), len(queries)), np.float32)
    for f in range(len(bounds) - 1):
        for v in range(len(centres)):
            for q in range(len(queries)):
                total = np.float32(0)
                for j in range(np.uint64(bounds[f]), np.uint64(bounds[f + 1])):
                    total += queries[q, j] * centres[v, j]
                terms[f, v, q] = total
    return terms
