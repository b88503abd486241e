"""Samples and their targets, kept on disk."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from edgetrain.data.row_file import RowFile, chunk_rows
from edgetrain.model.schema import Schema

Chunk = tuple[np.ndarray, np.ndarray]

UNKNOWN_CLASS = -1  # a label that the model was not trained on


@dataclass(frozen=True)
class Dataset:
    """`x` is float32, or uint8 if it came as bytes. `y` is float32: a class's index, the values to
    predict, or no column at all."""

    schema: Schema
    x: RowFile
    y: RowFile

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

    def partition(self, parts: int, choose: Callable[[np.ndarray], np.ndarray]) -> list["Dataset"]:
        """Copies each row to the part that `choose` numbers for it, given a chunk's targets."""
        results = [
            Dataset(self.schema, RowFile(self.x.dtype, self.x.width), RowFile("f4", self.y.width))
            for _ in range(parts)
        ]
        for x, y in self.chunks():
            chosen = choose(y)
            for n, part in enumerate(results):
                part.x.append(x[chosen == n])
                part.y.append(y[chosen == n])
        return results


@dataclass(frozen=True)
class Rows:
    """What a reader found. A chunk's targets are a 2-D array of numbers or of labels."""

    name: str  # for messages
    chunks: Iterable[Chunk]
    columns: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()


@dataclass(frozen=True)
class Data:
    """A data set, and the test part that it brought along."""

    train: Dataset
    test: Dataset | None = None

    @property
    def to_score(self) -> Dataset:
        return self.test or self.train
