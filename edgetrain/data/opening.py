"""Files on disk, in a zip or in a pipe, each to be read once from front to back."""

import io
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO

from edgetrain.data.row_file import scratch_folder
from edgetrain.errors import DataError

_TEXT = (".csv", ".tsv", ".txt", ".dat", ".log", ".jsonl", ".ndjson", ".gz", ".json")
_SIGNATURES = {b"PK\3\4": ".zip", b"\x93NUMPY": ".npy", b"MATLAB": ".mat", b"PAR1": ".parquet"}
_SIGNATURES |= {b"\x89PNG": ".png", b"\xff\xd8\xff\xe0": ".jpg", b"\xff\xd8\xff\xe1": ".jpg"}
_SIGNATURES |= {b"RIFF": ".wav", b"fLaC": ".flac", b"OggS": ".ogg"}
_BINARY = (*_SIGNATURES.values(), ".npz", ".cbor", ".xlsx", ".xls", ".ods", ".jpeg")
_BINARY += (".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".oga", ".opus", ".mp3")


def readable(name: object) -> str:
    """A file's name, with any bytes that are not UTF-8 spelled out."""
    return str(name).encode(errors="surrogateescape").decode(errors="backslashreplace")


@dataclass(frozen=True)
class File:
    place: str  # for messages
    name: str  # whose suffix tells the format
    open: Callable[[], IO[bytes]]
    size: int = 0
    path: Path | None = None  # if it is on disk

    @classmethod
    def on_disk(cls, path: Path, place: str | None = None) -> "File":
        size = path.stat().st_size
        return cls(
            place or readable(path), readable(path.name), lambda: path.open("rb"), size, path
        )

    @property
    def suffix(self) -> str:
        return PurePath(self.name.lower().removesuffix(".gz")).suffix

    def __str__(self) -> str:
        return self.place


def _binary_suffix(start: bytes) -> str | None:
    """Of the formats that cannot be read line by line."""
    suffix = next((suffix for mark, suffix in _SIGNATURES.items() if start.startswith(mark)), None)
    if not suffix and b"interval_ms" in start and b"payload" in start:  # from Edge Impulse
        return ".json" if start.lstrip().startswith(b"{") else ".cbor"
    return suffix


def _zip_suffix(path: Path) -> str:
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return ".zip"  # whoever reads it says what is wrong
    if "xl/workbook.xml" in names:
        return ".xlsx"
    return ".npz" if {"x.npy", "samples.npy"} & {name.lower() for name in names} else ".zip"


@contextmanager
def opened(source: str | Path) -> Iterator[File]:
    """`source` is a path, or - for standard input. Where no suffix tells the format, the first
    bytes do. A piped zip or array is kept on disk meanwhile, since its reader has to seek."""
    path = Path(source)
    if source == "-":
        if sys.stdin is None:
            raise DataError("standard input is closed; pipe the data in, or name a file")
        place, stream = "standard input", sys.stdin.buffer
    elif not path.exists():
        raise DataError(f"there is no file or folder {path}; check the path, or try 'digits'")
    elif path.is_dir() or (path.is_file() and path.suffix.lower() in (*_TEXT, *_BINARY)):
        yield File.on_disk(path)
        return
    else:
        place, stream = readable(path), path.open("rb")
    with io.BufferedReader(stream) as content:  # type: ignore[type-var]
        if not (suffix := _binary_suffix(content.peek())):
            yield File(place, PurePath(place).stem, lambda: content)
            return
        with tempfile.TemporaryDirectory(dir=scratch_folder()) as folder:
            copy = Path(folder, "piped")
            with copy.open("wb") as file:
                shutil.copyfileobj(content, file)
            suffix = _zip_suffix(copy) if suffix == ".zip" else suffix
            yield File.on_disk(copy.rename(copy.with_suffix(suffix)), place)
