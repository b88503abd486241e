"""Users' text, made harmless for a terminal or a spreadsheet; and counts in words."""

import re

_FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d.]+$)")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(value: object) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def without_controls(text: str) -> str:
    """Escapes only what a terminal would obey, for text that a program may be reading."""
    return _CONTROL.sub(lambda match: printable(match[0]), text)


def csv_text(text: str) -> str:
    """Quotes what a spreadsheet would run as a formula. A signed number is left as it is."""
    return f"'{text}" if _FORMULA.match(text) else text


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
