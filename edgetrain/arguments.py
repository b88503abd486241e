"""How options and arguments check themselves, once, for the commands and for Python.

A rule takes a value and returns it in its plain form, or raises `Unsuitable` with what it wants.
"""

import dataclasses
import functools
import inspect
import math
import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from edgetrain.errors import OptionError
from edgetrain.units import Span, parse_seconds, parse_size, parse_span

Rule = Callable[[Any], Any]
Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_LARGEST = 2**63 - 1  # that NumPy and the kernels take
_MOST_SHOWN = 60


class Unsuitable(Exception):
    """Its text completes "give ..."."""


def _plain(value: Any) -> Any:
    """NumPy's scalars and arrays as Python's."""
    return value.tolist() if hasattr(value, "tolist") and hasattr(value, "dtype") else value


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and value == value  # nan differs from itself


def _range(low: float, high: float, value: Any) -> str:
    first, last = (f"{end:,}" if isinstance(end, int) else f"{end:g}" for end in (low, high))
    is_too_high = _is_number(value) and value > high
    return f"at least {first}" if high > 1e9 and not is_too_high else f"{first} to {last}"


def number(low: float, high: float = math.inf) -> Rule:
    """An int stays one, since a model's file records the value as it was given."""

    def rule(value: Any) -> float:
        value = _plain(value)
        if not _is_number(value):
            raise Unsuitable(f"a number, {_range(low, high, value)}")
        if not low <= value <= high:
            raise Unsuitable(_range(low, high, value))
        if isinstance(value, int) and abs(value) > _LARGEST:
            raise Unsuitable("a smaller number")
        return int(value) if isinstance(value, int) else float(value)

    return rule


def whole(low: int, high: int = _LARGEST) -> Rule:
    def rule(value: Any) -> int:
        value = _plain(value)
        if _is_number(value) and not low <= value <= high:
            raise Unsuitable(_range(low, high, value))
        if not _is_number(value) or value != int(value):
            raise Unsuitable(f"a whole number, {_range(low, high, value)}")
        return int(value)

    return rule


def one_of(*choices: str) -> Rule:
    """In any letter case, as on the command line."""

    def rule(value: Any) -> str:
        if isinstance(value, str) and value.lower() in choices:
            return value.lower()
        raise Unsuitable(f"one of {', '.join(choices)}")

    return rule


def several(each: Rule) -> Rule:
    """A tuple. One value alone, text included, is a tuple of one."""

    def rule(value: Any) -> tuple[Any, ...]:
        value = _plain(value)
        is_many = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
        return tuple(map(each, value if is_many else [value]))

    return rule


def instance_of(kind: Any, wanted: str) -> Rule:
    def rule(value: Any) -> Any:
        if not isinstance(value, kind):
            raise Unsuitable(wanted)
        return value

    return rule


def options_of(kind: type) -> Rule:
    return instance_of(kind, f"{kind.__name__}(...)")


def optional(given: Rule) -> Rule:
    return lambda value: None if value is None else given(value)


def yes_or_no(value: Any) -> bool:
    if _plain(value) not in (True, False):
        raise Unsuitable("True or False")
    return bool(_plain(value))


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise Unsuitable("text")
    if any("\ud800" <= letter <= "\udfff" for letter in value):  # how Python holds stray bytes
        raise Unsuitable("text in UTF-8")
    return str(value)


def file_path(value: Any) -> Path:
    if not isinstance(value, str | os.PathLike) or "\0" in str(value):
        raise Unsuitable("a path")
    return Path(value)


def _parsed(value: Any, parse: Callable[[str], Any], otherwise: Rule, wanted: str) -> Any:
    try:
        return otherwise(parse(value) if isinstance(value, str) else value)
    except (OptionError, Unsuitable):
        raise Unsuitable(wanted) from None


def byte_size(value: Any) -> int | None:
    """Rounded down, because a size is a ceiling. Infinity is no limit."""
    size = _parsed(value, parse_size, number(0), "a size like 8192 or '8KiB'")
    return None if size == math.inf else min(int(size), _LARGEST)


def duration(value: Any) -> float:
    return _parsed(value, parse_seconds, number(0), "seconds, or a time like '5min'")


def span(value: Any) -> Span:
    def rule(given: Any) -> Span:
        size, in_seconds = given if isinstance(given, Span) else (whole(1)(given), False)
        return Span(float(number(1e-15, 1e19)(size)), yes_or_no(in_seconds))

    return _parsed(value, parse_span, rule, "a count of samples, or a time like '1.5s'")


def checked(name: str, value: Any, rule: Rule) -> Any:
    """`value` in its plain form, or an OptionError that names it."""
    try:
        return rule(value)
    except Unsuitable as wanted:
        plain = _plain(value)
        shown = repr(plain[0] if isinstance(plain, tuple) and len(plain) == 1 else plain)
        if len(shown) > _MOST_SHOWN or "\n" in shown:
            shown = f"of type {type(value).__name__}" if shown[0] not in "([" else "unsuitable"
        raise OptionError(f"{name} is {shown}; give {wanted}") from None


@functools.cache
def _defaults(kind: type) -> dict[str, Any]:
    return {name: each.default for name, each in inspect.signature(kind).parameters.items()}


def check_fields(options: Any, **rules: Rule) -> None:
    """For the `__post_init__` of a frozen dataclass or Struct. None stands for the default."""
    put: Callable[[Any, str, Any], None] = object.__setattr__
    if not dataclasses.is_dataclass(options):
        from msgspec.structs import force_setattr as put
    for name, rule in rules.items():
        if (value := getattr(options, name)) is None:
            put(options, name, _defaults(options.__class__)[name])
        else:
            put(options, name, checked(f"--{name.replace('_', '-')}", value, rule))


def checking(
    **rules: Rule,
) -> Callable[[Callable[Arguments, Returned]], Callable[Arguments, Returned]]:
    """Decorates a public function. None passes where it is the default."""

    def decorate(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def call(*values: Arguments.args, **named: Arguments.kwargs) -> Returned:
            bound = signature.bind(*values, **named)
            for name, value in bound.arguments.items():
                if name in rules and not (value is None is signature.parameters[name].default):
                    bound.arguments[name] = checked(name, value, rules[name])
            return function(*bound.args, **bound.kwargs)

        return call

    return decorate
