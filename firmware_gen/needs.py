"""The programs that a board needs, and whether they are installed."""

from collections.abc import Callable

from firmware_gen.board import Board, Programmer, Qemu, Renode, Rp2040js, Simavr
from firmware_gen.building.pico_sdk import require_pico_sdk
from firmware_gen.building.sketch import CLI, require_arduino_cli
from firmware_gen.building.tools import MissingToolError
from firmware_gen.emulator import require_emulator
from firmware_gen.project import require_compiler
from firmware_gen.running.flasher import require_flasher


def _programs(board: Board) -> dict[str, Callable[[Board], object]]:
    programs: dict[str, Callable[[Board], object]] = {}
    if board.build:
        programs[board.build.compiler] = require_compiler
    if board.build and board.build.pico_board:
        programs["pico-sdk"] = require_pico_sdk
    if board.takes_sketch:
        programs[CLI] = require_arduino_cli
    if isinstance(board.emulator, Qemu):
        programs[board.emulator.command[0]] = require_emulator
    elif isinstance(board.emulator, Simavr | Rp2040js | Renode):
        programs[type(board.emulator).__name__.lower()] = require_emulator
    if isinstance(board.flasher, Programmer):
        programs[board.flasher.command[0]] = require_flasher
    return programs


def needs(board: Board) -> dict[str, MissingToolError | None]:
    """Its compiler, emulator and programmer by name, each with None if it is installed."""
    found: dict[str, MissingToolError | None] = {}
    for program, require in _programs(board).items():
        try:
            require(board)
            found[program] = None
        except MissingToolError as error:
            found[error.tool] = error
    return found
