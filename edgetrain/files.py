"""Writing a file so that it is either whole and new, or untouched."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edgetrain.errors import EdgetrainError


def check_writable(path: Path) -> None:
    """Fails now, rather than after the work whose result is to go to `path`."""
    if path.is_dir():
        raise EdgetrainError(f"cannot write {path}: it is a folder; give a file name")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise EdgetrainError(f"cannot write {path}: {folder} is no writable folder; choose another")


def check_distinct(output: Path | None, *inputs: str | Path | None) -> None:
    """Refuses to write a result over a file that it is made from."""
    if output and output.resolve() in {Path(path).resolve() for path in inputs if path}:
        raise EdgetrainError(f"writing {output} would destroy an input; choose another name")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write, which becomes `path` only if the block succeeds."""
    check_writable(path)
    if path.exists() and not path.is_file():  # a device or pipe must be written, not replaced
        yield path
        return
    target = path.resolve()
    temporary = target.with_name(f".{secrets.token_hex(4)}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            with temporary.open("rb") as file:
                os.fsync(file.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise EdgetrainError(
            f"cannot write {path}: {error.strerror}; free some space or choose another place"
        ) from error


def write_file(path: Path, content: bytes | str) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)
