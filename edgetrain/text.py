"""Users' text, made harmless for a terminal or a spreadsheet."""

import re

_FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d.]+$)")


def printable(value: object) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def csv_text(text: str) -> str:
    """Quotes what a spreadsheet would run as a formula. A signed number is left as it is."""
    return f"'{text}" if _FORMULA.match(text) else text
