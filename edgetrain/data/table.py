"""Reading a delimited table, a chunk at a time."""

import codecs
import csv
import gzip
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from edgetrain.data.dataset import Chunk, Rows
from edgetrain.data.options import ReadOptions
from edgetrain.data.row_file import chunk_rows
from edgetrain.data.table_columns import Columns, Selection
from edgetrain.data.table_layout import Layout, Record, find_layout, records
from edgetrain.errors import DataError, OptionError
from edgetrain.model.schema import MAX_WIDTH, Schema

MAX_LINE = 4 << 20  # characters
_HEAD_LINES, _HEAD_CHARACTERS = 200, 1 << 16
_SWAP_MARKS = str.maketrans(".,", ",.")  # a point among decimal commas must fail, not pass


def _lines(path: Path, encoding: str) -> Iterator[str]:
    try:
        encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding=encoding) as file:
            while line := file.readline(MAX_LINE + 1):
                if len(line) > MAX_LINE or "\0" in line:
                    raise DataError(
                        f"{path} is binary or has a line of over {MAX_LINE:,} characters; "
                        "save it as CSV, or name its --encoding"
                    )
                yield line
    except LookupError as error:
        raise OptionError(f"there is no encoding {encoding!r}; try cp1252 or utf-16") from error
    except UnicodeError as error:
        raise DataError(
            f"{path} is not {encoding.removesuffix('-sig')} text; "
            "save it as CSV in UTF-8, or pass --encoding, such as cp1252 or utf-16"
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DataError(f"{path} is cut off or not gzip ({error}); copy it again") from error


def _head(lines: Iterator[str]) -> list[str]:
    head, filled, characters = [], 0, 0
    for line in lines:
        head.append(line)
        filled += bool(line.strip(" \t\n,;"))
        characters += len(line)
        if filled >= _HEAD_LINES or (filled >= 10 and characters > _HEAD_CHARACTERS):
            break
    return head


class _Parser:
    def __init__(self, path: Path, layout: Layout, names: list[str], selection: Selection) -> None:
        self._path, self._layout, self._names, self._selection = path, layout, names, selection

    def _numbers(self, cells: list[str]) -> np.ndarray | None:
        if self._layout.decimal == ",":
            cells = [cell.translate(_SWAP_MARKS) for cell in cells]
        try:
            with np.errstate(over="ignore"):
                values = np.array(cells, np.float32)
        except ValueError:
            return None
        # Python would read 2024_01 as a number.
        return values if np.isfinite(values).all() and "_" not in "".join(cells) else None

    def _label(self, line: int, cells: list[str], n: int) -> str:
        if not cells[n].strip():
            raise self._bad_cell(line, n, "is empty; fill it in or remove the row")
        if self._layout.decimal == "," and self._numbers([cells[n]]) is not None:
            return cells[n].translate(_SWAP_MARKS)
        return cells[n]

    def _bad_cell(self, line: int, n: int, problem: str) -> DataError:
        return DataError(f"{self._path}, line {line}, column {self._names[n]!r} {problem}")

    def _first_bad_input(self, rows: list[Record]) -> DataError:
        line, n, cell = next(
            (line, n, cells[n].strip())
            for line, cells in rows
            for n in self._selection.inputs
            if self._numbers([cells[n]]) is None
        )
        problem = f"holds {cell[:40]!r}, which is no number" if cell else "is empty"
        return self._bad_cell(
            line, n, f"{problem}; correct it, or leave the column out with --ignore"
        )

    def chunk(self, rows: list[Record]) -> Chunk:
        width, (inputs, targets) = self._layout.width, self._selection
        for line, cells in rows:
            if len(cells) <= max(inputs + targets, default=0) or "".join(cells[width:]).strip():
                raise DataError(
                    f"{self._path}, line {line} has {len(cells)} cells where other rows have "
                    f"{width}; correct or remove that line"
                )
        x = self._numbers([cells[n] for _, cells in rows for n in inputs])
        if x is None:
            raise self._first_bad_input(rows)
        y = np.array([[self._label(line, cells, n) for n in targets] for line, cells in rows], "O")
        return x.reshape(len(rows), -1), y if targets else np.empty((len(rows), 0))


def table_rows(path: Path, options: ReadOptions, schema: Schema | None, targets: bool) -> Rows:
    csv.field_size_limit(2 * MAX_LINE)
    lines = _lines(path, options.encoding)
    head = _head(lines)
    layout = find_layout(str(path), head, options.decimal)
    if layout.width > MAX_WIDTH + 1:
        raise DataError(f"{path} has {layout.width:,} columns; give at most {MAX_WIDTH:,} inputs")
    columns = Columns(str(path), layout)
    selection = columns.select(options, schema, targets)
    parser = _Parser(path, layout, columns.names, selection)

    def chunks() -> Iterator[Chunk]:
        rows = records(chain(head, lines), layout.separator)
        body = (row for row in rows if row[0] >= layout.first_line)
        try:
            # A cell as Python text is many times its size as a number.
            while batch := list(islice(body, chunk_rows(8 * layout.width))):
                yield parser.chunk(batch)
        except csv.Error as error:
            raise DataError(f"{path} has a quote that is never closed; remove it") from error

    inputs = tuple(columns.names[n] for n in selection.inputs) if layout.header else ()
    return Rows(str(path), chunks(), inputs, tuple(columns.names[n] for n in selection.targets))
