"""Working out from its first lines how a table was saved."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from edgetrain.data.tables.kinds import is_number
from edgetrain.errors import DataError

_log = logging.getLogger(__name__)
_SEPARATORS = "\t;|, "  # of two that fit equally well, the earlier is the less likely accident
_NOT_A_LETTER = re.compile(r"\W")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")

Record = tuple[int, list[str]]  # a line number and its cells


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    width: int
    first_line: int  # of data
    header: tuple[str, ...]  # empty if there is none; an unnamed column has ""
    unused: frozenset[int]  # columns without a name that hold row names, or nothing
    first_cells: list[tuple[str, ...]]  # of each column


def records(lines: Iterable[str], separator: str) -> Iterator[Record]:
    """The rows that are not empty."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader if any(map(str.strip, cells)))


def _body(rows: Sequence[Record]) -> list[list[str]]:
    """The rows of the commonest width among those with numbers."""
    numeric = [cells for _, cells in rows if any(map(is_number, cells))]
    candidates = numeric or [cells for _, cells in rows]
    widths = Counter(map(len, candidates))
    width = max(widths, key=lambda w: (widths[w], w))
    return [cells for cells in candidates if len(cells) == width]


def _letters(cells: Iterable[str]) -> int:
    """Letters and digits only, which are the same whatever the separator."""
    return len(_NOT_A_LETTER.sub("", "".join(cells)))


def _fit(separator: str, rows: Sequence[Record]) -> tuple[float, bool]:
    """How well a separator explains the lines: by the share of the text that becomes numbers."""
    body = _body(rows) if rows else [[]]
    words = "".join(cell for cells in body for cell in cells if not is_number(cell))
    if len(body[0]) < 2 or (separator == " " and set(words) & set(_SEPARATORS.strip())):
        return 0, False
    numbers = _letters(cell for cells in body for cell in cells if is_number(cell))
    return numbers / max(1, _letters(cell for _, cells in rows for cell in cells)), True


def _decimal(name: str, separator: str, body: list[list[str]]) -> str:
    numbers = [cell.strip() for cells in body for cell in cells if is_number(cell)]
    commas = [number for number in numbers if "," in number]
    if len(commas) <= sum("." in number for number in numbers):
        return "."
    if separator != ";" and all(map(_GROUPED.fullmatch, commas)):
        raise DataError(
            f"in {name}, the comma of {commas[0]!r} may mark decimals or thousands; "
            "pass --decimal , or save the file without thousands separators"
        )
    return ","


def _is_header(cells: list[str], numeric: list[bool]) -> bool:
    if len(cells) == len(numeric) - 1:  # row names have no heading
        cells = ["", *cells]
    if len(cells) != len(numeric):
        return False
    above_numbers = [
        c.strip() for c, flag in zip(cells, numeric, strict=True) if flag and c.strip()
    ]
    if sum(bool(cell.strip()) for cell in cells) < max(min(2, len(cells)), sum(numeric) - 1):
        return False  # a title, padded by a spreadsheet
    values = [float(cell.replace(",", ".")) for cell in above_numbers if is_number(cell)]
    if not values:
        return True
    # Columns may be headed by numbers: wavelengths beside a name, or 0, 1, 2 from pandas.
    rising = len(values) > 2 and all(a < b for a, b in pairwise(values))
    return rising and (len(values) < len(above_numbers) or values == list(range(len(values))))


def _is_whole(cells: list[str], numeric: list[bool]) -> bool:
    pairs = zip(cells, numeric, strict=False)
    return len(cells) == len(numeric) and all(is_number(cell) for cell, flag in pairs if flag)


def _has_data(cells: list[str], numeric: list[bool]) -> bool:
    """True also for a damaged row, which must be reported and not skipped like a title."""
    return 2 * sum(map(is_number, cells)) >= sum(numeric) and len(cells) >= len(numeric) - 1


def _find_header(rows: Sequence[Record], numeric: list[bool]) -> tuple[tuple[str, ...], int]:
    """The names, and the line where data begins. A title has fewer cells than the header."""
    candidates = []
    for line, cells in rows:
        if _is_header(cells, numeric):
            candidates.append((line, cells))
        elif _is_whole(cells, numeric):
            break
    if not candidates:
        return (), next((line for line, cells in rows if _has_data(cells, numeric)), rows[0][0])
    line, cells = max(candidates, key=lambda row: sum(bool(cell.strip()) for cell in row[1]))
    unnamed = [""] * (len(numeric) - len(cells))
    return (*unnamed, *(" ".join(cell.split()) for cell in cells)), line + 1


def find_layout(name: str, lines: Sequence[str], decimal: str | None) -> Layout:
    parsed = {separator: list(records(lines, separator)) for separator in _SEPARATORS}
    separator = max(parsed, key=lambda candidate: _fit(candidate, parsed[candidate]))
    if not (rows := parsed[separator]):
        raise DataError(f"{name} is empty; give a table with one row for each sample")
    body = _body(rows)
    columns = list(zip(*body, strict=True))
    numeric = [2 * sum(map(is_number, column)) >= len(column) for column in columns]
    header, first_line = _find_header(rows, numeric)
    if not header and first_line > rows[0][0]:
        _log.warning("%s has no header: the text above line %d was skipped", name, first_line)
    body = [cells for line, cells in rows if line >= first_line and len(cells) == len(numeric)]
    columns = list(zip(*body, strict=True)) or [()] * len(numeric)
    unused = {
        n
        for n, column in enumerate(columns)
        if not (header and header[n]) and ((header and n == 0) or not "".join(column).strip())
    }
    decimal = decimal or _decimal(name, separator, body)
    return Layout(separator, decimal, len(numeric), first_line, header, frozenset(unused), columns)
