"""Quantisers that store each value by itself: sign, bit, int2, int4, int8 and f16.

One bit decodes to ±1, and its query is the value less the threshold. The others decode to the values' own
units, and take cosines about the training mean.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from vision_fs.compression.quantiser import PIECE_CODES, Codebook, FieldQuantiser, Quantiser
from vision_fs.errors import VfsError
from vision_fs.evaluation.retrieval import Scan, cosine_scan, unit_rows
from vision_fs.numerics.bits import PackedBits, pack, sign_products, value_products
from vision_fs.numerics.matrices import ALL, Matrix, row_blocks, sample_rows, spans
from vision_fs.numerics.moments import class_moments
from vision_fs.numerics.signs import sign_sums

WIDTHS = {"sign": 1, "bit": 1, "int2": 2, "int4": 4, "int8": 8, "f16": 16}
"""The bits that each quantiser spends on a value."""

# How many standard deviations the levels may reach on each side of the mean. Each column keeps its best.
_REACHES = (1.0, 1.25, 1.5, 2.0, 2.5, 3.0, 4.0, 1e9)
# The reaches are judged on this many rows, which is plenty for one choice a column.
_JUDGING_ROWS = 10_000
# A float16 column is scaled to peak near 2^8, which leaves room for unseen values 2^8 times as large.
_HALF_PEAK_EXPONENT = 8
_PIECE_QUERIES = 16


class ScalarQuantiser(Quantiser):
    """Each of its arrays has one entry a column."""

    def take(self, columns: np.ndarray) -> Self:
        """Return the quantiser of some of the columns."""
        saved = self.__getstate__()
        return replace(self, **{name: value[columns] for name, value in saved.items() if np.ndim(value)})


class OneBit(Quantiser):
    """Codes that decode to ±1. Coded queries are compared by Hamming distance."""

    @property
    @abstractmethod
    def bits(self) -> int:
        """The bits in a code."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.bits, -(-self.bits // 8)

    def encode(self, values: np.ndarray) -> np.ndarray:
        return pack(self.place(values) > 0)

    def decode(self, codes: np.ndarray, columns: slice = ALL) -> np.ndarray:
        return self.matrix(codes).read(ALL, columns)

    def matrix(self, codes: np.ndarray) -> PackedBits:
        return PackedBits(codes, self.bits)

    def scan(self, queries: np.ndarray, codes: np.ndarray) -> Scan:
        return _pieces(value_products, unit_rows(queries) * self.bits**-0.5, codes)

    def scan_codes(self, queries: np.ndarray, codes: np.ndarray) -> Scan:
        return _pieces(partial(sign_products, m=self.bits, scale=1 / self.bits), queries, codes)


def _pieces(products: Callable[..., np.ndarray], queries: np.ndarray, codes: np.ndarray) -> Scan:
    for some in spans(len(queries), _PIECE_QUERIES):
        for rows in spans(len(codes), PIECE_CODES):
            yield some, rows, products(queries[some], codes[rows])


@dataclass(eq=False)
class Hash(OneBit):
    """The signs of m values that are centred already."""

    kind = "hash"
    m: int

    @property
    def bits(self) -> int:
        return self.m


@dataclass(eq=False)
class Sign(ScalarQuantiser, OneBit):
    """One bit about zero. An exact zero is stored as the commoner sign of its column."""

    kind = "sign"
    mostly_positive: np.ndarray

    @property
    def bits(self) -> int:
        return len(self.mostly_positive)

    def encode(self, values: np.ndarray) -> np.ndarray:
        return pack((values > 0) | ((values == 0) & self.mostly_positive))


@dataclass(eq=False)
class Bit(ScalarQuantiser, OneBit):
    """One bit about the training mean."""

    kind = "bit"
    thresholds: np.ndarray

    @property
    def bits(self) -> int:
        return len(self.thresholds)

    def place(self, values: np.ndarray) -> np.ndarray:
        return values - self.thresholds


@dataclass(eq=False)
class Levels(ScalarQuantiser, FieldQuantiser):
    """2^width equally spaced levels a column, over the range that gives the least squared error."""

    kind = "levels"
    width: int
    low: np.ndarray
    step: np.ndarray
    mean: np.ndarray

    def codebook(self) -> Codebook:
        centres = self.low + np.arange(1 << self.width, dtype=np.float32)[:, None] * self.step
        return Codebook(
            centres.astype(np.float32), np.arange(len(self.low) + 1), self.mean.astype(np.float32)
        )

    def nearest(self, values: np.ndarray) -> np.ndarray:
        """Return the number of the nearest level to each value."""
        levels = values - self.low
        levels /= np.where(self.step > 0, self.step, np.inf)
        return np.rint(levels, out=levels).clip(0, (1 << self.width) - 1, out=levels)

    def encode(self, values: np.ndarray) -> np.ndarray:
        return pack(self.nearest(values), self.width)


@dataclass(eq=False)
class Half(ScalarQuantiser):
    """Little-endian float16, after division by a power of two that keeps the column in range."""

    kind = "f16"
    scale: np.ndarray
    mean: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.scale), 2 * len(self.scale)

    def encode(self, values: np.ndarray) -> np.ndarray:
        largest = float(np.finfo(np.float16).max)
        return (values / self.scale).clip(-largest, largest).astype("<f2", order="C").view(np.uint8)

    def decode(self, codes: np.ndarray, columns: slice = ALL) -> np.ndarray:
        halves = np.ascontiguousarray(codes).view("<f2")[:, columns]
        return np.multiply(halves, self.scale[columns], dtype=np.float32)

    def scan(self, queries: np.ndarray, codes: np.ndarray) -> Scan:
        return cosine_scan(queries, self.matrix(codes), self.mean)


def require_negatives(X: Matrix) -> None:
    """Refuse `sign` where it would store nothing."""
    if all((block >= 0).all() for _, block in row_blocks(X, 1 << 20)):
        raise VfsError("`sign` stores nothing, as no value is negative. Use `+bit`, one bit about the mean.")


def fit_scalar(name: str, values: np.ndarray) -> ScalarQuantiser:
    """Return the quantiser with this name, fitted to the columns of (n, m) values."""
    if name == "sign":
        return Sign(sign_sums(values, np.zeros(values.shape[1]))[0] >= 0)
    _, (mean,), (variance,) = class_moments(values)
    if name == "bit":
        return Bit(mean.astype(values.dtype))
    if name == "f16":
        exponents = np.frexp(np.abs(values).max(axis=0))[1] - _HALF_PEAK_EXPONENT
        return Half(np.ldexp(np.float32(1), exponents.clip(-126, 127)), mean.astype(values.dtype))
    return _fit_levels(values, WIDTHS[name], mean, np.sqrt(variance))


def _fit_levels(values: np.ndarray, width: int, mean: np.ndarray, deviation: np.ndarray) -> Levels:
    reaches = np.array(_REACHES)[:, None] * deviation
    lows = np.maximum(mean - reaches, values.min(axis=0))
    steps = (np.minimum(mean + reaches, values.max(axis=0)) - lows) / ((1 << width) - 1)
    lows, steps, mean = lows.astype(values.dtype), steps.astype(values.dtype), mean.astype(values.dtype)
    judged = values[sample_rows(len(values), _JUDGING_ROWS)]

    def error(low: np.ndarray, step: np.ndarray) -> np.ndarray:
        misses = Levels(width, low, step, mean).nearest(judged) * step + low - judged
        return np.einsum("ij,ij->j", misses, misses)

    best = np.argmin(list(map(error, lows, steps)), axis=0), np.arange(len(mean))
    return Levels(width, lows[best], steps[best], mean)
