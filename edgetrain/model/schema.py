"""What the columns of a data set, and so a model's inputs and outputs, mean."""

from typing import Literal

import msgspec

Task = Literal["classify", "regress"]

MAX_WIDTH = 65_535  # neurons are numbered in 16 bits, and so many int8 products fit in an int32
MAX_CLASSES = 1_000


class Schema(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    task: Task
    inputs: int
    columns: tuple[str, ...] = ()  # empty if the data names none
    targets: tuple[str, ...] = ("y",)
    classes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.columns and len(self.columns) != self.inputs:
            raise ValueError(f"{len(self.columns)} column names for {self.inputs} inputs")
        if bool(self.classes) != (self.task == "classify") or not self.targets:
            raise ValueError("the classes and targets do not suit the task")

    @property
    def outputs(self) -> int:
        return len(self.classes or self.targets)

    def column_name(self, index: int) -> str:
        return self.columns[index] if self.columns else f"#{index + 1}"
