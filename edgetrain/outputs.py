"""The one rule for what a command may write.

An output replaces only nothing, an empty file, or an earlier file of its own kind that the command
does not read. A model that the command continues is not listed as read, so it may be replaced.
"""

import logging
import re
from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from edgetrain.errors import EdgetrainError, OptionError
from edgetrain.files import check_distinct, check_writable, is_same_file, is_stream, real_path

_log = logging.getLogger(__name__)
_END_BYTES = 1 << 17  # holds a header that names a thousand classes


class Kind(NamedTuple):
    name: str
    mark: bytes  # a pattern for the file's first bytes, followed by its last

    def describes(self, path: Path) -> bool:
        with path.open("rb") as file:
            ends = file.read(_END_BYTES)
            file.seek(max(len(ends), path.stat().st_size - _END_BYTES))
            return bool(re.match(self.mark, ends + file.read(), re.DOTALL))


_CONTAINER = rb'.{8}\{.*?"edgetrain": ?"\{\\"kind\\":\\"'
MODEL = Kind("a model", _CONTAINER + b"model")
CHECKPOINT = Kind("a checkpoint", _CONTAINER + b"checkpoint")
PAGE = Kind("a page of edgetrain's", rb"<!doctype html>.*<footer>Written by edgetrain")
PICTURE = Kind("a PNG picture", rb"\x89PNG")
ONNX = Kind("an ONNX file of edgetrain's", rb"\x08.\x12\x09edgetrain")
MICROPYTHON_MODULE = Kind("a module of edgetrain's", rb"# Written by edgetrain \S+ for MicroPython")
ARDUINO_LIBRARY = Kind("an Arduino library of edgetrain's", rb"PK.*/src/et_bridge\.h")


class Output(NamedTuple):
    flag: str
    path: Path | None  # None if it was not asked for
    kind: Kind


def holds_something(path: Path) -> bool:
    return path.is_file() and not is_stream(path) and path.stat().st_size > 0


def check_replaceable(path: Path, kind: Kind) -> None:
    check_writable(path)
    if holds_something(path) and not kind.describes(path):
        found = next((k.name for k in (MODEL, CHECKPOINT) if k.describes(path)), "another file")
        raise EdgetrainError(
            f"writing {path} would destroy {found}, which is not {kind.name}; "
            "choose another name, or delete it first"
        )


def check_outputs(*outputs: Output, reads: Iterable[str | Path | None] = ()) -> None:
    """Call it before the work starts, with all that the command will write."""
    asked, inputs = [(flag, path, kind) for flag, path, kind in outputs if path], list(reads)
    for _, path, _ in asked:
        if not is_stream(path) or path.is_file():
            check_distinct(path, *inputs)
    files = [(flag, path) for flag, path, _ in asked if not is_stream(path)]
    for (flag, path), (other_flag, other) in combinations(files, 2):
        both = f"{flag} and {other_flag}"
        if is_same_file(path, other):
            raise OptionError(f"{both} name the same file; give them different names")
        if (
            real_path(path) in real_path(other).parents
            or real_path(other) in real_path(path).parents
        ):
            raise OptionError(f"{both} use one name for a file and a folder; change one of them")
    for _, path, kind in asked:
        check_replaceable(path, kind)


def check_folder_name(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise EdgetrainError(f"{folder} is a file, and so no writable folder; name a folder")
    check_writable(folder / ".edgetrain")


def check_folder(
    folder: Path, files: Sequence[tuple[Path, Kind]], reads: Iterable[str | Path] = ()
) -> None:
    """For files that the command names itself. It says how many of them are there already."""
    inputs = {_inode(Path(path)) for path in reads if Path(path).exists()}
    for path, kind in files:
        if path.exists() and _inode(path) in inputs:
            check_distinct(path, path)
        check_replaceable(path, kind)
    if earlier := [path.name for path, _ in files if holds_something(path)]:
        count = f"{len(earlier):,} file{'s' * (len(earlier) > 1)}"
        _log.warning("replacing %s in %s, such as %s", count, folder, earlier[0])


def _inode(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
