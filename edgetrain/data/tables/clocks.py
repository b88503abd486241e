"""Reading seconds from a column of times."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from edgetrain.data.tables.kinds import SECONDS_PER, is_time_name, rises, values_of, words_of
from edgetrain.printed import seconds_of_day

_DAY = 86_400
_START = datetime(2020, 1, 1)  # near to the data, so that microseconds survive a subtraction
_JUDGED = 59  # rows


class Clock(NamedTuple):
    column: int
    unit: float | None  # seconds in one; None for dates and times of day
    is_sure: bool = True  # False if only the values' size hints at the unit


def number_clock(column: int, name: str, cells: Sequence[str]) -> Clock | None:
    """None if it may as well count rows."""
    values = values_of(cells[:_JUDGED])
    if not rises(values):
        return None
    for word in words_of(name):
        if word in SECONDS_PER:
            return Clock(column, SECONDS_PER[word])
    for unit in (1, 1e-3, 1e-6, 1e-9):
        if 1e9 < values[0] * unit < 4e9:  # since 1970
            return Clock(column, unit)
    steps = np.diff(values)
    step = steps[steps >= 0].mean()
    if step == 1 or (step > 1 and not is_time_name(name)):
        return None
    in_seconds = step < 1 or ("timestamp" not in name.lower() and (values % 1).any())
    return Clock(column, 1 if in_seconds else 1e-3, is_sure=False)


def _date_seconds(cell: str) -> float:
    """ISO 8601. Other spellings leave day and month in doubt, so only their time of day counts."""
    try:
        moment = datetime.fromisoformat(cell.strip())
    except ValueError:
        return seconds_of_day(cell)
    offset = moment.utcoffset()
    return (moment.replace(tzinfo=None) - _START).total_seconds() - (
        offset.total_seconds() if offset else 0
    )


def date_seconds(cells: Sequence[str]) -> np.ndarray:
    return np.fromiter(map(_date_seconds, cells), float, len(cells))


class Unwinder:
    """Makes times of day run on past midnight. A row without a time has that of the row before."""

    def __init__(self) -> None:
        self._last, self._days = math.nan, 0

    def __call__(self, seconds: np.ndarray) -> np.ndarray:
        if not len(seconds):
            return seconds
        known = np.concatenate([[self._last], seconds])
        known[0] = next(iter(known[~np.isnan(known)]), 0)
        known = known[np.maximum.accumulate(np.where(np.isnan(known), 0, np.arange(len(known))))]
        is_midnight = (np.diff(known) <= -_DAY / 2) & (known[:-1] < _DAY) & (known[1:] >= 0)
        days = self._days + np.cumsum(is_midnight)
        self._last, self._days = known[-1], days[-1]
        return known[1:] + _DAY * days


def date_clock(column: int, cells: Sequence[str]) -> Clock | None:
    return Clock(column, None) if rises(Unwinder()(date_seconds(cells))) else None


def usual_rate(clock: Clock, cells: Sequence[str]) -> float:
    seconds = date_seconds(cells) if clock.unit is None else values_of(cells) * clock.unit
    span = float(seconds[-1] - seconds[0])
    return (len(seconds) - 1) / span if span > 0 else math.nan
