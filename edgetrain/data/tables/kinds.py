"""Telling from a column's name and first cells what it holds."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Literal

import numpy as np

Kind = Literal["number", "text", "time", "date", "counter"]

MISSING = frozenset(("", "na", "n/a", "#n/a", "nan", "null", "?", "-"))

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?(?<!,)")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"([a-z]+,? )?(\d{{1,4}}([-/.])\d{{1,2}}\3\d{{1,4}}|\d{{1,2}}:\d\d|\d{{4}}-\d\d$"
    rf"|\d{{1,2}}(st|nd|rd|th|\.)?[- ]{_MONTH}|{_MONTH}[- ]\d)",
    re.IGNORECASE,
)
_LIKE_A_NUMBER = re.compile(r"[-+(<>~'$€£\u2212]*\s*\d[\d.,' \xa0]*($|[%)°$€£]| \w)|\d+[.,]\d")
_SECONDS_PER = {"s": 1, "sec": 1, "seconds": 1, "ms": 1e-3, "millis": 1e-3, "milliseconds": 1e-3}
_SECONDS_PER |= {"us": 1e-6, "µs": 1e-6, "micros": 1e-6, "ns": 1e-9, "nanos": 1e-9}
# The short words have other meanings too, and count only if the column's values rise.
_TIME_WORDS = {"time", "timestamp", "datetime", "date", "millis", "micros", "elapsed", "uptime"}
_SHORT_TIME_WORDS = {"t", "ts", "epoch", "stamp", "unix", "utc", *_SECONDS_PER}
_COUNTER_NAMES = {"id", "index", "idx", "row", "row id", "row number", "rownames", "unnamed 0"}
_SHORT_COUNTER_NAMES = {"n", "no", "nr", "number", "sample", "sample id", "seq", "count", "step"}


def fold(text: str) -> str:
    """The form in which names and categories are compared."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _values(cells: Sequence[str]) -> np.ndarray:
    values = np.array([float(cell.replace(",", ".")) for cell in cells if is_number(cell)])
    return values[np.abs(values) < 1e300]  # the reader names the line of any other


def rises(cells: Sequence[str]) -> bool:
    steps = np.diff(_values(cells))
    return bool((steps > 0).any() and (steps >= 0).mean() >= 0.9)


def column_kind(name: str, cells: Sequence[str]) -> Kind:
    filled = [cell.strip() for cell in cells if fold(cell) not in MISSING]
    words = _words(name.replace("#", "no"))
    if 2 * sum(map(is_number, filled)) < len(filled):
        if 2 * sum(bool(_DATE.match(cell)) for cell in filled) > len(filled):
            return "date"
        if " ".join(words) in _COUNTER_NAMES:
            return "counter"
        # "1,234.5" and "12 kg" are numbers to be corrected, not categories.
        mistyped = 2 * sum(bool(_LIKE_A_NUMBER.match(cell)) for cell in filled) > len(filled)
        return "number" if mistyped else "text"
    timed = words and set(words) <= _TIME_WORDS | _SHORT_TIME_WORDS
    if timed and (_TIME_WORDS.intersection(words) or rises(filled)):
        return "time"
    if " ".join(words) in _COUNTER_NAMES:
        return "counter"
    if " ".join(words) in _SHORT_COUNTER_NAMES and len(filled) >= 10:
        return "counter" if (np.diff(_values(filled)) == 1).all() else "number"
    return "number"


def seconds_per_unit(name: str, cells: Sequence[str]) -> float | None:
    """Of a time column: by its name, else by its size. None if it may as well count rows."""
    values = _values(cells)
    if not rises(cells):
        return None
    for word in _words(name):
        if word in _SECONDS_PER:
            return _SECONDS_PER[word]
    for unit in (1, 1e-3, 1e-6, 1e-9):
        if 1e9 < values[0] * unit < 4e9:  # since 1970
            return unit
    steps = np.diff(values)
    step = steps[steps >= 0].mean()
    if step == 1:
        return None
    return 1 if step < 1 or ("timestamp" not in name.lower() and (values % 1).any()) else 1e-3
