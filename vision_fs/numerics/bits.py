"""Arithmetic on packed codes, which are never expanded whole.

A code is a row of uint8. Bit j is bit j % 8 of byte j // 8, counted from the least significant, as in
faiss. A set bit stands for +1 and a clear bit for −1, so two codes of m bits have the dot product
m − 2·Hamming distance. Bits past the m-th are padding, and are clear.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from vision_fs.numerics import simd
from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import ALL, Index, LazyMatrix
from vision_fs.numerics.simd import LANES, aligned_zeros

# A scan works on this many codes at a time, which stay in cache while the queries or tables go by.
_TILE_CODES = 1024
# The tables of this many 8-byte words stay in cache while those codes go by.
_TILE_WORDS = 2
_WORDS_AHEAD = 2048  # How far ahead of a scan its codes are fetched.
_ZEROS = (np.float32(0),) * LANES


def pack(fields: np.ndarray, width: int = 1) -> np.ndarray:
    """Return (n, m) values of `width` bits each (1, 2, 4 or 8) as (n, ceil(m·width / 8)) uint8."""
    if width == 1:
        return np.packbits(fields, axis=1, bitorder="little")
    per_byte = 8 // width
    codes = np.zeros((len(fields), -(-fields.shape[1] // per_byte)), np.uint8)
    for place in range(per_byte):
        part = fields[:, place::per_byte].astype(np.uint8)
        codes[:, : part.shape[1]] |= part << (place * width)
    return codes


def unpack(codes: np.ndarray, m: int, width: int = 1) -> np.ndarray:
    """Return the (n, m) uint8 values that `pack` was given."""
    fields = (np.arange(256)[:, None] >> np.arange(0, 8, width)) % (1 << width)
    return fields.astype(np.uint8).take(codes, axis=0).reshape(len(codes), codes.shape[1] * 8 // width)[:, :m]


_BYTE_SIGNS = 2 * unpack(np.arange(256, dtype=np.uint8)[:, None], 8).astype(np.float32) - 1


class PackedBits(LazyMatrix):
    """The (n, m) matrix of ±1 that (n, ceil(m / 8)) codes stand for."""

    def __init__(self, codes: np.ndarray, m: int) -> None:
        self.codes, self.shape = codes, (len(codes), m)

    def read(self, rows: Index, columns: slice = ALL) -> np.ndarray:
        start, stop, step = columns.indices(self.shape[1])
        codes = self.codes[rows, start // 8 : -(-stop // 8)]
        signs = _BYTE_SIGNS.take(codes, axis=0).reshape(len(codes), 8 * codes.shape[1])
        return np.ascontiguousarray(signs[:, start % 8 : stop - start // 8 * 8 : step])

    def take_rows(self, rows: np.ndarray) -> "PackedBits":
        return PackedBits(self.codes[rows], self.shape[1])


def sign_products(queries: np.ndarray, codes: np.ndarray, m: int, scale: float = 1.0) -> np.ndarray:
    """Return `scale` times the (q, n) float32 dot products of two sets of m-bit codes."""
    products = np.empty((len(queries), len(codes)), np.float32)
    _sign_products(_words(queries), _words(codes), m, scale, products)
    return products


def _words(codes: np.ndarray, multiple: int = 1) -> np.ndarray:
    padding = -codes.shape[1] % (8 * multiple)
    padded = np.pad(codes, ((0, 0), (0, padding))) if padding else codes
    return np.require(padded, requirements=["C", "A"]).view(np.uint64)


@kernel
def _sign_products(
    queries: np.ndarray, codes: np.ndarray, m: int, scale: float, products: np.ndarray
) -> None:
    n, words = codes.shape
    for first in range(0, n, _TILE_CODES):
        tile = codes[first : first + _TILE_CODES]
        for q in range(len(queries)):
            query, out = queries[q], products[q, first:]
            for i in range(len(tile)):
                simd.prefetch(tile, i * words + _WORDS_AHEAD)
                simd.prefetch(tile, i * words + _WORDS_AHEAD + words // 2)
                distance = 0
                for word in range(words):
                    distance += simd.count_bits(query[word] ^ tile[i, word])
                out[i] = scale * (m - 2 * distance)


def value_products(queries: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the (q, n) float32 dot products of (q, m) values with m-bit codes.

    A product is twice the sum of the values at the set bits, less the sum of them all.
    """
    words = _words(codes)
    doubled = aligned_zeros((len(queries), 64 * words.shape[1]))
    doubled[:, : queries.shape[1]] = 2 * queries
    products = np.empty((len(queries), len(codes)), np.float32)
    _sums_at_bits(doubled, words.view(np.uint16), products)
    products -= queries.sum(axis=1, keepdims=True)
    return products


@simd.primitive
def _add_at_bits(_: Any, total: Any, vector: Any, bits: Any) -> Any:
    """Return `total` plus the lanes of `vector` whose bits are set: one masked addition with AVX-512."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = builder.bitcast(arguments[2], ir.VectorType(ir.IntType(1), LANES))
        return builder.select(mask, builder.fadd(arguments[0], arguments[1]), arguments[0])

    return total(total, vector, types.uint16), emit


@kernel
def _sums_at_bits(queries: np.ndarray, masks: np.ndarray, sums: np.ndarray) -> None:
    zero, lanes = simd.from_tuple(_ZEROS), np.empty(LANES, np.float32)
    for first in range(0, len(masks), _TILE_CODES):
        tile = masks[first : first + _TILE_CODES]
        for q in range(len(queries)):
            query, out = queries[q], sums[q, first:]
            for i in range(len(tile)):
                # Four running totals keep the additions from waiting on one another.
                a = b = c = d = zero
                for word in range(masks.shape[1] // 4):
                    at = np.uint64(4 * word)
                    a = _add_at_bits(a, simd.load(query, 64 * word), tile[i, at])
                    b = _add_at_bits(b, simd.load(query, 64 * word + 16), tile[i, at + np.uint64(1)])
                    c = _add_at_bits(c, simd.load(query, 64 * word + 32), tile[i, at + np.uint64(2)])
                    d = _add_at_bits(d, simd.load(query, 64 * word + 48), tile[i, at + np.uint64(3)])
                simd.store(lanes, 0, (a + b) + (c + d))
                total = np.float32(0)
                for lane in range(LANES):
                    total += lanes[lane]
                out[i] = total


class ByteTables:
    """Sums over the fields of a code, for up to LANES sets of terms at once, at one look-up a byte.

    `terms[f, v, s]` is what field f adds to sum s when it has the value v, of 2, 4, 16 or 256.
    """

    def __init__(self, terms: np.ndarray) -> None:
        fields, values, self.sums = terms.shape
        self.lanes = 2 if self.sums <= 2 else LANES
        per_byte = 8 // (values.bit_length() - 1)
        whole = np.pad(
            terms, ((0, -fields % (8 * _TILE_WORDS * per_byte)), (0, 0), (0, self.lanes - self.sums))
        )
        self.tables = aligned_zeros((len(whole) // per_byte, 256, self.lanes))
        _fill_tables(
            whole.astype(np.float32, copy=False).reshape(len(self.tables), per_byte, -1), self.tables
        )

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        """Return the (n, sums) float32 sums of n codes. Equal codes get exactly equal sums."""
        sums = aligned_zeros((len(codes), self.lanes))
        _table_sums(self.tables.ravel(), _words(codes, _TILE_WORDS), _ZEROS[: self.lanes], sums.ravel())
        return sums[:, : self.sums]


@kernel
def _fill_tables(terms: np.ndarray, tables: np.ndarray) -> None:
    """Extend each byte's table a field at a time. The entries for value 0 are the source, so go last."""
    lanes = tables.shape[2]
    values = terms.shape[2] // lanes
    for byte in range(len(tables)):
        table, filled = tables[byte], 1
        for field in terms[byte]:
            for value in range(values - 1, -1, -1):
                for entry in range(filled):
                    target, source, term = table[value * filled + entry], table[entry], field[value * lanes :]
                    for lane in range(lanes):
                        target[lane] = source[lane] + term[lane]
            filled *= values


@kernel
def _table_sums(
    tables: np.ndarray, words: np.ndarray, zeros: tuple[np.float32, ...], sums: np.ndarray
) -> None:
    lanes, zero = len(zeros), simd.from_tuple(zeros)
    for first in range(0, len(words), _TILE_CODES):
        tile = words[first : first + _TILE_CODES]
        for start in range(0, words.shape[1], _TILE_WORDS):
            table = tables[8 * 256 * lanes * start :]
            for i in range(len(tile)):
                # Each pass over this tile fetches its share of the next.
                simd.prefetch(tile, (words.shape[1] + start) * _TILE_CODES + i * _TILE_WORDS)
                total = simd.load_like(sums, (first + i) * lanes, zero)
                for w in range(_TILE_WORDS):
                    word, part = np.int64(tile[i, np.uint64(start + w)]), zero
                    for byte in range(8):
                        entry = 256 * (8 * w + byte) + ((word >> 8 * byte) & 255)
                        part = part + simd.load_like(table, entry * lanes, zero)
                    total = total + part
                simd.store(sums, (first + i) * lanes, total)
