"""What a check has found, and the sample of rows that most checks look at."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from edgetrain.data.notes import Place
from edgetrain.data.row_file import RowSource, holding
from edgetrain.model.schema import Schema

MOST_OF_A_KIND = 20
_SAMPLE_VALUES, _FEWEST_ROWS, _MOST_ROWS = 1 << 18, 100, 5000


@dataclass(frozen=True)
class Finding:
    kind: str  # one word for programs, such as "outlier"
    where: str
    message: str  # what is wrong, and then the cure
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        return self.message if self.where in self.message else f"{self.where}: {self.message}"


def found(kind: str, place: Place, message: str) -> Finding:
    return Finding(kind, str(place), message, place.file, place.line)


def first_few(findings: Iterable[Finding], most: int = MOST_OF_A_KIND) -> Iterator[Finding]:
    """The last one that is shown says how many follow it."""
    rest = iter(findings)
    shown = [finding for _, finding in zip(range(most), rest, strict=False)]
    if more := sum(1 for _ in rest):
        last = shown.pop()
        message = f"{last.message} ({more:,} more like it are not listed)"
        shown.append(Finding(last.kind, last.where, message, last.file, last.line))
    return iter(shown)


def column(schema: Schema, channel: int) -> str:
    return f"column {schema.column_name(channel)!r}"


def sampled_rows(source: RowSource) -> np.ndarray:
    """The rising numbers of rows that fill about a megabyte, whatever the data's size."""
    count = min(_MOST_ROWS, max(_FEWEST_ROWS, _SAMPLE_VALUES // max(1, source.width)))
    if source.rows <= count:
        return np.arange(source.rows)
    return np.unique(np.random.default_rng(0).integers(source.rows, size=count))


def rows_at(source: RowSource, rows: np.ndarray) -> np.ndarray:
    return source.select(holding(rows[:, None].astype(np.int64))).read(0, len(rows))
