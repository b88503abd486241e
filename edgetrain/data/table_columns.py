"""Choosing a table's input and target columns."""

from collections import Counter
from typing import NamedTuple

from edgetrain.data.options import ReadOptions
from edgetrain.data.table_layout import Layout
from edgetrain.errors import DataError
from edgetrain.model.schema import Schema


class Selection(NamedTuple):
    inputs: list[int]
    targets: list[int]


def _fold(name: str) -> str:
    return " ".join(name.split()).casefold()


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:8])) + (", ..." if len(names) > 8 else "")


class Columns:
    def __init__(self, table: str, layout: Layout) -> None:
        self._table, self._layout = table, layout
        header = layout.header or [""] * layout.width
        self.names = [name or f"#{n + 1}" for n, name in enumerate(header)]
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise DataError(f"{table} has several columns named {repeated[0]!r}; rename them")
        folded = Counter(map(_fold, self.names))
        self._index = {f"{mark}{n + 1}": n for mark in ("", "#") for n in range(layout.width)}
        self._index |= {_fold(k): n for n, k in enumerate(self.names) if folded[_fold(k)] == 1}
        self._index |= {name: n for n, name in enumerate(self.names)}

    def _find(self, name: str) -> int | None:
        return self._index.get(name, self._index.get(_fold(name)))

    def _require(self, name: str, advice: str) -> int:
        if (found := self._find(name)) is None:
            raise DataError(f"{self._table} has no column {name!r}; {advice}")
        return found

    def select(self, options: ReadOptions, schema: Schema | None, targets: bool) -> Selection:
        choices = f"choose from {_listed(self.names)}"
        dropped = {self._require(name, choices) for name in options.ignore} | self._layout.unused
        usable = [n for n in range(self._layout.width) if n not in dropped]
        target = self._require(options.label, choices) if options.label else None
        if schema and target is None:
            target = self._find(schema.targets[0])
        if schema and schema.columns and self._layout.header:
            advice = f"the model needs the columns {_listed(list(schema.columns))}"
            inputs = [self._require(name, advice) for name in schema.columns]
            others = sorted(set(usable) - set(inputs))
            if target is None and len(others) == 1:
                target = others[0]
        elif schema and len(usable) == schema.inputs and not options.label:
            inputs, target = usable, None
        else:
            target = usable[-1] if target is None and usable else target
            inputs = [n for n in usable if n != target]
        if not targets:
            return Selection(inputs, [])
        if target is None or not inputs:
            raise DataError(
                f"{self._table} needs a target column beside its inputs; "
                "add one, or name it with --label"
            )
        return Selection(inputs, [target])
