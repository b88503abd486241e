"""Reports as CSV or JSON Lines."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from edgetrain.bridge.line_file import LineFile, csv_lines
from edgetrain.bridge.messages import (
    Identity,
    Message,
    Metric,
    Prediction,
    Report,
    Sample,
    short_floats,
)
from edgetrain.errors import DataError, OptionError
from edgetrain.text import csv_text, printable

_HEADER = ["time", "kind", "name", "value"]


def kind_of(message: Message) -> str:
    return "text" if isinstance(message, str) else type(message).__name__.lower()


def named_values(message: Message, outputs: Sequence[str] = ()) -> Iterator[tuple[str, Any]]:
    """`outputs` are the names of a prediction's."""
    match message:
        case Sample(values, names):
            yield from ((names[n] if names else f"ch{n + 1}", v) for n, v in enumerate(values))
        case Prediction(result, scores, label):
            yield "result", label or result
            for n, value in enumerate(short_floats(scores)):
                yield outputs[n] if n < len(outputs) else f"out{n}", value
        case Metric(name, value):
            yield name, value
        case Identity(board, model_hash):
            yield from (("board", board), ("model", model_hash))
        case _:
            yield "", message


def _json_line(time: float, message: Message) -> str:
    fields: dict[str, Any] = {"text": message} if isinstance(message, str) else message._asdict()
    if isinstance(message, Prediction):
        fields["outputs"] = short_floats(message.outputs)
    line = {"time": round(time, 6), "kind": kind_of(message)} | fields
    return msgspec.json.encode(line).decode() + "\n"


def _cell(value: object) -> object:
    return csv_text(printable(value)) if isinstance(value, str) else value


class ReportLog:
    def __init__(self, path: Path, outputs: Sequence[str] = ()) -> None:
        if path.suffix.lower() not in (".csv", ".jsonl", ".ndjson"):
            raise OptionError(f"cannot tell the format of {path}; end its name in .csv or .jsonl")
        self._is_csv, self._outputs = path.suffix.lower() == ".csv", outputs
        self._file = LineFile(path)
        if self._is_csv and not self._file.is_empty and self._file.header != _HEADER:
            self.close()
            raise DataError(f"{path} holds something other than a log; name another file")

    def add(self, reports: list[Report]) -> None:
        if reports and self._is_csv:
            rows = [
                [f"{time:.6f}", kind_of(message), _cell(name), _cell(value)]
                for time, message in reports
                for name, value in named_values(message, self._outputs)
            ]
            self._file.append(csv_lines([_HEADER, *rows] if self._file.is_empty else rows))
        elif reports:
            self._file.append("".join(_json_line(*report) for report in reports), is_table=False)

    def close(self) -> None:
        self._file.close()
