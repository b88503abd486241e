"""From lines of text, as they come, to samples. A damaged line is counted and skipped."""

import logging
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edgetrain.data.tables.kinds import MISSING, fold, is_number
from edgetrain.live.layout import (
    Layout,
    Wanted,
    cells_of,
    find_layout,
    is_heading,
    separator_of,
    usual_rows,
)
from edgetrain.printed import parse_line, split_stamp
from edgetrain.text import printable

_log = logging.getLogger(__name__)
_JUDGED_LINES, _FEW_LINES = 100, 8
_PAUSE, _STEPS_KEPT = 20, 256  # a pause is so many times the usual step of the clock
_LARGEST = float(np.finfo(np.float32).max)


class Batch(NamedTuple):
    samples: np.ndarray  # [sample, channel]
    is_fresh: bool = False  # a pause lies before the first
    targets: Sequence[tuple[str, ...]] = ()  # for each sample, if they are read


def _bare(line: str) -> tuple[list[str], tuple[str, ...]] | None:
    """The cells and names of a line like `x:1,y:2`, `(1, 2)` or one behind a terminal's stamp."""
    row = parse_line(split_stamp(line)[1])
    return (list(row.cells), row.names) if row else None


class LineReader:
    """`take_length` is a model's window: an empty line after about so many samples ends a take."""

    def __init__(self, wanted: Wanted, take_length: int = 0) -> None:
        self.skipped = self.lines = 0
        self.last_skipped = ""
        self._wanted, self._take_length = wanted, take_length
        self._layout: Layout | None = None
        self._separator, self._header, self._names = ",", list[str](), tuple[str, ...]()
        self._is_printed = False  # with names, brackets or stamps, and so no plain table
        self._headings: list[str] = []  # lines of text so far, of which one may be the header
        self._since_pause, self._is_fresh, self._group = 0, False, ""
        self._time, self._steps = np.empty(0), np.empty(0)
        categories = dict(wanted.schema.categories)
        self._categories = [categories.get(name) for name in wanted.schema.columns]

    def feed(self, lines: list[str]) -> Iterator[Batch]:
        while lines and not self._layout:
            self._settle(lines[:_JUDGED_LINES])
            if not self._layout:
                self._hold(lines[:_JUDGED_LINES])
                lines = lines[_JUDGED_LINES:]
        if lines:
            yield from self._read(lines)

    def _hold(self, lines: list[str]) -> None:
        self.lines += len(lines)
        if texts := list(filter(str.strip, lines)):
            self.skipped, self.last_skipped = self.skipped + len(texts), texts[-1]
            self._headings = [*self._headings, *texts][-_JUDGED_LINES:]

    def _settle(self, lines: list[str]) -> None:
        """Finds the layout, if one of these lines is a sample."""
        wanted = self._wanted
        printed = [row for row in map(_bare, lines) if row and len(row[0]) >= wanted.width]
        marks = [separator_of(line) for line in lines if any(map(str.isdigit, line))]
        separator = max(sorted(set(marks)), key=marks.count, default=",")
        plain = usual_rows([cells_of(line, separator) for line in lines], wanted.width)
        least = wanted.width - len(wanted.schema.categories)
        whole = sum(sum(map(is_number, row)) >= least for row in plain)
        if printed and (printed[-1][1] or 2 * whole < len(printed)):
            self._names, self._is_printed = printed[-1][1], True
            plain = usual_rows([c for c, names in printed if names == self._names], wanted.width)
        if not (rows := [row for row in plain if 2 * sum(map(is_number, row)) >= least]):
            return
        self._separator = separator
        for n, line in enumerate([*self._headings, *lines]):
            if (cells := cells_of(line, separator)) == rows[0] or self._is_printed:
                break
            if len(cells) == len(rows[0]) and self._is_header(cells):
                self._header = cells
                self.skipped -= n < len(self._headings)
        self._layout = find_layout(wanted, self._names or self._header, rows)

    def _is_header(self, cells: list[str]) -> bool:
        """A model without names cannot tell a banner from one, and need not."""
        is_damaged = MISSING.issuperset(map(fold, cells))
        return is_heading(cells) and not is_damaged and (len(cells) > 1 or self._is_named(cells))

    def _is_named(self, cells: list[str]) -> bool:
        columns = self._wanted.schema.columns
        return set(map(fold, columns)) <= set(map(fold, cells)) if columns else " " not in cells[0]

    def _read(self, lines: list[str]) -> Iterator[Batch]:
        """Most lines are plain numbers, which NumPy reads many times faster."""
        if len(lines) <= _FEW_LINES or not self._is_numeric:
            yield from self._read_each(lines)
        elif (table := self._table(lines)) is not None:
            self.lines += len(lines)
            yield from self._timed(
                table[:, : self._wanted.width], table[:, self._wanted.width :], ()
            )
        else:
            yield from self._read(lines[: len(lines) // 2])
            yield from self._read(lines[len(lines) // 2 :])

    @property
    def _is_numeric(self) -> bool:
        assert self._layout
        is_plain = not (self._is_printed or self._wanted.schema.categories or self._layout.targets)
        return is_plain and self._layout.group is None

    def _table(self, lines: list[str]) -> np.ndarray | None:
        """The inputs and the clock. None unless every line is whole."""
        layout, mark = self._layout, self._separator
        assert layout
        widths = (
            {len(n.split()) for n in lines} if mark == " " else {n.count(mark) + 1 for n in lines}
        )
        if widths != {layout.width}:
            return None
        columns = layout.inputs if layout.clock is None else [*layout.inputs, layout.clock]
        try:
            table = np.loadtxt(
                lines, float, None, mark.strip(" ") or None, usecols=columns, ndmin=2
            )
        except ValueError:
            return None
        return table if len(table) == len(lines) and (np.abs(table) <= _LARGEST).all() else None

    def _values(self, cells: list[str]) -> list[float]:
        """Raises ValueError for a damaged row."""
        assert self._layout
        values: list[float] = []
        if len(cells) != self._layout.width:
            raise ValueError
        for at, n in enumerate(self._layout.inputs):
            if self._categories and (known := self._categories[at]):
                values += [fold(cells[n]) == fold(each) for each in known]
            elif abs(value := float(cells[n].replace(",", ".").replace("_", "?"))) <= _LARGEST:
                values.append(value)
            else:
                raise ValueError
        return values

    def _row(self, line: str) -> tuple[list[str], list[float]] | None:
        row = _bare(line) if self._is_printed else (cells_of(line, self._separator), ())
        try:
            return (row[0], self._values(row[0])) if row and row[1] == self._names else None
        except ValueError:
            return None

    def _read_each(self, lines: list[str]) -> Iterator[Batch]:
        layout, rows = self._layout, list[tuple[list[str], list[float]]]()
        assert layout
        for line in lines:
            self.lines += 1
            row = self._row(line) if line.strip() else None
            group = row[0][layout.group] if row and layout.group is not None else self._group
            is_take = (
                0 < self._take_length <= self._since_pause + len(rows) <= 1.25 * self._take_length
            )
            is_header = (
                not row and bool(self._header) and cells_of(line, self._separator) == self._header
            )
            if is_header or group != self._group or (is_take and not line.strip()):
                yield from self._batches(rows)
                rows, self._group, self._is_fresh, self._since_pause = [], group, True, 0
            if row:
                rows.append(row)
            elif line.strip() and not is_header:
                self._skip(line)
        yield from self._batches(rows)

    def _skip(self, line: str) -> None:
        self.skipped, self.last_skipped = self.skipped + 1, line
        if math.log10(self.skipped).is_integer():  # ever more rarely, to spare the log
            shown = printable(line[:40])
            _log.warning("skipped line %d, %r (%d so far)", self.lines, shown, self.skipped)

    def _batches(self, rows: list[tuple[list[str], list[float]]]) -> Iterator[Batch]:
        layout = self._layout
        assert layout
        if rows:
            stamps = [] if layout.clock is None else [cells[layout.clock] for cells, _ in rows]
            times = [[_number(stamp)] for stamp in stamps] or [[]] * len(rows)
            targets = [tuple(cells[n].strip() for n in layout.targets) for cells, _ in rows]
            values = np.array([values for _, values in rows])
            yield from self._timed(values, np.array(times), targets if layout.targets else ())

    def _timed(
        self, values: np.ndarray, clock: np.ndarray, targets: Sequence[tuple[str, ...]]
    ) -> Iterator[Batch]:
        """Cut where the clock goes back or pauses, as a file's recordings are."""
        starts: list[int] = []
        if clock.size and self._take_length:
            steps = np.diff(
                np.concatenate([self._time if self._time.size else clock[0], clock[:, 0]])
            )
            self._steps = np.concatenate([self._steps[-_STEPS_KEPT:], steps[steps > 0]])
            usual = np.quantile(self._steps, 0.9) if self._steps.size else np.inf
            starts, self._time = (
                np.flatnonzero((steps < 0) | (steps > _PAUSE * usual)).tolist(),
                clock[-1],
            )
        for start, stop in zip([0, *starts], [*starts, len(values)], strict=True):
            if stop > start:
                is_fresh, self._is_fresh = self._is_fresh or start in starts, False
                self._since_pause = stop - start + self._since_pause * (not is_fresh)
                yield Batch(values[start:stop].astype(np.float32), is_fresh, targets[start:stop])


def _number(cell: str) -> float:
    return float(cell.replace(",", ".")) if is_number(cell) and cell.count(".") < 2 else math.nan
