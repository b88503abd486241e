"""Choosing a table's input and target columns."""

from collections import Counter
from typing import Literal, NamedTuple

from edgetrain.data.options import ReadOptions
from edgetrain.data.tables.kinds import column_kind, fold, rises, seconds_per_unit
from edgetrain.data.tables.layout import Layout
from edgetrain.errors import DataError
from edgetrain.model.schema import Schema

# Without --label the target is the last column, or one with a telling name, or it is not wanted.
Target = Literal["last", "named", "none"]

_LABEL_NAMES = ("label", "class", "activity", "gesture")


class Selection(NamedTuple):
    inputs: list[int]
    targets: list[int]
    group: int | None
    clock: tuple[int, float] | None  # a column, and the seconds in one of its units
    left_out: list[int]


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:8])) + (", ..." if len(names) > 8 else "")


class Columns:
    def __init__(self, table: str, layout: Layout) -> None:
        self._table, self._layout = table, layout
        header = layout.header or [""] * layout.width
        self.names = [name or f"#{n + 1}" for n, name in enumerate(header)]
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise DataError(f"{table} has several columns named {repeated[0]!r}; rename them")
        folded = Counter(map(fold, self.names))
        self._index = {f"{mark}{n + 1}": n for mark in ("", "#") for n in range(layout.width)}
        self._index |= {fold(k): n for n, k in enumerate(self.names) if folded[fold(k)] == 1}
        self._index |= {name: n for n, name in enumerate(self.names)}
        # Of columns without names, only the first of several is suspected of counting rows.
        hints = [header[0] or ("n" if layout.width > 2 else ""), *header[1:]]
        self.kinds = list(map(column_kind, hints, layout.first_cells))

    def _find(self, name: str) -> int | None:
        return self._index.get(name, self._index.get(fold(name)))

    def _require(self, name: str, advice: str | None = None) -> int:
        if (found := self._find(name)) is None:
            advice = advice or f"choose from {_listed(self.names)}"
            raise DataError(f"{self._table} has no column {name!r}; {advice}")
        return found

    def _bookkeeping(self, present: list[int], last_is_target: bool) -> set[int]:
        """Times and row numbers, which tell a model nothing that holds for new data."""
        found = {n for n in present if self.kinds[n] in ("time", "date", "counter")}
        for n in present[-1:] if last_is_target else ():
            if self.kinds[n] != "date" and not rises(self._layout.first_cells[n]):
                found.discard(n)  # a lap time, say
        return found if len(present) - len(found) > last_is_target else set()

    def _clock(self, columns: set[int]) -> tuple[int, float] | None:
        for n in sorted(n for n in columns if self.kinds[n] == "time"):
            if unit := seconds_per_unit(self.names[n], self._layout.first_cells[n]):
                return n, unit
        return None

    def select(self, options: ReadOptions, schema: Schema | None, wanted: Target) -> Selection:
        group = self._require(options.group) if options.group else None
        target = self._require(options.label) if options.label else None
        ignored = set(map(self._require, options.ignore))
        if target is None:
            names = (
                *(schema.targets[:1] if schema else ()),
                *(() if wanted == "last" else _LABEL_NAMES),
            )
            taken = set(schema.columns if schema else ())
            found = (self._find(name) for name in names if name not in taken)
            target = next((n for n in found if n is not None and n not in ignored), None)
        dropped = {*ignored, *self._layout.unused, group}
        present = [n for n in range(self._layout.width) if n not in dropped]
        guessing = wanted == "last" and target is None
        left_out = self._bookkeeping([n for n in present if n != target], guessing)
        usable = [n for n in present if n not in left_out]
        if schema and schema.columns and self._layout.header:
            advice = f"the model needs the columns {_listed(list(schema.columns))}"
            inputs = [self._require(name, advice) for name in schema.columns]
            others = sorted(set(usable) - set(inputs))
            target = others[0] if guessing and len(others) == 1 else target
        elif schema and len(usable) == (len(schema.columns) or schema.inputs) and not options.label:
            inputs, target = usable, None
        else:
            if target is None and usable and (guessing or schema):
                target = usable[-1]
            inputs = [n for n in usable if n != target]
        if not inputs or (target is None and wanted == "last"):
            raise DataError(
                f"{self._table} needs a target column beside its inputs; "
                "add one, or name it with --label"
            )
        targets = [] if target is None or wanted == "none" else [target]
        return Selection(
            inputs, targets, group, self._clock(left_out), sorted(left_out - {*inputs})
        )
