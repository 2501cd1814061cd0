"""Arithmetic on packed codes, which are never expanded whole.

A code is a row of uint8. Bit j is bit j % 8 of byte j // 8, counted from the least significant, as in
faiss. A set bit stands for +1 and a clear bit for −1, so two codes of m bits have the dot product
m − 2·Hamming distance. Bits past the m-th are padding, and are clear.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import ALL, Index, LazyMatrix

# A scan works on this many codes at a time, which stay in the cache for every query and table.
_TILE_CODES = 512
# The look-up tables of this many byte positions fit in the first-level cache.
_TILE_BYTES = 32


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


def _words(codes: np.ndarray) -> np.ndarray:
    padding = -codes.shape[1] % 8
    return np.require(np.pad(codes, ((0, 0), (0, padding))) if padding else codes, None, "CA").view(np.uint64)


@intrinsic
def _count_bits(context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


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
                distance = np.uint64(0)
                for word in range(words):
                    distance += _count_bits(query[word] ^ tile[i, word])  # type: ignore[call-arg]
                out[i] = scale * (m - 2 * np.int64(distance))


def byte_tables(terms: np.ndarray) -> np.ndarray:
    """Turn (q, m, 2^width) terms, one for each value of each field, into (q, bytes, 256) sums by byte."""
    q, m, values = terms.shape
    per_byte = 8 // (values.bit_length() - 1)
    fields = np.pad(terms, ((0, 0), (0, -m % per_byte), (0, 0))).reshape(q, -1, per_byte, values)
    tables = fields[:, :, 0]
    for place in range(1, per_byte):
        tables = (fields[:, :, place, :, None] + tables[:, :, None]).reshape(q, fields.shape[1], -1)
    return np.ascontiguousarray(tables, np.float32)


def table_sums(tables: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the (q, n) float32 sums Σ_b tables[q, b, codes[i, b]]. Equal codes get exactly equal sums."""
    sums = np.zeros((len(tables), len(codes)), np.float32)
    _table_sums(tables, np.ascontiguousarray(codes), sums)
    return sums


@kernel
def _table_sums(tables: np.ndarray, codes: np.ndarray, sums: np.ndarray) -> None:
    for q in range(len(tables)):
        for first in range(0, len(codes), _TILE_CODES):
            tile, out = codes[first : first + _TILE_CODES], sums[q, first:]
            for start in range(0, tables.shape[1], _TILE_BYTES):
                table = tables[q, start : start + _TILE_BYTES]
                for i in range(len(tile)):
                    code, total = tile[i, start:], np.float32(0)
                    for b in range(len(table)):
                        total += table[b, code[b]]
                    out[i] += total
