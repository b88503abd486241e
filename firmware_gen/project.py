"""The serial firmware for a board, as a folder that `make` builds."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edgetrain.errors import LimitError, OptionError
from edgetrain.model.model import Model
from firmware_gen.board import Board, Build
from firmware_gen.export import c_files, write_folder
from firmware_gen.fit import refusal
from firmware_gen.serial_app import app_files
from firmware_gen.text import render
from firmware_gen.tools import require_tool, run_tool

ELF = "firmware.elf"


def require_compiler(board: Board) -> Build:
    if board.build is None:
        raise OptionError(
            f"{board.name} only sizes models; use 'edgetrain export' with the board's own tools"
        )
    require_tool(board.build.compiler, board.build.packages)
    require_tool("make", "make")
    return board.build


def project_files(model: Model, board: Board, app: dict[str, str]) -> dict[str, str]:
    """The sources of the `app`, the model and the board, and their Makefile."""
    build = require_compiler(board)
    port = {path.name: path.read_text() for path in map(board.source, build.sources)}
    files = c_files(model, is_alone=True) | app | port
    link_flags = list(build.link_flags)
    if scripts := [name for name in port if name.endswith(".ld")]:
        memory = {
            "FLASH_ORIGIN": build.flash_origin,
            "FLASH_BYTES": board.flash,
            "RAM_ORIGIN": build.ram_origin,
            "RAM_BYTES": board.ram,
        }
        link_flags += [f"-Wl,--defsym={name}={value:#x}" for name, value in memory.items()]
        link_flags += [f"-T{script}" for script in scripts]
    sources = [name for name in files if name.endswith((".c", ".S"))]
    others = [name for name in files if name not in sources]
    makefile = render(
        "Makefile", build=build, link_flags=link_flags, sources=sources, others=others
    )
    return files | {"Makefile": makefile}


@contextmanager
def built(model: Model, board: Board) -> Iterator[Path]:
    """A temporary folder with the project and its firmware."""
    if why_not := refusal(model, board):
        raise LimitError(why_not)
    build = require_compiler(board)
    with tempfile.TemporaryDirectory(prefix="edgetrain-") as name:
        folder = Path(name)
        for file, text in project_files(model, board, app_files(model, board)).items():
            (folder / file).write_text(text)
        advice = f"check the board's file, and that you have installed {build.packages}"
        run_tool(["make", "--silent"], folder, advice)
        yield folder


def build_project(model: Model, board: Board, folder: str | Path) -> list[Path]:
    """Writes the project only once it has built, and returns the paths of the firmware."""
    folder = Path(folder)
    with built(model, board) as temporary:
        # Oldest first, so that make finds nothing left to do.
        paths = sorted(temporary.iterdir(), key=lambda path: path.stat().st_mtime_ns)
        files = {path.name: path.read_bytes() for path in paths}
    # Our Makefile marks an earlier build, all of which may be replaced.
    write_folder(folder, files, ["Makefile"] if (folder / "Makefile").exists() else files)
    (folder / ELF).chmod((folder / ELF).stat().st_mode | 0o100)
    return [folder / name for name in files if name.startswith("firmware.")]
