"""Where recordings start within a run of rows, and how fast they were sampled."""

from array import array

import numpy as np

from edgetrain.data.rows import Block

_PAUSE = 20  # times the usual step
_SHORTEST_TAKE = 8


class Timeline:
    """A recording starts with a file, where time goes back or pauses, and after an empty line if
    such lines cut the file into equal parts, as Arduino's gesture capture writes them."""

    def __init__(self) -> None:
        self._starts, self._rows = array("q", [0]), 0
        self._steps, self._seconds = 0, 0.0
        self._start_file()

    def _start_file(self) -> None:
        self._file_start, self._last_time = self._rows, np.empty(0)
        self._take, self._takes, self._is_regular = 0, 0, True

    def _blank_line_starts(self) -> range:
        first, take = self._file_start, self._take
        whole = self._is_regular and take >= _SHORTEST_TAKE and self._takes >= 2
        return range(first, first + (self._takes + 1) * take, take) if whole else range(0)

    def add(self, block: Block) -> None:
        if block.starts_recording:
            self._starts.extend((*self._blank_line_starts(), self._rows))
            self._start_file()
        if block.after_blank is not None and self._is_regular:
            for row in (np.flatnonzero(block.after_blank) + self._rows - self._file_start).tolist():
                self._take, self._takes = self._take or row, self._takes + (row > 0)
                self._is_regular &= row == self._take * self._takes
        if block.seconds is not None:
            steps = np.diff(np.concatenate([self._last_time, block.seconds]))
            usual = np.quantile(steps[steps > 0], 0.9) if (steps > 0).any() else np.inf
            breaks = (steps < 0) | (steps > _PAUSE * usual)
            self._starts.extend(np.flatnonzero(breaks) + self._rows + 1 - len(self._last_time))
            self._steps += int(np.count_nonzero(~breaks))
            self._seconds += steps[~breaks].sum()
        self._last_time = np.empty(0) if block.seconds is None else block.seconds[-1:]
        self._rows += len(block.x)

    @property
    def starts(self) -> np.ndarray:
        return np.unique([*self._starts, *self._blank_line_starts()])

    @property
    def rate(self) -> float | None:
        return float(f"{self._steps / self._seconds:.4g}") if self._seconds else None
