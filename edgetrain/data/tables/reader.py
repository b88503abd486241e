"""Reading a delimited table, a block at a time."""

import csv
from collections.abc import Iterator

from edgetrain.data.options import ReadOptions
from edgetrain.data.rows import Rows
from edgetrain.data.tables.cells import CellReader
from edgetrain.data.tables.columns import Columns, Target
from edgetrain.data.tables.kinds import fold
from edgetrain.data.tables.layout import Layout, Record, find_layout, records
from edgetrain.data.text_lines import MAX_LINE, File, read_lines
from edgetrain.errors import DataError
from edgetrain.model.schema import MAX_WIDTH, Schema

MAX_CATEGORIES = 100
_HEAD_LINES, _HEAD_CHARACTERS = 60, 1 << 16


def _head(path: File, encoding: str) -> list[str]:
    head, characters = [], 0
    filled = 0
    for line in read_lines(path, encoding):
        head.append(line)
        filled += bool(line.strip(" \t\n,;"))
        characters += len(line)
        if filled >= _HEAD_LINES or (filled >= 10 and characters > _HEAD_CHARACTERS):
            break
        if max(map(line.count, ",;\t|")) > 2 * MAX_WIDTH:
            raise DataError(f"{path} has far too many columns; give at most {MAX_WIDTH:,} inputs")
    return head


def _body(path: File, encoding: str, layout: Layout) -> Iterator[Record]:
    try:
        for record in records(read_lines(path, encoding), layout.separator):
            if record[0] >= layout.first_line:
                yield record
    except csv.Error as error:
        raise DataError(f"{path} has a quote that is never closed; remove it") from error


def _find_categories(
    table: str, rows: Iterator[Record], names: dict[int, str]
) -> dict[int, tuple[str, ...]]:
    """The values of the text columns `names`, which takes a pass of its own."""
    found: dict[int, set[str]] = {n: set() for n in names}
    count = 0
    for _, cells in rows if names else ():
        count += 1
        for n, values in found.items():
            values.update(map(fold, cells[n : n + 1]))
        if any(len(values) > MAX_CATEGORIES for values in found.values()):
            break
    for n, values in found.items():
        if len(values) > MAX_CATEGORIES or len(values) == count > 10:
            raise DataError(
                f"{table}, column {names[n]!r} holds too many different texts to be categories; "
                f"leave it out with --ignore {names[n]!r}"
            )
    return {n: tuple(sorted(values)) for n, values in found.items()}


def table_rows(path: File, options: ReadOptions, schema: Schema | None, target: Target) -> Rows:
    csv.field_size_limit(2 * MAX_LINE)
    table = str(path)
    layout = find_layout(table, _head(path, options.encoding), options.decimal)
    columns = Columns(table, layout)
    selection = columns.select(options, schema, target)
    names = {n: columns.names[n] for n in selection.inputs}
    if schema:
        known = dict(schema.categories)
        pairs = zip(selection.inputs, schema.columns, strict=False)
        categories = {n: known[name] for n, name in pairs if name in known}
    else:
        texts = {n: name for n, name in names.items() if columns.kinds[n] == "text"}
        categories = _find_categories(table, _body(path, options.encoding, layout), texts)
    reader = CellReader(table, layout, columns.names, selection, categories, options.missing)
    return Rows(
        table,
        reader.blocks(_body(path, options.encoding, layout)),
        tuple(names.values()) if layout.header or categories else (),
        tuple(columns.names[n] for n in selection.targets),
        tuple((names[n], values) for n, values in categories.items()),
        left_out=tuple(columns.names[n] for n in selection.left_out),
    )
