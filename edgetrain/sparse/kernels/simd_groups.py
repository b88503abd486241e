"""Vector operations on several links at once.

A neuron's values for the samples of a tile are one vector. A *group* is the vectors of several
links joined end to end, so that even a batch of two fills a register.
"""

from typing import Any

from edgetrain.training.jit import INDEX, array_struct, intrinsic, ir, types
from edgetrain.training.vector_type import (
    FLOAT,
    FUSABLE,
    INT32,
    Typed,
    Vector,
    address,
    as_vectors,
    fold,
    pick,
)


def _indices(context: Any, builder: Any, kinds: Any, args: Any, count: int) -> list[Any]:
    """args[0][args[1]] and the indices that follow it."""
    first = address(context, builder, kinds, args)
    loaded = (builder.load(builder.gep(first, [INT32(n)])) for n in range(count))
    return [builder.zext(index, INDEX) for index in loaded]


def _places(context: Any, builder: Any, kinds: Any, args: Any, members: int) -> list[Any]:
    data = array_struct(context, builder, kinds[0], args[0]).data
    vectors = as_vectors(builder, data, kinds[3].count)
    indices = _indices(context, builder, kinds[1:], args[1:], members)
    return [builder.gep(vectors, [index], inbounds=True) for index in indices]


@intrinsic
def gather(_typing: Any, array: Any, indices: Any, first: Any, like: Any, members: Any) -> Typed:
    """The group of vectors number indices[first], indices[first + 1]... of `array`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        places = _places(context, builder, signature.args, args, members.count)
        parts = [builder.load(place, align=4) for place in places]
        while len(parts) > 1:
            both = range(2 * parts[0].type.count)
            parts = [pick(builder, both, *parts[n : n + 2]) for n in range(0, len(parts), 2)]
        return parts[0]

    return Vector(like.count * members.count)(array, indices, first, like, members), generate


@intrinsic
def scatter_add(_typing: Any, array: Any, indices: Any, first: Any, like: Any, group: Any) -> Typed:
    """Adds each member of `group` where `gather` would read it. Indices may repeat."""
    count = like.count

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        places = _places(context, builder, signature.args, args, group.count // count)
        for n, place in enumerate(places):
            member = pick(builder, range(n * count, (n + 1) * count), args[4])
            added = builder.fadd(builder.load(place, align=4), member, flags=FUSABLE)
            builder.store(added, place, align=4)

    return types.void(array, indices, first, like, group), generate


@intrinsic
def spread(_typing: Any, vector: Any, like: Any) -> Typed:
    """The group whose member n holds lane n of `vector` throughout."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return pick(builder, (n for n in range(vector.count) for _ in range(like.count)), args[0])

    return Vector(vector.count * like.count)(vector, like), generate


@intrinsic
def repeat(_typing: Any, vector: Any, members: Any) -> Typed:
    """The group whose members all equal `vector`."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return pick(builder, [*range(vector.count)] * members.count, args[0])

    return Vector(vector.count * members.count)(vector, members), generate


@intrinsic
def add_members(_typing: Any, group: Any, like: Any) -> Typed:
    """Adds the halves of a group until it is as long as `like`."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return fold(builder, args[0], like.count)

    return Vector(like.count)(group, like), generate


@intrinsic
def accumulator(_typing: Any, like: Any, members: Any) -> Typed:
    """Zeros to add groups to: a whole group while that fills one register, else fewer members."""
    count = max(like.count, min(8, like.count * members.count))

    def generate(*_: Any) -> Any:
        return ir.Constant(ir.VectorType(FLOAT, count), None)

    return Vector(count)(like, members), generate


@intrinsic
def totals(_typing: Any, group: Any, members: Any) -> Typed:
    """The `total` of each member of a group. They share their shuffles."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        sums = args[0]
        while (length := sums.type.count // members.count) > 1:
            # Whole registers add without a shuffle; within four lanes, neighbours are cheapest.
            gap = length // 2 if length > 4 else 1
            low = [n for n in range(sums.type.count) if not n & gap]
            high = pick(builder, (n + gap for n in low), sums)
            sums = builder.fadd(pick(builder, low, sums), high, flags=FUSABLE)
        return sums

    return Vector(members.count)(group, members), generate


BLOCK = 8


@intrinsic
def transpose_block(_typing: Any, table: Any, rows: Any, column: Any, out: Any, like: Any) -> Typed:
    """Copies BLOCK columns of a tile's `rows`, from `column` on, to those vectors of `out`."""
    height = min(BLOCK, like.count)

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        source = array_struct(context, builder, table, args[0])
        target = array_struct(context, builder, out, args[3]).data
        width, element = builder.extract_value(source.shape, 1), source.data.type.pointee
        left = context.cast(builder, args[2], column, types.intp)
        target = builder.gep(target, [builder.mul(left, left.type(like.count))])
        indices = _indices(
            context, builder, (rows, types.intp), (args[1], left.type(0)), like.count
        )
        for top in range(0, like.count, height):
            parts = []
            for row in indices[top : top + height]:
                place = builder.gep(source.data, [builder.add(builder.mul(row, width), left)])
                parts.append(builder.load(as_vectors(builder, place, BLOCK, element), align=1))
            while half := len(parts) // 2:
                length = parts[0].type.count
                zipped = [n + side for n in range(length) for side in (0, length)]
                parts = [pick(builder, zipped, parts[n], parts[n + half]) for n in range(half)]
            for n in range(BLOCK):
                vector = pick(builder, range(n * height, (n + 1) * height), parts[0])
                if element != FLOAT:
                    vector = builder.uitofp(vector, ir.VectorType(FLOAT, height))
                place = builder.gep(target, [INT32(n * like.count + top)])
                builder.store(vector, as_vectors(builder, place, height), align=4)

    return types.void(table, rows, column, out, like), generate
