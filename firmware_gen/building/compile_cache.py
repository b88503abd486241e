"""Compiled files that do not depend on the model, kept from one build to the next."""

import hashlib
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from edgetrain.errors import EdgetrainError
from edgetrain.files import write_file
from firmware_gen.building.tools import run_tool

_PER_MODEL = "model.h"  # to keep what includes it would fill the disk


def _cache_folder() -> Path:
    home = os.environ.get("HOME") or os.environ.get("USERPROFILE", os.devnull)  # or none is kept
    usual = Path(home, ".cache")
    return Path(os.environ.get("XDG_CACHE_HOME") or usual, "edgetrain", "objects")


def _entry(compiler: Sequence[str], folder: Path, reads: Sequence[str]) -> Path:
    """Named by the compiler, its flags, and every file that it reads, the system's included."""
    program = Path(shutil.which(compiler[0]) or compiler[0]).resolve()
    status = program.stat()
    digest = hashlib.sha256(repr((program, status.st_size, status.st_mtime_ns, compiler)).encode())
    for name in reads:
        digest.update(os.fsencode(name) + hashlib.sha256((folder / name).read_bytes()).digest())
    return _cache_folder() / digest.hexdigest()[:32]


def _prerequisites(rule: str) -> list[str]:
    words = re.findall(r"(?:\\.|\S)+", rule)[1:]
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]


def cached_objects(
    compiler: Sequence[str], sources: Sequence[str], folder: Path, advice: str
) -> dict[str, str]:
    """Puts an object beside each C source that does not read the model, and returns their names.

    `compiler` is a command with its flags. An entry appears whole or not at all, and two processes
    that race write the same bytes.
    """
    rules = run_tool([*compiler, "-M", *sources], folder, advice)
    lines = rules.replace("\\\n", " ").splitlines()
    objects = {}
    for source, line in zip(sources, lines, strict=True):
        if _PER_MODEL in (reads := _prerequisites(line)):
            continue
        objects[source] = name = f"{source}.o"
        entry = _entry(compiler, folder, reads)
        try:
            shutil.copyfile(entry, folder / name)
        except OSError:
            run_tool([*compiler, "-c", source, "-o", name], folder, advice)
            with suppress(EdgetrainError, OSError):  # without a cache it is only slower
                write_file(entry, (folder / name).read_bytes())
    return objects
