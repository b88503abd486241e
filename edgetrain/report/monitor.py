"""What a board sends, as it comes: a live view on a terminal, or else plain lines."""

import math
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from edgetrain.bridge.messages import Identity, Message, Prediction, Report, Sample
from edgetrain.bridge.recorder import Take
from edgetrain.bridge.report_log import kind_of, named_values
from edgetrain.text import printable

_BARS = "▁▂▃▄▅▆▇█"
_HISTORY, _MOST_SERIES, _TEXT_LINES = 120, 64, 4
_NAME_WIDTH, _NUMBER_WIDTH = 16, 11
_REDRAW = 0.1  # seconds
_SECTIONS = {"sample": "Channels", "prediction": "Scores", "metric": "Metrics"}


def sparkline(values: Sequence[float]) -> str:
    """From the least value to the greatest. One that is not finite leaves a gap."""
    finite = [value / 2 for value in values if math.isfinite(value)]  # so the span is finite too
    low = min(finite, default=0.0)
    span = max(finite, default=0.0) - low or 1.0
    return "".join(
        _BARS[round((value / 2 - low) / span * (len(_BARS) - 1))] if math.isfinite(value) else " "
        for value in values
    )


def _shown(value: object) -> str:
    return f"{value:.7g}" if isinstance(value, float) else printable(value)


def plain_line(report: Report, outputs: Sequence[str]) -> str:
    cells = (
        f"{printable(name)}={_shown(value)}" if name else _shown(value)
        for name, value in named_values(report.message, outputs)
    )
    return " ".join((f"{report.time:.3f}", kind_of(report.message), *cells))


class Dashboard:
    def __init__(self, port: str, outputs: Sequence[str]) -> None:
        self._port, self._outputs = port, outputs
        self._facts: dict[str, str] = {}
        self._series: dict[str, dict[str, deque[float]]] = {kind: {} for kind in _SECTIONS}
        self._texts: deque[str] = deque(maxlen=_TEXT_LINES)
        self._samples, self._first_time = 0, 0.0

    def add(self, time: float, message: Message) -> None:
        if isinstance(message, str):
            self._texts.append(printable(message))
            return
        values = list(named_values(message, self._outputs))
        if isinstance(message, Identity):
            self._facts |= dict(values)
            return
        if isinstance(message, Prediction):
            self._facts["predicts"] = str(values.pop(0)[1])
        elif isinstance(message, Sample):
            self._first_time = self._first_time if self._samples else time
            if time > self._first_time:
                self._facts["rate"] = f"{self._samples / (time - self._first_time):.4g} Hz"
            self._samples += 1
        series = self._series[kind_of(message)]
        for name, value in values:
            if name in series or len(series) < _MOST_SERIES:
                series.setdefault(name, deque(maxlen=_HISTORY)).append(value)

    def picture(self, width: int, height: int) -> Group:
        sections = {_SECTIONS[kind]: series for kind, series in self._series.items() if series}
        spare = height - 2 - _TEXT_LINES - len(sections)
        most = max(map(len, sections.values()), default=1)
        while most > 1 and sum(min(most, len(series)) for series in sections.values()) > spare:
            most -= 1
        length = max(1, width - _NAME_WIDTH - 3 * _NUMBER_WIDTH - 6)
        table = Table.grid(padding=(0, 1))
        table.add_column(max_width=_NAME_WIDTH, no_wrap=True)
        table.add_column(width=_NUMBER_WIDTH, justify="right")
        table.add_column(style="cyan", no_wrap=True)
        table.add_column(style="dim", no_wrap=True)
        for title, series in sections.items():
            more = f"{len(series) - most} more" if len(series) > most else ""
            table.add_row(Text(title, "bold"), "", "", more)
            for name, history in list(series.items())[:most]:
                values = list(history)[-length:]
                span = f"{min(values):.4g} to {max(values):.4g}"
                table.add_row(Text(printable(name)), f"{values[-1]:.5g}", sparkline(values), span)
        facts = "   ".join((self._port, *(f"{k} {v}" for k, v in self._facts.items())))
        lines = (Text(line, "dim", no_wrap=True, overflow="ellipsis") for line in self._texts)
        return Group(Text(printable(facts), "bold"), table, *lines)


@contextmanager
def report_view(port: str, outputs: Sequence[str]) -> Iterator[Callable[[list[Report]], None]]:
    """Yields a function to call with each batch of reports."""

    def print_lines(reports: list[Report]) -> None:
        if reports:
            print("\n".join(plain_line(report, outputs) for report in reports), flush=True)

    if not sys.stdout.isatty():
        yield print_lines
        return
    dashboard, console, drawn = Dashboard(port, outputs), Console(), -math.inf
    with Live(console=console, auto_refresh=False, redirect_stderr=sys.stderr.isatty()) as live:

        def draw(reports: list[Report]) -> None:
            nonlocal drawn
            for report in reports:
                dashboard.add(*report)
            if monotonic() - drawn > _REDRAW:
                live.update(dashboard.picture(*console.size), refresh=True)
                drawn = monotonic()

        try:
            yield draw
        finally:
            live.update(dashboard.picture(*console.size))


def take_line(take: Take) -> str:
    rate = f" at {take.rate:,.5g} Hz" if take.rate else ""
    missed = f", {take.missed_frames:,} frames lost" if take.missed_frames else ""
    return (
        f"{take.rows:,} rows of {len(take.channels)} channels{rate} in {take.seconds:.1f} s; "
        f"{take.skipped:,} lines skipped{missed}"
    )


@contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """Yields a function that shows a line on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    with Live(console=Console(stderr=True), transient=True, redirect_stdout=False) as live:
        yield lambda line: live.update(Text(line))
