"""Which cells of a live line a model reads. Unlike a table's reader, this cannot look ahead."""

import csv
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from edgetrain.data.tables.columns import listed
from edgetrain.data.tables.kinds import column_kind, fold, is_number
from edgetrain.errors import DataError
from edgetrain.model.schema import Schema

_log = logging.getLogger(__name__)
_LABEL_NAMES = ("label", "class", "activity", "gesture")


@dataclass(frozen=True)
class Wanted:
    """Columns go by name, or by number from 1."""

    schema: Schema  # of one sample
    label: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    group: str | None = None
    reads_targets: bool = False

    @property
    def width(self) -> int:
        return len(self.schema.columns) or self.schema.inputs


class Layout(NamedTuple):
    width: int
    inputs: list[int]
    targets: list[int]
    clock: int | None
    group: int | None


def separator_of(line: str) -> str:
    """A space stands for any run of them."""
    return next((mark for mark in ";\t|," if mark in line), " ")


def cells_of(line: str, separator: str) -> list[str]:
    if '"' in line:
        return next(csv.reader([line.strip()], delimiter=separator, skipinitialspace=True))
    return line.split() if separator == " " else line.removesuffix(separator).split(separator)


def usual_rows(rows: Sequence[list[str]], least: int) -> list[list[str]]:
    """Those of the commonest width, among those that may be samples."""
    likely = [row for row in rows if len(row) >= least and not is_heading(row)]
    widths = Counter(map(len, likely))
    return [row for row in likely if len(row) == widths.most_common(1)[0][0]]


def is_heading(cells: Sequence[str]) -> bool:
    return not any(map(is_number, cells))


def find_layout(wanted: Wanted, header: Sequence[str], rows: Sequence[list[str]]) -> Layout:
    """`rows` are the first few, which may be a single one. `header` is empty if there is none."""
    schema, width = wanted.schema, len(rows[0])
    index = {str(n + 1): n for n in range(width)} | {f"#{n + 1}": n for n in range(width)}
    index |= {fold(name): n for n, name in enumerate(header)}

    def place(name: str, cure: str) -> int:
        if fold(name) not in index:
            raise DataError(f"the input has no column {name!r}; {cure}")
        return index[fold(name)]

    choose = f"choose from {listed(list(header))}" if header else "give its number, from 1"
    targets = [place(name, choose) for name in wanted.label]
    group = place(wanted.group, choose) if wanted.group else None
    for names in (schema.targets, *zip(_LABEL_NAMES)) if header else ():
        if not targets and all(fold(n) in index and n not in schema.columns for n in names):
            targets = [index[fold(name)] for name in names]
    taken = {*targets, group, *(place(name, choose) for name in wanted.ignore)}
    free = [n for n in range(width) if n not in taken]
    kinds = {n: column_kind(header[n] if header else "", [row[n] for row in rows]) for n in free}
    inputs = [n for n in free if kinds[n] in ("number", "text")]
    if header and schema.columns:
        needs = f"the model needs the columns {listed(schema.columns)}"
        inputs = [place(name, needs) for name in schema.columns]
    elif len(inputs) < wanted.width:
        inputs = free[-wanted.width :]
    inputs, surplus = inputs[: wanted.width], inputs[wanted.width :]
    if len(inputs) < wanted.width or len(surplus) > len(schema.targets) * (not targets):
        raise DataError(
            f"the lines have {len(inputs) + len(surplus)} values where the model takes "
            f"{wanted.width}; give a header, or leave columns out with --ignore"
        )
    if surplus and not (header or wanted.reads_targets) and kinds[surplus[0]] != "text":
        _log.info("The last column is not read; if it should be, --ignore another by its number.")
    rest = [n for n in free if n not in inputs]
    others = [n for n in rest if kinds[n] in ("number", "text")]
    targets = targets or (others if len(others) == len(schema.targets) else [])
    clock = next((n for n in rest if kinds[n] == "time"), None)
    return Layout(width, inputs, targets * wanted.reads_targets, clock, group)
