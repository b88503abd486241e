"""Explicit float32 vectors for numba kernels: + - * / and the functions below.

LLVM splits a vector of any length into the registers at hand, so the same kernel runs on NEON,
SSE and AVX. A vector's length is part of its type. It is taken from a `like` argument: another
vector, or a tuple of that length (see `lanes`), which Python can pass in and numba can cache on.

Nothing here checks bounds. Arrays must be contiguous, and are indexed as if flat.
"""

import operator
from collections.abc import Callable
from typing import Any

from edgetrain.training.jit import inline, intrinsic, ir, lower_builtin, type_callable, types
from edgetrain.training.vector_type import (
    FLOAT,
    FUSABLE,
    INT32,
    Typed,
    Vector,
    address,
    as_vectors,
    broadcast,
    elementwise,
    fold,
)

Lanes = tuple[bool, ...]


def lanes(count: int) -> Lanes:
    """A value whose numba type carries `count`, a power of two."""
    return (False,) * count


@intrinsic
def item(_typing: Any, array: Any, index: Any) -> Typed:
    """array.flat[index]; whole numbers come back as intp."""
    result = types.intp if isinstance(array.dtype, types.Integer) else array.dtype

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = builder.load(address(context, builder, signature.args, args))
        return context.cast(builder, value, array.dtype, result)

    return result(array, index), generate


@intrinsic
def load(_typing: Any, array: Any, index: Any, like: Any) -> Typed:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = address(context, builder, signature.args, args)
        return builder.load(as_vectors(builder, place, like.count), align=4)

    return Vector(like.count)(array, index, like), generate


@intrinsic
def store(_typing: Any, array: Any, index: Any, vector: Any) -> Typed:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        place = address(context, builder, signature.args, args)
        builder.store(args[2], as_vectors(builder, place, vector.count), align=4)

    return types.void(array, index, vector), generate


@intrinsic
def splat(_typing: Any, value: Any, like: Any) -> Typed:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return broadcast(context, builder, args[0], value, like.count)

    return Vector(like.count)(value, like), generate


@intrinsic
def ramp(_typing: Any, like: Any) -> Typed:
    """0, 1, 2 and so on."""

    def generate(*_: Any) -> Any:
        return ir.Constant(ir.VectorType(FLOAT, like.count), list(map(float, range(like.count))))

    return Vector(like.count)(like), generate


@intrinsic
def where_greater(_typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Typed:
    def emit(builder: Any, left: Any, right: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", left, right), *choices)

    return elementwise((a, b, then, otherwise), emit)


@intrinsic
def any_nonzero(_typing: Any, vector: Any) -> Typed:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        flags = builder.fcmp_unordered("!=", args[0], ir.Constant(args[0].type, None))
        bits = ir.IntType(vector.count)
        return builder.icmp_unsigned("!=", builder.bitcast(flags, bits), bits(0))

    return types.boolean(vector), generate


@intrinsic
def total(_typing: Any, vector: Any) -> Typed:
    """The sum of all lanes."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.extract_element(fold(builder, args[0], 1), INT32(0))

    return types.float32(vector), generate


def _on_bits(vector: Any, change: Callable[[Any, Any, Any], Any]) -> Typed:
    """`change` gets a builder, the lanes as whole numbers, and a maker of constant lanes."""

    def emit(builder: Any, value: Any) -> Any:
        integers = ir.VectorType(INT32, vector.count)
        bits = builder.bitcast(value, integers)
        changed = change(builder, bits, lambda number: integers([number] * vector.count))
        return builder.bitcast(changed, value.type)

    return elementwise((vector,), emit)


@intrinsic
def _low_bits_as_exponent(_typing: Any, vector: Any) -> Typed:
    return _on_bits(vector, lambda builder, bits, constant: builder.shl(bits, constant(23)))


@intrinsic
def magnitude(_typing: Any, vector: Any) -> Typed:
    return _on_bits(vector, lambda builder, bits, constant: builder.and_(bits, constant(2**31 - 1)))


@intrinsic
def _rough_inverse_root(_typing: Any, vector: Any) -> Typed:
    """Halves the exponent and changes its sign, which is right to 4%."""

    def change(builder: Any, bits: Any, constant: Any) -> Any:
        return builder.sub(constant(0x5F375A86), builder.lshr(bits, constant(1)))

    return _on_bits(vector, change)


def _define_operator(name: str, instruction: str) -> None:
    """Lowered directly: an `overload` would compile a function for each pair of operand types."""

    def emit(builder: Any, *args: Any) -> Any:
        return getattr(builder, instruction)(*args, flags=FUSABLE)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return elementwise(signature.args, emit)[1](context, builder, signature, args)

    def result_type(a: Any, b: Any) -> Any:
        return a if isinstance(a, Vector) else b if isinstance(b, Vector) else None

    for function in (getattr(operator, name), getattr(operator, f"i{name}")):
        type_callable(function)(lambda _context: result_type)
        for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(function, *operands)(lower)


_define_operator("add", "fadd")
_define_operator("sub", "fsub")
_define_operator("mul", "fmul")
_define_operator("truediv", "fdiv")

# Adding this rounds a float32 to a whole number n, and leaves n + 127 in its lowest bits.
_ROUND_TO_EXPONENT = 1.5 * 2**23 + 127


@inline
def exp(x: Any) -> Any:
    """e^x to about 1e-6, with x held within +-80. NaN stays NaN."""
    x = where_greater(x, 80, 80, where_greater(-80, x, -80, x))
    rounded = x * 1.44269504 + _ROUND_TO_EXPONENT
    doublings = rounded - _ROUND_TO_EXPONENT
    r = x - doublings * 0.693359375 + doublings * 2.12194440e-4  # ln 2, in two parts
    series = (((((r * (1 / 720) + 1 / 120) * r + 1 / 24) * r + 1 / 6) * r + 0.5) * r + 1) * r + 1
    return series * _low_bits_as_exponent(rounded)


@inline
def inverse_root(x: Any) -> Any:
    """To 5 in a million, by Newton's method. A root and a division take several times as long."""
    guess, half = _rough_inverse_root(x), x * 0.5
    guess *= 1.5 - half * guess * guess
    return guess * (1.5 - half * guess * guess)
