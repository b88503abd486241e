"""Deciding whether a target column holds classes or quantities, and numbering the classes."""

import math
import unicodedata

import numpy as np

from edgetrain.data.dataset import UNKNOWN_CLASS
from edgetrain.data.negatives import NEGATIVE_CLASS
from edgetrain.data.request import Request
from edgetrain.data.row_file import RowFile
from edgetrain.data.tables.kinds import fold, words_of
from edgetrain.errors import DataError
from edgetrain.model.schema import MAX_CLASSES, Task

_FEW_VALUES = 20
_LEAST_STEPS = 100  # of float32, from the lowest target to the highest
_LARGEST = float(np.finfo(np.float32).max)  # against a float32, a larger number would overflow


def _parse(value: object) -> tuple[str, float]:
    """A label's one spelling, so that 3, 3.0 and ' 3' agree, and its value: NaN for text."""
    text = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
    text = unicodedata.normalize("NFC", text).encode(errors="backslashreplace").decode()
    try:
        number = math.nan if "_" in text else float(text)
    except ValueError:
        number = math.nan
    if not abs(number) < _LARGEST:
        return text, math.nan
    return (str(int(number)) if number.is_integer() and abs(number) < 2**53 else text), number


def _loosely(label: str) -> str:
    return fold(label).removesuffix(".")


def spelling(label: str) -> str:
    return _parse(label)[0]


def is_normal(label: str, named: tuple[str, ...] = ()) -> bool:
    """`named` are the labels that --normal gives."""
    if named:
        return fold(spelling(label)) in (fold(spelling(name)) for name in named)
    return label.lower() in ("0", "normal", "false")


def is_background(label: str) -> bool:
    """Whether its name says that a class is no event."""
    return label.startswith("_") or not {"idle", "noise", "silence"}.isdisjoint(words_of(label))


class Labels:
    """Collects one target column, both ways, until all of it has been seen."""

    def __init__(self, where: str, request: Request) -> None:
        self._where, self._request = where, request
        self._low, self._high = math.inf, -math.inf
        self._ids: dict[str, int] = {}  # stops growing one past MAX_CLASSES
        self._text: str | None = None  # the first label that is no number
        self._pairs = RowFile(np.float32, 2)  # id, value

    def append(self, column: np.ndarray) -> None:
        distinct, inverse = np.unique(column, return_inverse=True)
        pairs = np.empty((len(distinct), 2), np.float32)
        for n, (label, number) in enumerate(map(_parse, distinct)):
            if len(self._ids) <= MAX_CLASSES:
                self._ids.setdefault(label, len(self._ids))
            if self._text is None and math.isnan(number):
                self._text = label
            self._low, self._high = min(self._low, number), max(self._high, number)
            pairs[n] = self._ids.get(label, 0), number
        self._pairs.append(pairs[inverse])

    def ids(self, start: int, stop: int) -> np.ndarray:
        """A number for each of these rows, the same for the same label."""
        return self._pairs.read(start, stop)[:, 0].astype(int)

    def likely_task(self) -> Task:
        """Classes are text, a few whole numbers, or the numbers from 0 or 1 up, each well used."""
        numbers = [n for _, n in map(_parse, self._ids) if not math.isnan(n)]
        if len(numbers) <= 2 or len(numbers) < len(self._ids) / 2:
            return "classify"
        if not all(number.is_integer() for number in numbers):
            return "regress"
        repeats = self._pairs.rows / len(numbers)
        counted = min(numbers) in (0, 1) and max(numbers) - min(numbers) == len(numbers) - 1
        few = len(numbers) <= _FEW_VALUES and repeats >= 2
        return "classify" if few or (counted and repeats >= 5) else "regress"

    def classes(self) -> tuple[str, ...]:
        """In order: numbers by value, then text."""
        self._check_count()
        spellings: dict[str, str] = {}
        # Lower case first, and a full stop last.
        for label in sorted(self._ids, key=lambda k: (not k.endswith("."), k), reverse=True):
            # "Idle" is "idle", but a single "A" may well differ from "a".
            spellings.setdefault(_loosely(label) if len(label) > 1 else label, label)
        if self._request.options.negatives:
            spellings.setdefault(_loosely(NEGATIVE_CLASS), NEGATIVE_CLASS)
        if len(spellings) < 2:
            raise DataError(
                f"{self._where} holds only the class {next(iter(self._ids))!r}; "
                "add another class, name the right column with --label, or pass --task anomaly"
            )
        if merged := self._ids.keys() - spellings.values():
            how = "a full stop" if min(merged).endswith(".") else "letter case"
            message = f"{min(merged)!r} counts as the class that differs only in {how}"
            self._request.warn("guessed", self._where, message)
        values = {label: _parse(label)[1] for label in spellings.values()}
        return tuple(sorted(values, key=lambda k: (np.nan_to_num(values[k], nan=math.inf), k)))

    def _check_count(self) -> None:
        if len(self._ids) > MAX_CLASSES:
            raise DataError(
                f"{self._where} has more than {MAX_CLASSES:,} classes; "
                "name another column with --label, or pass --task regress"
            )

    def as_classes(self, classes: tuple[str, ...]) -> RowFile:
        self._check_count()
        index = {_loosely(name): n for n, name in enumerate(classes)}
        index |= {name: n for n, name in enumerate(classes)}
        found = {k: index.get(k, index.get(_loosely(k), UNKNOWN_CLASS)) for k in self._ids}
        unknown = [label for label, n in found.items() if n == UNKNOWN_CLASS]
        if len(unknown) == len(found):
            raise DataError(
                f"{self._where} holds labels such as {unknown[0]!r}, and none of the model's, "
                f"such as {classes[-1]!r}; name the folders or labels as its classes are named, "
                "or the right column with --label"
            )
        if unknown:
            message = f"the model does not know {unknown[:5]!r}; those rows count as wrong"
            self._request.warn("unknown-class", self._where, message)
        return self._convert(np.array(list(found.values())))

    def as_numbers(self) -> RowFile:
        if self._text is not None:
            raise DataError(
                f"{self._where} holds {self._text!r}, which is no finite number; "
                "correct it, or pass --task classify"
            )
        size, span = max(-self._low, self._high), self._high - self._low
        if self._request.schema is None and 0 < span < _LEAST_STEPS * np.spacing(np.float32(size)):
            raise DataError(
                f"{self._where} varies by only {span:g} around {size:g}, which float32 cannot "
                f"tell apart; subtract {self._low:.15g} from it"
            )
        return self._convert(None)

    def as_anomalies(self) -> RowFile:
        self._check_count()
        request = self._request
        for name in () if request.schema else request.normal:
            if not any(is_normal(label, (name,)) for label in self._ids):
                raise DataError(
                    f"--normal names {name!r}, but {self._where} holds "
                    f"{', '.join(map(repr, list(self._ids)[:8]))}; give one of those, or --label"
                )
        return self._convert(np.array([not is_normal(n, request.normal) for n in self._ids]))

    def _convert(self, value_of_id: np.ndarray | None) -> RowFile:
        if value_of_id is None:
            return self._pairs.mapped(np.float32, 1, lambda pairs: pairs[:, 1])
        return self._pairs.mapped(np.float32, 1, lambda pairs: value_of_id[pairs[:, 0].astype(int)])
