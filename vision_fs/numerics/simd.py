"""Short float32 vectors as values in kernels, for the few loops that numba cannot vectorise by itself.

A vector is one LLVM value, which LLVM maps to whatever the processor has: AVX-512, AVX2 or NEON.
`+`, `-`, `*`, `min` and `max` work lane by lane, and spread a number over all the lanes.
`load` and `store` address a C-ordered float32 array by flat index, and check no bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLAGS = ("contract", "reassoc", "nsz", "nnan")


def padded(length: int, multiple: int = LANES) -> int:
    """Return `length` rounded up to whole vectors."""
    return -(-length // multiple) * multiple


def aligned_zeros(shape: tuple[int, ...]) -> np.ndarray:
    """Return float32 zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + LANES, np.float32)
    start = -spare.ctypes.data // 4 % LANES
    return spare[start : start + size].reshape(shape)


class Vector(types.Type):
    """numba's type for such a vector."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"float32x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.lanes))


def primitive(typer: Callable[..., Any]) -> Any:
    """Make `typer`, which returns (signature, code generator), a function that kernels can call."""
    return intrinsic(typer)


def _gather(builder: Any, values: list[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(_FLOAT, len(values)), ir.Undefined)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, _INT(lane))
    return vector


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: int) -> Any:
    if isinstance(kind, Vector):
        return value
    return _gather(builder, [context.cast(builder, value, kind, types.float32)] * lanes)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, lanes: int) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), ir.VectorType(_FLOAT, lanes).as_pointer())


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"{name}.v{arguments[-1].type.count}f32")
    return builder.call(function, arguments, fastmath=_FLAGS)


def _loader(vector: Vector) -> Callable[..., Any]:
    return lambda context, builder, signature, arguments: builder.load(
        _address(context, builder, signature, arguments, vector.lanes), align=4
    )


@primitive
def load(_: Any, array: Any, index: Any) -> Any:
    """Return the LANES values from `index` on."""
    return Vector(LANES)(array, types.intp), _loader(Vector(LANES))


@primitive
def load_like(_: Any, array: Any, index: Any, like: Any) -> Any:
    """Return as many values, from `index` on, as the vector `like` has."""
    return like(array, types.intp, like), _loader(like)


@primitive
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `vector` from `index` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, vector.lanes), align=4)

    return types.void(array, types.intp, vector), emit


@primitive
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start bringing the cache line at a flat index of any array from memory. It may lie past the end."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, 1)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(2), _INT(1)])  # To read, from the second cache, data.

    return types.void(array, types.intp), emit


@primitive
def from_tuple(_: Any, values: Any) -> Any:
    """Return the vector with a lane for each float32 of a tuple."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _gather(builder, cgutils.unpack_tuple(builder, arguments[0]))

    return Vector(len(values))(values), emit


@primitive
def filled(_: Any, like: Any, value: Any) -> Any:
    """Return a vector as wide as `like` with `value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(context, builder, arguments[1], value, like.lanes)

    return like(like, value), emit


@primitive
def largest(_: Any, vector: Any) -> Any:
    """Return the largest lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "llvm.vector.reduce.fmax", _FLOAT, arguments[0])

    return types.float32(vector), emit


@primitive
def at_least(_: Any, vector: Any, bound: Any) -> Any:
    """Return a uint64 whose bit i says whether lane i is at least `bound`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bounds = _spread(context, builder, arguments[1], bound, vector.lanes)
        flags = builder.fcmp_ordered(">=", arguments[0], bounds)
        return builder.zext(builder.bitcast(flags, ir.IntType(vector.lanes)), ir.IntType(64))

    return types.uint64(vector, bound), emit


@primitive
def lowest_bit(_: Any, bits: Any) -> Any:
    """Return the place of the lowest set bit of a uint64, or 64 if there is none."""
    return types.intp(types.uint64), lambda context, builder, signature, arguments: builder.cttz(
        arguments[0], cgutils.false_bit
    )


@primitive
def count_bits(_: Any, bits: Any) -> Any:
    """Return how many bits of a uint64 are set."""
    return types.intp(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(
        arguments[0]
    )


def _lane_by_lane(function: Callable[..., Any], instruction: Callable[..., Any]) -> None:
    """Define a Python function of two values for vectors."""

    @primitive
    def apply(_: Any, a: Any, b: Any) -> Any:
        vector = a if isinstance(a, Vector) else b

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(arguments, (a, b), strict=True)
            return instruction(builder, *(_spread(context, builder, *pair, vector.lanes) for pair in pairs))

        return vector(a, b), emit

    @overload(function)
    def choose(a, b):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202 (numba compares the signatures)
        return (lambda a, b: apply(a, b)) if isinstance(a, Vector) or isinstance(b, Vector) else None


_lane_by_lane(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FLAGS))
_lane_by_lane(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FLAGS))
_lane_by_lane(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FLAGS))
_lane_by_lane(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_lane_by_lane(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
