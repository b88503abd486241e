"""Sizes and durations, as users type and read them."""

import re
from fractions import Fraction

from edgetrain.errors import OptionError

_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmg", start=1)
    for suffix, base in (("", 1024), ("ib", 1024), ("b", 1000))
}
_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}


def _quantity(text: str, units: dict[str, int], expected: str) -> Fraction:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d{0,15})?|\.\d{1,15})\s*([a-z]*)", text.strip().lower())
    if not match or match[2] not in units:
        raise OptionError(f"{text!r} is not {expected}")
    return Fraction(match[1]) * units[match[2]]


def parse_size(text: str) -> int:
    """Bytes, rounded down because a size is a ceiling. K and KiB are 1024, kB is 1000."""
    return int(_quantity(text, _BYTES, "a size: write it like 8192, 8KiB, 8kB or 1.5MiB"))


def parse_seconds(text: str) -> float:
    return float(_quantity(text, _SECONDS, "a duration: write it like 90, 90s, 5min or 2h"))


def format_size(size: int) -> str:
    """Exact up to a mebibyte, where single bytes matter."""
    if size < 1 << 20:
        return f"{size:,} B"
    return f"{size / (1 << 20):,.1f} MiB"
