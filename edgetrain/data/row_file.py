"""Rows of numbers in a temporary file."""

import os
import tempfile
import weakref
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from edgetrain.errors import DataError

CHUNK_BYTES = 1 << 18  # of rows handled at a time, outside the trainer's arena

# /tmp is often held in RAM, which would defeat the purpose.
_ON_DISK = Path("/var/tmp")


def scratch_folder() -> Path:
    use_default = "TMPDIR" in os.environ or not os.access(_ON_DISK, os.W_OK)
    return Path(tempfile.gettempdir()) if use_default else _ON_DISK


def chunk_rows(width: int) -> int:
    return max(1, CHUNK_BYTES // (4 * max(width, 16)))


class RowFile:
    """Appended to once, then read in any order. Reads copy, so they add nothing to the process."""

    def __init__(self, dtype: DTypeLike, width: int) -> None:
        self.dtype, self.width = np.dtype(dtype), width
        self.row_bytes = self.dtype.itemsize * width
        self.rows = 0
        self.crc32 = 0
        self._folder = scratch_folder()
        self._file = tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: np.ndarray) -> None:
        content = np.ascontiguousarray(rows, self.dtype).tobytes()
        self.crc32 = zlib.crc32(content, self.crc32)
        self.rows += len(rows)
        try:
            while content:
                content = content[self._file.write(content) :]
        except OSError as error:
            raise DataError(
                f"cannot keep a copy of the data in {self._folder}: {error.strerror}; "
                "free some space or set TMPDIR to another folder"
            ) from error

    def read_into(self, start: int, rows: np.ndarray) -> None:
        rest, offset = rows.reshape(-1).view(np.uint8), start * self.row_bytes
        while len(rest):
            count = os.preadv(self._file.fileno(), [rest.data], offset)
            if not count:
                raise IndexError(f"rows past the last, {self.rows}")
            rest, offset = rest[count:], offset + count

    def read(self, start: int, stop: int) -> np.ndarray:
        rows = np.empty((max(0, min(stop, self.rows) - start), self.width), self.dtype)
        self.read_into(start, rows)
        return rows

    def mapped(
        self, dtype: DTypeLike, width: int, convert: Callable[[np.ndarray], np.ndarray]
    ) -> "RowFile":
        """A new file, made from this one a chunk at a time."""
        result = RowFile(dtype, width)
        for start in range(0, self.rows, rows := chunk_rows(self.width)):
            result.append(convert(self.read(start, start + rows)))
        return result

    def __reduce__(self) -> tuple[Callable[..., "RowFile"], tuple[np.ndarray]]:
        """Travels to another process or machine with its rows."""
        return _holding, (self.read(0, self.rows),)


def _holding(rows: np.ndarray) -> RowFile:
    file = RowFile(rows.dtype, rows.shape[1])
    file.append(rows)
    return file
