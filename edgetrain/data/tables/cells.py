"""Turning a table's cells into blocks of numbers."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

import numpy as np

from edgetrain.data.notes import Origin
from edgetrain.data.row_file import chunk_rows
from edgetrain.data.rows import Block
from edgetrain.data.tables.columns import Selection
from edgetrain.data.tables.kinds import MISSING, fold
from edgetrain.data.tables.layout import Layout, Record
from edgetrain.errors import DataError

_log = logging.getLogger(__name__)
_SWAP_MARKS = str.maketrans(".,", ",.")  # a point among decimal commas must fail, not pass


class CellReader:
    def __init__(
        self,
        table: str,
        layout: Layout,
        names: list[str],
        selection: Selection,
        categories: Mapping[int, tuple[str, ...]],
        missing: str,
    ) -> None:
        self._table, self._layout, self._names = table, layout, names
        self._selection, self._categories, self._policy = selection, categories, missing
        self._numeric = [n for n in selection.inputs if n not in categories]
        self._previous = np.full(len(self._numeric), np.nan, np.float32)
        self._last_line = layout.first_line
        self._missing, self._first_missing = 0, ""
        self._unknown: set[str] = set()

    def _where(self, line: int, n: int) -> str:
        return f"{self._table}, line {line}, column {self._names[n]!r}"

    def _parse(self, cells: list[str], dtype: type = np.float32) -> np.ndarray | None:
        if self._layout.decimal == ",":
            cells = [cell.translate(_SWAP_MARKS) for cell in cells]
        try:
            with np.errstate(over="ignore"):
                values: np.ndarray = np.array(cells, dtype)
        except ValueError:
            return None
        # Python would read 2024_01 as a number.
        return values if np.isfinite(values).all() and "_" not in "".join(cells) else None

    def _note_missing(self, line: int, n: int, cell: str) -> None:
        self._missing += 1
        if not self._first_missing:
            problem = f"holds {cell.strip()!r}" if cell.strip() else "is empty"
            self._first_missing = f"{self._where(line, n)} {problem}"

    def _number(self, line: int, n: int, cell: str, dtype: type = np.float32) -> float:
        if fold(cell) in MISSING:
            self._note_missing(line, n, cell)
            return np.nan
        if (value := self._parse([cell], dtype)) is None:
            raise DataError(
                f"{self._where(line, n)} holds {cell.strip()[:40]!r}, which is no number; "
                "correct it, or leave the column out with --ignore"
            )
        return value[0]

    def _numbers(self, rows: list[Record]) -> np.ndarray:
        """NaN where a value is missing and was not filled."""
        x = self._parse([cells[n] for _, cells in rows for n in self._numeric])
        if x is None:
            values = (self._number(line, n, c[n]) for line, c in rows for n in self._numeric)
            x = np.fromiter(values, np.float32)
        x = x.reshape(len(rows), -1)
        if self._policy == "fill":
            for row in np.flatnonzero(np.isnan(x).any(axis=1)):
                x[row] = np.where(np.isnan(x[row]), x[row - 1] if row else self._previous, x[row])
            self._previous = x[-1].copy()
        return x

    def _inputs(self, rows: list[Record]) -> np.ndarray:
        x = self._numbers(rows)
        if not self._categories:
            return x
        numbers, parts = iter(x.T), []
        for n in self._selection.inputs:
            if n in self._categories:
                found = np.array([fold(cells[n]) for _, cells in rows], object)
                parts += [found == value for value in self._categories[n]]
                self._unknown |= {
                    f"{self._names[n]}={v}" for v in {*found} - {*self._categories[n]}
                }
            else:
                parts.append(next(numbers))
        return np.column_stack(parts).astype(np.float32)

    def _label(self, line: int, n: int, cell: str) -> str:
        if not cell.strip():
            self._note_missing(line, n, cell)
        elif self._layout.decimal == "," and self._parse([cell]) is not None:
            return cell.translate(_SWAP_MARKS)
        return cell.strip()

    def _seconds(self, rows: list[Record], n: int, unit: float) -> np.ndarray:
        times = self._parse([cells[n] for _, cells in rows], np.float64)
        if times is None:
            times = np.array([self._number(line, n, cells[n], np.float64) for line, cells in rows])
        return times * unit

    def _block(self, rows: list[Record]) -> Block:
        width, (inputs, targets, group, clock, _) = self._layout.width, self._selection
        last = max(*inputs, *targets, group or 0, clock[0] if clock else 0)
        for line, cells in rows:
            if len(cells) <= last or "".join(cells[width:]).strip():
                raise DataError(
                    f"{self._table}, line {line} has {len(cells)} cells where other rows have "
                    f"{width}; correct or remove that line"
                )
        x = self._inputs(rows)
        y = np.array([[self._label(line, n, c[n]) for n in targets] for line, c in rows], object)
        groups = None if group is None else np.array([fold(c[group]) for _, c in rows], object)
        seconds = self._seconds(rows, *clock) if clock else None
        after_blank = np.diff([self._last_line, *(line for line, _ in rows)]) > 1
        self._last_line = rows[-1][0]
        whole = ~np.isnan(x).any(axis=1) & (y != "").all(axis=1)
        whole &= seconds is None or ~np.isnan(seconds)
        extras = (None if part is None else part[whole] for part in (groups, seconds, after_blank))
        lines = np.array([line for line, _ in rows])[whole]
        return Block._make((x[whole], y[whole], *extras, False, lines, Origin(self._table)))

    def blocks(self, records: Iterable[Record]) -> Iterator[Block]:
        rows = iter(records)
        # A cell as Python text is many times its size as a number.
        while batch := list(islice(rows, chunk_rows(4 * self._layout.width))):
            if len((block := self._block(batch)).x):
                yield block
        count = f"{self._missing:,} value{'s are' if self._missing > 1 else ' is'} missing"
        if self._missing and self._policy == "refuse":
            raise DataError(
                f"{self._first_missing} ({count} in all); "
                "fill them in, or pass --missing drop or --missing fill"
            )
        if self._missing:
            done = (
                "their rows were dropped" if self._policy == "drop" else "the row above filled in"
            )
            _log.warning("in %s, %s: %s", self._table, count, done)
        if self._unknown:
            _log.warning(
                "the model knows no %r, and reads none of its categories there", min(self._unknown)
            )
