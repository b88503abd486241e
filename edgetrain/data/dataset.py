"""Samples and their targets, kept on disk. Splits, folds and windows are views of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgetrain.data.negatives import Negatives
from edgetrain.data.notes import Note, Origin, Place
from edgetrain.data.row_file import RowFile, RowSource, RowView
from edgetrain.model.schema import Schema

Chunk = tuple[np.ndarray, np.ndarray]

UNKNOWN_CLASS = -1  # a label that the model was not trained on
_PAST_GROUPS = 1 << 32


@dataclass(frozen=True)
class Dataset:
    """`x` is float32, or uint8 if it came as bytes. `y` is float32: a class's index, the values to
    predict, 1 for an anomaly, or no column at all."""

    schema: Schema
    x: RowSource
    y: RowSource
    groups: RowSource | None = None  # rows with one number stay together; see `units`
    lines: RowSource | None = None  # each row's file, as an index to `files`; first and last line
    files: tuple[Origin, ...] = ()
    notes: tuple[Note, ...] = ()  # what reading left out, guessed or skipped
    background: tuple[str, ...] | None = None  # the classes that the user says are no event
    is_rate_open: bool = False  # sound, whose rate the user left to be chosen
    identities: RowSource | None = None  # a uint64 to know each row again by, if not its values
    negatives: Negatives | None = None  # recordings with no event, to train against
    held_out: RowSource | None = None  # those of the rows that were split off for testing
    lines_up: bool = False  # an event lies in the middle of its window, however the rows are kept

    def __len__(self) -> int:
        return self.x.rows

    @property
    def fingerprint(self) -> str:
        return f"{self.x.crc32:08x}{self.y.crc32:08x}"

    @property
    def windows(self) -> "Windows | None":
        """`x`, if it was cut from recordings."""
        return self.x if isinstance(self.x, Windows) else None

    def read(self, start: int, stop: int) -> Chunk:
        return self.x.read(start, stop), self.y.read(start, stop)

    def read_into(self, start: int, x: np.ndarray, y: np.ndarray) -> None:
        self.x.read_into(start, x)
        self.y.read_into(start, y)

    def spans(self) -> Iterator[tuple[int, int]]:
        """(start, stop) of each chunk, in order."""
        return self.x.spans()

    def chunks(self) -> Iterator[Chunk]:
        return (self.read(*span) for span in self.spans())

    def places(self, start: int, stop: int) -> list[Place]:
        """Where these rows or windows came from."""
        if self.lines is None:
            rows = range(start + 1, min(stop, len(self)) + 1)
            return [Place("the data", row, row, "row") for row in rows]
        return [
            Place(self.files[file].name, first, last, self.files[file].unit)
            for file, first, last in self.lines.read(start, stop).tolist()
        ]

    def place(self, row: int) -> Place:
        return self.places(row, row + 1)[0]

    def units(self, start: int, stop: int) -> np.ndarray | None:
        """A number for each row, shared by the rows that a score counts as one: those of a group,
        or of a recording however it was cut. A row with a negative number stands alone."""
        if not self.groups:
            return None
        groups, windows = self.groups.read(start, stop)[:, 0].astype(np.int64), self.windows
        if not windows or windows.cut_from is None or self.schema.forecast:
            return groups
        wholes = windows.cut_from[windows.recordings(start, stop)]
        return np.where(wholes < 0, groups, wholes + _PAST_GROUPS)

    def class_counts(self) -> np.ndarray:
        counts = np.zeros(len(self.schema.classes), np.int64)
        for chunk in self.y.chunks():
            labels = chunk[:, 0].astype(np.intp)
            counts += np.bincount(labels[labels != UNKNOWN_CLASS], minlength=len(counts))
        return counts

    def partition(self, choose: Callable[[int, int], np.ndarray]) -> tuple["Dataset", "Dataset"]:
        """Views of the rows that `choose`, given a range of them, marks False, and of the rest."""
        unmarked, marked = RowFile(np.int64, 1), RowFile(np.int64, 1)
        for start, stop in self.spans():
            chosen = choose(start, stop)
            unmarked.append(start + np.flatnonzero(~chosen))
            marked.append(start + np.flatnonzero(chosen))
        return self._select(unmarked), self._select(marked)

    def _select(self, rows: RowSource) -> "Dataset":
        others = (self.groups, self.lines, self.identities)
        groups, lines, identities = (part and part.select(rows) for part in others)
        x, y = self.x.select(rows), self.y.select(rows)
        return replace(self, x=x, y=y, groups=groups, lines=lines, identities=identities)


class Windows(RowView):
    """Windows over recordings that lie end to end in `samples`, which has a row for each sample.

    Recording n is the samples from `edges[n]` up to `edges[n + 1]`. A class with too few to hold
    any out has them cut into stretches, which count as recordings here. `cut_from` then says which
    recording each stretch is of, and has -1 for the others. A window may reach into the next
    stretch; a split drops those that would join its two sides.
    """

    def __init__(
        self,
        samples: Dataset,
        starts: RowSource,
        length: int,
        edges: np.ndarray,
        cut_from: np.ndarray | None = None,
        is_planar: bool = False,  # a window has a whole channel at a time
    ) -> None:
        super().__init__(samples.x, starts, length)
        self.samples, self.edges, self.cut_from = samples, edges, cut_from
        self.is_planar = is_planar

    def read_into(self, start: int, rows: np.ndarray) -> None:
        super().read_into(start, rows)
        if self.is_planar:
            by_sample = rows.reshape(-1, self.length, self.source.width)
            rows[:] = by_sample.swapaxes(1, 2).reshape(rows.shape)

    def recordings(self, start: int, stop: int) -> np.ndarray:
        """For each of these windows, the number of its recording."""
        return self.edges.searchsorted(self.starts.read(start, stop)[:, 0], "right") - 1

    def bounds(self, start: int, stop: int) -> np.ndarray:
        """For each of these windows, its recording's (start, stop) in `samples`."""
        return self.edges[self.recordings(start, stop)[:, None] + (0, 1)]

    def __reduce__(self) -> tuple[Any, ...]:
        """Each sample travels once, however many windows hold it."""
        where = self.starts, self.length, self.edges, self.cut_from
        return Windows, (self.samples, *where, self.is_planar)


@dataclass(frozen=True)
class Data:
    """A data set, and the test part that it brought along."""

    train: Dataset
    test: Dataset | None = None

    @property
    def to_score(self) -> Dataset:
        return self.test or self.train
