"""Matrix products in 16-bit integers, which x86 processors do twice as fast as float32, and BLAS lacks.

Each row of A and each column of B is scaled to the length 2¹⁵ − 1 and rounded. By the Cauchy–Schwarz
inequality no sum can then overflow 32 bits. Other processors have no such gain, and use BLAS.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from vision_fs.numerics import simd
from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import spans
from vision_fs.numerics.threads import thread_map

f32 = np.float32

_FEATURES = binding.get_host_cpu_features()
INTEGERS_ARE_FASTER = _FEATURES.get("avx2", False)
# A block of the product is summed in twelve registers.
_ROWS, _COLUMNS = 6, 32 if _FEATURES.get("avx512bw") else 16
# A Gram matrix is summed over blocks of this many columns, whose errors average out, and made in strips.
_GRAM_DEPTH, _GRAM_STRIP = 1024, 2 * _COLUMNS
_LENGTH = f32(2**15 - 1)
TYPICAL_ERROR = 6**-0.5 / float(_LENGTH)
"""The standard error of a product of two unit vectors, however many values they have."""


class Factor(NamedTuple):
    """A (d, m) matrix B, made ready for `multiply`. It has no panels if it is left to BLAS."""

    B: np.ndarray
    columns: np.ndarray
    panels: np.ndarray
    steps: np.ndarray
    long: np.ndarray

    @classmethod
    def of(cls, B: np.ndarray, longest: float = np.inf) -> "Factor":
        """Round B. Columns longer than `longest`, whose errors would be too large, stay in float32."""
        columns, long = simd.aligned_zeros(B.T.shape), np.flatnonzero(np.linalg.norm(B, axis=0) >= longest)
        columns[:] = B.T
        pairs, steps = _round(columns)
        # With many long columns the rounding would save nothing.
        pays = INTEGERS_ARE_FASTER and len(long) < len(columns) / 6
        return cls(np.ascontiguousarray(B, f32), columns, _panels(pairs if pays else pairs[:0]), steps, long)


@kernel
def multiply(A: np.ndarray, factor: Factor, out: np.ndarray) -> None:
    """Write AB into `out`. Both are C-ordered float32."""
    if A.shape[1] != len(factor.B) or out.shape != (len(A), len(factor.columns)):
        raise ValueError("The shapes of a product do not fit.")
    if not len(factor.panels):
        np.dot(A, factor.B, out)
        return
    _products(*_round(A), factor.panels, factor.steps, out)
    for j in factor.long:
        column = factor.columns[j]
        for i in range(len(A)):
            total = f32(0)
            for k in range(len(column)):
                total += A[i, k] * column[k]
            out[i, np.uint64(j)] = total


def rounded_gram(X: np.ndarray) -> np.ndarray:
    """Return XXᵀ for float32 X."""
    if not INTEGERS_ARE_FASTER:
        return X @ X.T
    n, d = X.shape
    K = np.zeros((n, n), f32)
    for columns in spans(d, _GRAM_DEPTH):
        _add_lower_gram(np.ascontiguousarray(X[:, columns]), K)
    for strip in spans(n, _GRAM_STRIP):
        K[strip, strip.stop :] = K[strip.stop :, strip].T
    return K


def _add_lower_gram(block: np.ndarray, K: np.ndarray) -> None:
    pairs, steps = _round(block)
    panels = _panels(pairs)

    def add(strip: slice) -> None:
        first, out = strip.start, np.empty(K[strip.start :, strip].shape, f32)
        _products(pairs[first:], steps[first:], panels[first // _COLUMNS :], steps[first:], out)
        K[first:, strip] += out

    for _ in thread_map(add, spans(len(K), _GRAM_STRIP)):
        pass


@simd.primitive
def _block(_: Any, pairs: Any, row: Any, panels: Any, panel: Any) -> Any:
    """Return the products of _ROWS rows with one panel, as a tuple of vectors.

    LLVM turns "widen, multiply, add neighbouring lanes" into one instruction.
    """
    word, index = ir.IntType(32), ir.IntType(64)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def load(array: Any, at: Any, lanes: int) -> Any:
            return builder.load(builder.gep(array.data, [at]), typ=ir.VectorType(word, lanes), align=4)

        def pick(vector: Any, lanes: Any) -> Any:
            return builder.shuffle_vector(vector, vector, ir.VectorType(word, _COLUMNS)(list(lanes)))

        def widen(vector: Any) -> Any:
            halves = builder.bitcast(vector, ir.VectorType(ir.IntType(16), 2 * _COLUMNS))
            return builder.sext(halves, ir.VectorType(word, 2 * _COLUMNS))

        left, right = (context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 2))
        depth = builder.extract_value(left.shape, 1)
        totals = [
            cgutils.alloca_once_value(builder, ir.VectorType(word, _COLUMNS)(None)) for _ in range(_ROWS)
        ]
        with cgutils.for_range(builder, depth) as loop:
            line = builder.add(builder.mul(arguments[3], depth), loop.index)
            columns = widen(load(right, builder.mul(line, index(_COLUMNS)), _COLUMNS))
            for i, total in enumerate(totals):
                at = builder.add(builder.mul(builder.add(arguments[1], index(i)), depth), loop.index)
                terms = builder.mul(widen(pick(load(left, at, 1), [0] * _COLUMNS)), columns)
                even, odd = (pick(terms, range(first, 2 * _COLUMNS, 2)) for first in (0, 1))
                builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)
        sums = [
            builder.sitofp(builder.load(total), ir.VectorType(ir.FloatType(), _COLUMNS)) for total in totals
        ]
        return context.make_tuple(builder, signature.return_type, sums)

    return types.UniTuple(simd.Vector(_COLUMNS), _ROWS)(pairs, types.intp, panels, types.intp), emit


@kernel
def _round(A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows as int16, two to an int32, and what 1 stands for in each. Rows of zeros follow."""
    n, d = A.shape
    values, steps = np.empty((n + _COLUMNS, d + d % 2), np.int16), np.zeros(n + _COLUMNS, f32)
    values[n:], values[:, d:] = 0, 0
    for i in range(n):
        energy = f32(0)
        for j in range(d):
            energy += A[i, j] * A[i, j]
        steps[i] = np.sqrt(energy) / _LENGTH
    for i in range(n):
        scale = f32(1) / steps[i] if steps[i] > 0 else f32(0)
        for j in range(d):
            values[i, j] = np.int32(np.rint(A[i, j] * scale))
    return values.view(np.int32), steps


def _panels(pairs: np.ndarray) -> np.ndarray:
    """Return rounded rows in groups of _COLUMNS, each transposed: the order in which `_block` reads them."""
    count, depth = len(pairs) // _COLUMNS, pairs.shape[1]
    panels = simd.aligned_zeros((count, depth, _COLUMNS)).view(np.int32)
    panels[:] = pairs[: count * _COLUMNS].reshape(count, _COLUMNS, depth).transpose(0, 2, 1)
    return panels


@kernel
def _products(
    pairs: np.ndarray, steps: np.ndarray, panels: np.ndarray, column_steps: np.ndarray, out: np.ndarray
) -> None:
    n, m = out.shape
    edge = np.empty(_COLUMNS, f32)
    for j in range(0, m, _COLUMNS):
        for i in range(0, n, _ROWS):
            sums = _block(pairs, i, panels, j // _COLUMNS)
            scales = simd.load_like(column_steps, j, sums[0])
            for r in range(_ROWS):
                if i + r < n and j + _COLUMNS <= m:
                    simd.store(out, (i + r) * m + j, sums[r] * (scales * steps[i + r]))
                elif i + r < n:
                    simd.store(edge, 0, sums[r] * (scales * steps[i + r]))
                    for c in range(m - j):
                        out[i + r, j + c] = edge[c]
