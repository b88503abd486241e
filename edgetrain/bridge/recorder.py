"""A take of samples, added to a table that `train` reads."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from pathlib import Path

from edgetrain.bridge.line_file import LineFile, csv_lines
from edgetrain.bridge.listener import Listener, listen
from edgetrain.bridge.messages import Report, Sample
from edgetrain.bridge.port import BAUD, RECONNECT, TIMEOUT
from edgetrain.errors import DataError, OptionError
from edgetrain.text import csv_text, printable

_TIME, _LABEL = "time", "label"
_MANY_SKIPPED = 10
_PAUSE = 20  # times the usual step, as `train` has it

_log = logging.getLogger(__name__)


@dataclass
class Take:
    rows: int = 0
    channels: tuple[str, ...] = ()
    seconds: float = 0.0  # from the first row to the last
    rate: float | None = None  # rows a second, within bursts and while the port was there
    skipped: int = 0  # lines that are no row, and rows with NaN or infinity
    missed_frames: int = 0
    reconnections: int = 0


def _cell(value: float) -> str:
    return repr(value).removesuffix(".0")


def _numbered(count: int) -> list[str]:
    return [f"ch{n + 1}" for n in range(count)]


def _column_names(names: Iterable[str]) -> list[str]:
    """All different. A board's own time keeps a name that `train` knows for a clock."""
    columns: list[str] = []
    taken = {_TIME, _LABEL}
    for name in names:
        column = stem = "uptime" if name.lower() == _TIME else csv_text(printable(name))
        copies = 1
        while column.lower() in taken:
            copies += 1
            column = f"{stem}_{copies}"
        columns.append(column)
        taken.add(column.lower())
    return columns


class _Table:
    def __init__(self, file: LineFile, label: str | None, names: Sequence[str]) -> None:
        self._file, self._names = file, names
        self._label = [] if label is None else [csv_text(label)]
        self.channels: list[str] = []
        self._order: list[int] | None = None
        if not file.is_empty:
            self._read_header(file.header)

    def _read_header(self, header: list[str]) -> None:
        path, has_label = self._file.path, header[-1:] == [_LABEL]
        if header[:1] != [_TIME] or len(header) < 2 + has_label:
            raise DataError(f"{path} is no recording, whose columns start with time; name another")
        if has_label and not self._label:
            raise OptionError(f"the rows of {path} have labels; give this take a --label too")
        if self._label and not has_label:
            raise OptionError(f"the rows of {path} have no labels; leave out --label")
        self.channels = header[1 : len(header) - has_label]

    def _match(self, sample: Sample) -> list[int]:
        """For each channel of the file, its place in the board's rows."""
        count = len(sample.values)
        names = _column_names(self._names or sample.names)
        self.channels = self.channels or names or _numbered(count)
        if len(names) == count and sorted(names) == sorted(self.channels):
            return [names.index(channel) for channel in self.channels]
        if (
            names
            and len(names) == count == len(self.channels)
            and self.channels != _numbered(count)
        ):
            raise DataError(
                f"the board sends {','.join(names)}, but {self._file.path} holds "
                f"{printable(','.join(self.channels))}; name another file, or give --channels"
            )
        return list(range(len(self.channels)))

    def add(self, rows: list[tuple[float, Sample]]) -> None:
        """All of one width."""
        count = len(rows[0][1].values)
        self._order = self._order or self._match(rows[0][1])
        if count != len(self._order):
            raise DataError(
                f"the board sends {count} values in a row, but {self._file.path} takes "
                f"{len(self._order)}; name another file, or name every value with --channels"
            )
        header = [[_TIME, *self.channels, *[_LABEL] * len(self._label)]] * self._file.is_empty
        lines = [
            [f"{time:.6f}", *(_cell(row.values[n]) for n in self._order), *self._label]
            for time, row in rows
        ]
        self._file.append(csv_lines(header + lines))


class _Steps:
    """The times from each row to the next, counted and summed by octave, so memory stays flat."""

    def __init__(self) -> None:
        self._counts, self._seconds = Counter[int](), defaultdict[int, float](float)

    def add(self, step: float) -> None:
        octave = math.frexp(max(step, 1e-9))[1]
        self._counts[octave] += 1
        self._seconds[octave] += step

    @property
    def rate(self) -> float | None:
        """Without the pauses between bursts. The usual step is longer than nine in ten."""
        counts, seconds, octaves = self._counts, self._seconds, sorted(self._counts)
        shorter = zip(octaves, accumulate(counts[n] for n in octaves), strict=True)
        means = {n: seconds[n] / counts[n] for n in octaves}
        usual = next((means[n] for n, count in shorter if count >= 0.9 * counts.total()), 0)
        kept = [n for n in octaves if means[n] <= _PAUSE * usual]
        total = sum(seconds[n] for n in kept)
        return sum(counts[n] for n in kept) / total if total else None


class _Recorder:
    def __init__(self, listener: Listener, table: _Table, seconds: float, samples: float) -> None:
        self._listener, self._table = listener, table
        self._seconds, self._samples = seconds, samples
        self.take = Take()
        self._start, self._not_finite, self._steps = math.inf, 0, _Steps()
        self._warn_at = math.inf  # skipped lines

    @property
    def is_done(self) -> bool:
        return self.take.rows >= self._samples or self._listener.time - self._start > self._seconds

    def add(self, reports: list[Report]) -> None:
        take, rows = self.take, list[tuple[float, Sample]]()
        for time, message in reports:
            if take.rows + len(rows) >= self._samples or time - self._start > self._seconds:
                break
            if not isinstance(message, Sample):
                continue
            if message.values and all(map(math.isfinite, message.values)):
                self._start = min(self._start, time)
                rows.append((time - self._start, message))
            else:
                self._not_finite += 1
        take.skipped = self._listener.skipped + self._not_finite
        take.missed_frames = self._listener.missed_frames
        if rows and not take.rows:
            self._warn_at = self._listener.skipped + _MANY_SKIPPED
        for _, alike in groupby(rows, lambda row: len(row[1].values)):
            self._write(list(alike))
        if self._listener.skipped >= self._warn_at and (line := self._listener.last_skipped):
            _log.warning("skipping lines that differ from the first rows, such as %.60r", line)
            self._warn_at = math.inf

    def _write(self, rows: list[tuple[float, Sample]]) -> None:
        self._table.add(rows)
        take = self.take
        goes_on = take.rows and take.reconnections == self._listener.reconnections
        for before, after in pairwise([take.seconds] * bool(goes_on) + [row[0] for row in rows]):
            self._steps.add(after - before)
        take.reconnections, take.channels = self._listener.reconnections, (*self._table.channels,)
        take.rows, take.seconds = take.rows + len(rows), rows[-1][0]
        take.rate = self._steps.rate


def record(
    port: str,
    path: str | Path,
    label: str | None = None,
    seconds: float | None = None,
    samples: int | None = None,
    channels: Sequence[str] = (),
    baud: int = BAUD,
    timeout: float = TIMEOUT,
    reconnect: float = RECONNECT,
    progress: Callable[[Take], None] | None = None,
) -> Take:
    """Appends `time,<channels>,label` rows until either limit is reached, or else for ever.

    `channels` names the values of a row. `progress` is called many times a second.
    """
    if label is not None and not (label.strip() and label.isprintable()):
        raise OptionError(f"{label!r} is no label; give a word such as 'idle'")
    with closing(LineFile(Path(path))) as file:
        table = _Table(file, label, channels)
        with listen(port, baud, timeout, reconnect, width=len(channels) or None) as listener:
            limits = (math.inf if limit is None else limit for limit in (seconds, samples))
            recorder = _Recorder(listener, table, *limits)
            try:
                while not recorder.is_done:
                    recorder.add(listener.poll())
                    if progress:
                        progress(recorder.take)
                    if not recorder.take.rows and listener.time >= timeout:
                        if not listener.has_likely_row:
                            raise listener.why_no_samples()
                        recorder.add(listener.finish())  # it has waited long enough for a second
            finally:
                recorder.add(listener.finish())
                if progress:
                    progress(recorder.take)
    return recorder.take
