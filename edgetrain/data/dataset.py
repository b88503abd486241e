"""Samples and their targets, kept on disk."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from edgetrain.data.row_file import RowFile, chunk_rows
from edgetrain.model.schema import Schema

Chunk = tuple[np.ndarray, np.ndarray]

UNKNOWN_CLASS = -1  # a label that the model was not trained on


@dataclass(frozen=True)
class Dataset:
    """`x` is float32, or uint8 if it came as bytes. `y` is float32: a class's index, the values to
    predict, 1 for an anomaly, or no column at all."""

    schema: Schema
    x: RowFile
    y: RowFile
    groups: RowFile | None = None  # rows with one number stay on one side of any split

    def __len__(self) -> int:
        return self.x.rows

    @property
    def fingerprint(self) -> str:
        return f"{self.x.crc32:08x}{self.y.crc32:08x}"

    def read(self, start: int, stop: int) -> Chunk:
        return self.x.read(start, stop), self.y.read(start, stop)

    def read_into(self, start: int, x: np.ndarray, y: np.ndarray) -> None:
        self.x.read_into(start, x)
        self.y.read_into(start, y)

    def chunks(self) -> Iterator[Chunk]:
        rows = chunk_rows(self.x.width)
        return (self.read(start, start + rows) for start in range(0, len(self), rows))

    def class_counts(self) -> np.ndarray:
        counts = np.zeros(len(self.schema.classes), np.int64)
        for start in range(0, len(self), rows := chunk_rows(1)):
            labels = self.y.read(start, start + rows)[:, 0].astype(np.intp)
            counts += np.bincount(labels[labels != UNKNOWN_CLASS], minlength=len(counts))
        return counts

    def partition(self, choose: Callable[[int, int], np.ndarray]) -> tuple["Dataset", "Dataset"]:
        """Copies out the rows that `choose`, given a range of them, marks False, and the rest."""
        files = [file for file in (self.x, self.y, self.groups) if file]
        parts = [[RowFile(file.dtype, file.width) for file in files] for _ in range(2)]
        for start in range(0, len(self), rows := chunk_rows(self.x.width)):
            stop = min(start + rows, len(self))
            chosen = choose(start, stop)
            for file, unmarked, marked in zip(files, *parts, strict=True):
                values = file.read(start, stop)
                unmarked.append(values[~chosen])
                marked.append(values[chosen])
        return Dataset(self.schema, *parts[0]), Dataset(self.schema, *parts[1])


@dataclass(frozen=True)
class Data:
    """A data set, and the test part that it brought along."""

    train: Dataset
    test: Dataset | None = None

    @property
    def to_score(self) -> Dataset:
        return self.test or self.train
