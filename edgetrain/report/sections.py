"""Titled tables, which a terminal and a page show alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from edgetrain.report.terminal import print_table


@dataclass(frozen=True)
class Section:
    headings: Sequence[str]  # the first is the title
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    text_columns: int = 1


def cells(*values: int | str | None) -> list[str]:
    return [f"{value:,}" if isinstance(value, int) else value or "" for value in values]


def print_sections(sections: Iterable[Section]) -> None:
    for n, section in enumerate(sections):
        if n:
            print()
        print_table(section.headings, section.rows, section.text_columns)
        for note in section.notes:
            print(note)
