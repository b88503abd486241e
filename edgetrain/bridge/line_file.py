"""A text file that grows by whole lines, whenever the program is stopped."""

import csv
import io
import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from edgetrain.errors import EdgetrainError
from edgetrain.files import check_writable, take_lock

_LONGEST = 1 << 21  # bytes of a line that is read back

_log = logging.getLogger(__name__)


def csv_lines(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _cells(line: bytes) -> list[str]:
    try:
        return next(csv.reader([line.decode("utf-8-sig", "replace")]), [])
    except csv.Error:
        return [""]


class LineFile:
    def __init__(self, path: Path) -> None:
        check_writable(path)
        if path.exists() and not path.is_file():
            raise EdgetrainError(f"cannot add lines to {path}: it is no ordinary file; name one")
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path, self._is_new, self._is_mended = path, not path.exists(), False
        self._file = path.open("a+b", buffering=0)
        try:
            take_lock(self._file, path)
        except EdgetrainError:
            self._file.close()
            raise
        start = self._read_from(0)
        self.is_empty = not start
        self.header = _cells(start.partition(b"\n")[0])

    def _size(self) -> int:
        return self._file.seek(0, os.SEEK_END)

    def _read_from(self, offset: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(_LONGEST)

    def _is_cut(self, last: bytes, above: bytes) -> bool:
        """It lacks cells, ends in filler bytes, or ends in the start of a label further up."""
        cells = _cells(last)
        if len(cells) < len(self.header) or last.endswith(b"\0"):
            return True
        if self.header[-1:] != ["label"] or not above:
            return False
        labels = {line.rpartition(b",")[2].strip() for line in above.split(b"\n")[1:]}
        label = last.rpartition(b",")[2].strip()
        return label not in labels and any(other.startswith(label) for other in labels)

    def _mend(self, is_table: bool) -> None:
        """An editor may leave the last line without its end, and a power cut may leave half."""
        size = self._size()
        end = self._read_from(max(0, size - _LONGEST))
        above, _, last = end.rpartition(b"\n")
        if last and is_table and self._is_cut(last, above):
            _log.warning("%s ended in half a row, which is removed: %r", self.path, last[:80])
            self._file.truncate(size - len(last))
        elif last:
            self._file.write(b"\n")

    def append(self, lines: str, is_table: bool = True) -> None:
        """In one system call, and with no buffer to lose."""
        if not self._is_mended:
            self._mend(is_table)
            self._is_mended = True
        rest, size = lines.encode(errors="replace"), self._size()
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            self._file.truncate(size)
            raise EdgetrainError(
                f"cannot write {self.path}: {error.strerror}; free some space. "
                "The rows so far are whole"
            ) from error
        self.is_empty &= not lines

    def close(self) -> None:
        with self._file:
            os.fsync(self._file.fileno())
            is_unused = self._is_new and not self._size()
        if is_unused:
            self.path.unlink()
