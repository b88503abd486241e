"""What a user can say about how data is to be read."""

from dataclasses import dataclass

from edgetrain.model.schema import Task


@dataclass(frozen=True)
class ReadOptions:
    label: str | None = None  # a name, or a number counted from 1
    ignore: tuple[str, ...] = ()
    task: Task | None = None  # None: judge by the target's values
    encoding: str = "utf-8"
    decimal: str | None = None  # "." or ","; None: judge by the first rows
