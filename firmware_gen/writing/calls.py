"""The ops' calls as C statements, with the names that the memory plan gives their buffers."""

from collections import defaultdict
from collections.abc import Iterator
from string import Template

from edgetrain.memory.plan import MemoryPlan, Place
from edgetrain.model.chain import Chain, sources
from edgetrain.ops.op import CCall, CStruct
from firmware_gen.writing.tables import symbols


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" if line else line for line in lines]


class CallWriter:
    """Its methods give lines of C, joined and indented for the inside of a function."""

    def __init__(self, chain: Chain, plan: MemoryPlan, name: str) -> None:
        self._chain, self._plan, self._symbols = chain, plan, symbols(plan, name)

    def output(self, n: int) -> str:
        """A pointer to what op `n` makes."""
        buffer, start = self._plan.outputs[n] if n < len(self._plan.outputs) else Place("")
        symbol = self._symbols.get(buffer, "output")  # the head's goes to the caller
        return f"{symbol} + {start}" if start else symbol

    def _names(self, n: int, front_output: str | None) -> dict[str, str]:
        node, names = self._chain[n], defaultdict[str, str](lambda: "0")
        for buffer in node.op.buffers():
            symbol = self._symbols.get(node.prefix + buffer.name)
            address = f"ET_ADDRESS({symbol})" if buffer.region == "flash" else symbol
            names[buffer.name.replace(".", "_")] = address or "0"
        for key, source in zip(("in", "in2"), sources(self._chain, n), strict=False):
            names[key] = (source == 0 and front_output) or self.output(source)
        return names | {"out": self.output(n)}

    def _lines(self, n: int, call: CCall, before: str, front_output: str | None) -> Iterator[str]:
        names, arguments = self._names(n, front_output), []
        for argument in call.arguments:
            if isinstance(argument, CStruct):
                variable = argument.type.removeprefix("et_")
                yield f"{argument.type} {variable};"
                yield from self._filling(f"{variable}.", argument, names)
            arguments.append(f"&{variable}" if isinstance(argument, CStruct) else str(argument))
        yield Template(f"{before}{call.function}({', '.join(arguments)});").substitute(names)

    def _filling(self, start: str, struct: CStruct, names: dict[str, str]) -> Iterator[str]:
        # Not an initialiser: AVR would keep that in RAM, and cannot put a far address in one.
        for field, value in struct.fields.items():
            yield Template(f"{start}{field} = {value};").substitute(names)

    def fill(self, n: int, start: str, struct: CStruct) -> str:
        """Sets the fields of one of op `n`'s structs. `start` is like `window.` or `net->`."""
        lines = self._filling(start, struct, self._names(n % len(self._chain), None))
        return "\n".join(_indented(list(lines)))

    def call(self, n: int, call: CCall, before: str = "") -> str:
        """`before` is like `return `."""
        return "\n".join(_indented(list(self._lines(n, call, before, None))))

    def run(self, first: int, end: int, front_output: str | None = None) -> str:
        """The calls of some ops, each in a block so that they share the stack."""
        lines: list[str] = []
        for n in range(len(self._chain))[first:end]:
            for call in self._chain[n].op.calls():
                lines += ["{", *_indented(list(self._lines(n, call, "", front_output))), "}"]
        return "\n".join(_indented(lines))
