"""A float32 vector type for numba, and the pieces that its intrinsics are written from."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from edgetrain.training.jit import array_struct, ir, models, register_model, types

FLOAT = ir.FloatType()
INT32 = ir.IntType(32)
FUSABLE = ("contract",)  # a product and a sum may become one instruction; nothing is reordered

Typed = tuple[Any, Callable[..., Any]]  # what an intrinsic returns: a signature and its generator


class Vector(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(name=f"Vector({count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(FLOAT, vector.count))


def address(context: Any, builder: Any, kinds: Sequence[Any], args: Sequence[Any]) -> Any:
    """Where args[0].flat[args[1]] lies, without Python's wrap-around of negative indices."""
    data = array_struct(context, builder, kinds[0], args[0]).data
    return builder.gep(data, [context.cast(builder, args[1], kinds[1], types.intp)], inbounds=True)


def as_vectors(builder: Any, pointer: Any, count: int, element: Any = FLOAT) -> Any:
    return builder.bitcast(pointer, ir.VectorType(element, count).as_pointer())


def pick(builder: Any, order: Iterable[int], first: Any, second: Any = None) -> Any:
    """The lanes numbered `order` of two vectors laid end to end."""
    numbers = list(order)
    mask = ir.Constant(ir.VectorType(INT32, len(numbers)), numbers)
    return builder.shuffle_vector(first, first if second is None else second, mask)


def fold(builder: Any, vector: Any, count: int) -> Any:
    """Adds the halves of `vector` until `count` lanes are left."""
    while vector.type.count > count:
        half = vector.type.count // 2
        low, high = pick(builder, range(half), vector), pick(builder, range(half, 2 * half), vector)
        vector = builder.fadd(low, high, flags=FUSABLE)
    return vector


def broadcast(context: Any, builder: Any, value: Any, kind: Any, count: int) -> Any:
    if isinstance(kind, Vector):
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    empty = ir.Constant(ir.VectorType(FLOAT, 1), ir.Undefined)
    return pick(builder, [0] * count, builder.insert_element(empty, scalar, INT32(0)))


def elementwise(kinds: Sequence[Any], emit: Callable[..., Any]) -> Typed:
    """Types `emit(builder, *vectors)`. A scalar operand stands for all lanes."""
    result = next(kind for kind in kinds if isinstance(kind, Vector))

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        pairs = zip(args, kinds, strict=True)
        return emit(builder, *(broadcast(context, builder, *pair, result.count) for pair in pairs))

    return result(*kinds), generate
