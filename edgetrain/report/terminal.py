"""Results on standard output. Users' text is never read as markup."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from edgetrain.text import printable


def print_json(result: Any) -> None:
    try:
        text = msgspec.json.encode(result).decode()
    except UnicodeEncodeError:  # a file's name may be any bytes, which only \u escapes can carry
        text = json.dumps(msgspec.to_builtins(result), separators=(",", ":"))
    if not text.isascii() and sys.stdout.encoding.lower() != "utf-8":  # as a pipe on Windows
        text = json.dumps(json.loads(text), separators=(",", ":"))
    print(text)


def print_fields(fields: Mapping[str, object]) -> None:
    """One line per name and value, the values aligned."""
    width = max(map(len, fields))
    for name, value in fields.items():
        print(f"{printable(name):<{width}}  {printable(value)}")


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1
) -> None:
    """The first `text_columns` are aligned left, the rest right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for n, heading in enumerate(headings):
        table.add_column(Text(printable(heading)), justify="left" if n < text_columns else "right")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 1000)
    with console.capture() as drawn:  # rich would end the process if the reader has gone
        console.print(table)
    print(drawn.get(), end="")
