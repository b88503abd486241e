"""A memory plan as C definitions: one symbol per buffer, of exactly the planned size."""

from collections.abc import Iterator, Mapping

import numpy as np

from edgetrain.memory.plan import Buffer, MemoryPlan
from firmware_gen.text import c_number


def symbols(plan: MemoryPlan, name: str) -> dict[str, str]:
    """The C name of each buffer. C has no empty arrays, so those get none."""
    return {b.name: f"{name}_{b.name.replace('.', '_')}" for b in plan.buffers if b.size}


def _c_type(buffer: Buffer) -> str:
    return "float" if buffer.dtype == "float32" else f"{buffer.dtype}_t"


def _table(buffer: Buffer, symbol: str, array: np.ndarray) -> Iterator[str]:
    assert (array.dtype.name, array.nbytes) == (buffer.dtype, buffer.size), buffer.name
    values = [c_number(value) for value in array.ravel()]
    if buffer.dtype == "float32":
        unit, per_row = "float", 4
    else:
        unit, per_row = {1: "byte", 2: "short", 4: "long"}[array.itemsize], 16
    yield f"ET_TABLE({_c_type(buffer)}, {symbol}, {array.size}, {buffer.size})"
    for start in range(0, len(values), per_row):
        yield f"ET_ROW({unit}, {', '.join(values[start : start + per_row])})"
    yield "ET_TABLE_END\n"


def definitions(plan: MemoryPlan, tables: Mapping[str, np.ndarray], name: str) -> str:
    """`tables` has the contents of every buffer in flash."""
    names = symbols(plan, name)
    lines: list[str] = []
    for buffer in (buffer for buffer in plan.buffers if buffer.size):
        symbol = names[buffer.name]
        if buffer.region == "flash":
            lines += _table(buffer, symbol, tables[buffer.name])
        else:
            lines.append(f"static {_c_type(buffer)} {symbol}[{np.prod(buffer.shape)}];")
    return "\n".join(lines) + "\n"
