"""Finding the samples among the lines that a sketch prints."""

import re

from edgetrain.bridge.messages import Metric, Report, Sample

_NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|-?(?i:nan|inf)"
_PLAIN = re.compile(_NUMBER)
_WITH_UNIT = re.compile(rf"[\s,;|]*({_NUMBER})(?:(?<=[0-9])(?!x)[^\s\d,;|.]{{1,4}})?(?![^\s,;|])")
_NAME = re.compile(r"[^\W\d][\w ()\[\]/%°^.-]{0,63}(?<!\.)")
_LONGEST_UNIT = 12
_MOST_CANDIDATES = 16
_ROWS_TO_CHANGE = 20  # of another shape, in a run

Shape = tuple[int, tuple[str, ...]]


def _separator(line: str) -> str | None:
    return next((mark for mark in ";,\t" if mark in line), None)


def _pairs(line: str) -> Sample | None:
    """As in `x:1,y:2`, `Accel X = 1 g, Y = 2 g` and `accel: 1 2 3`."""
    before, *parts = re.split("[:=]", line)
    names: list[str] = []
    values: list[float] = []
    for part in parts:
        name = re.split(r"[,;|\t]", before.strip())[-1].strip(" >")
        numbers, at = [], 0
        while number := _WITH_UNIT.match(part, at):
            numbers.append(float(number[1]))
            at = number.end()
        if not numbers or not _NAME.fullmatch(name):
            return None
        names += [name] if len(numbers) == 1 else [f"{name}_{n + 1}" for n in range(len(numbers))]
        values, before = values + numbers, part[at:]
    return Sample(tuple(values), tuple(names)) if len(before) <= _LONGEST_UNIT else None


def parse_row(line: str) -> Sample | None:
    if ":" in line or "=" in line:
        return _pairs(line)
    cells = line.replace(";" if ";" in line else ",", " ").split()
    if cells and all(map(_PLAIN.fullmatch, cells)):
        return Sample(tuple(map(float, cells)))
    return None


def _header(line: str, row: str) -> tuple[str, ...]:
    """The names in `line`, if it is split as `row` is."""
    names = tuple(filter(None, (cell.strip(' "#') for cell in line.split(_separator(row)))))
    return names if all(map(_NAME.fullmatch, names)) else ()


class RowFinder:
    """A banner may hold numbers too, so the rows are the first shape of line that comes twice."""

    def __init__(self, width: int | None = None) -> None:
        self.skipped, self.last_skipped = 0, ""  # lines that are neither row nor header
        self._width = width
        self._shape: Shape | None = None
        self._names: tuple[str, ...] = ()
        self._candidates: dict[Shape, tuple[float, str, Sample]] = {}
        self._last_text = ""
        self._other_shape: Shape | None = None
        self._others = 0

    def _likely(self) -> Shape | None:
        """A lone `name: value` is more often a banner than a row."""
        return next((s for s in reversed(self._candidates) if s[0] > 1 or not s[1]), None)

    @property
    def has_likely_row(self) -> bool:
        return self._likely() is not None

    def release(self) -> list[Report]:
        """Gives up the lines that wait for a second of their shape, as text."""
        held, self._candidates = self._candidates, {}
        return [self.skip(time, line) for time, line, _ in held.values()]

    def skip(self, time: float, line: str) -> Report:
        self.skipped, self.last_skipped = self.skipped + 1, line
        return Report(time, line)

    def finish(self) -> list[Report]:
        return self._settle(shape) if (shape := self._likely()) else self.release()

    def _settle(self, shape: Shape) -> list[Report]:
        time, _, sample = self._candidates.pop(shape)
        self._shape, self._names = shape, sample.names
        self.skipped -= sample.names != shape[1]  # their header was of use after all
        return [*self.release(), Report(time, sample)]

    def add(self, time: float, line: str, may_be_cut: bool = False) -> list[Report]:
        row = parse_row(line)
        if row is None or (may_be_cut and not row.names):
            self._last_text = line
            return [self.skip(time, line)]
        shape = len(row.values), row.names
        if shape == self._shape:
            self._others = 0
            return [Report(time, Sample(row.values, self._names))]
        if self._shape is None and self._width in (None, shape[0]):
            return self._propose(time, line, row, shape)
        self._others = self._others + 1 if shape == self._other_shape else 1
        self._other_shape = shape
        if self._others >= _ROWS_TO_CHANGE:
            self._shape, self._names = shape, row.names
            return [Report(time, row)]
        text = self.skip(time, line)
        return [Report(time, metric) for metric in map(Metric, row.names, row.values)] or [text]

    def _propose(self, time: float, line: str, row: Sample, shape: Shape) -> list[Report]:
        if shape in self._candidates:
            return [*self._settle(shape), Report(time, Sample(row.values, self._names))]
        released = self.release() if len(self._candidates) == _MOST_CANDIDATES else []
        if not row.names and len(names := _header(self._last_text, line)) == len(row.values):
            row = Sample(row.values, names)
        self._candidates[shape] = time, line, row
        return released
