"""What a user can say about how data is to be read."""

from dataclasses import dataclass
from typing import Literal

from edgetrain.model.schema import Task
from edgetrain.units import Span


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line option of the same name. Columns go by name, or by number
    from 1. For a model's data, the model decides the task and the window."""

    label: str | None = None
    ignore: tuple[str, ...] = ()
    group: str | None = None
    task: Task | None = None
    encoding: str = "utf-8"
    decimal: str | None = None
    missing: Literal["refuse", "drop", "fill"] = "refuse"
    window: Span | None = None
    hop: Span | None = None
    rate: float | None = None
