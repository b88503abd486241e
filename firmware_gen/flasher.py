"""Putting firmware on a board with the board's usual tool."""

import getpass
import os
from pathlib import Path

from serial.tools.list_ports import comports

from edgetrain.errors import EdgetrainError, OptionError
from edgetrain.model.model import Model
from firmware_gen.board import Board, Drive, Programmer
from firmware_gen.project import built
from firmware_gen.tools import require_tool, run_tool


def require_flasher(board: Board) -> None:
    if isinstance(board.flasher, Programmer):
        require_tool(board.flasher.command[0], board.flasher.packages)


def _drives(label: str) -> list[str]:
    user = getpass.getuser()
    places = (f"/media/{user}", f"/run/media/{user}", "/media", "/Volumes")
    return [f"{place}/{label}" for place in places if os.path.ismount(f"{place}/{label}")]


def _only(found: list[str], what: str, stand_in: str | None) -> str:
    if len(found) == 1:
        return found[0]
    if found:
        raise OptionError(f"there is more than one {what} ({', '.join(found)}); choose with --port")
    if stand_in:
        return stand_in
    raise EdgetrainError(f"there is no {what}; plug the board in, or give --port")


def _command(flasher: Programmer | Drive, port: str | None, dry_run: bool) -> list[str]:
    stand_in = "PORT" if dry_run else None
    if isinstance(flasher, Drive):
        what = f"USB drive named {flasher.label}"
        if port and not dry_run and not Path(port).is_dir():
            raise EdgetrainError(f"{port} is no folder; give --port the board's {what}")
        drive = Path(port).absolute() if port else _only(_drives(flasher.label), what, stand_in)
        return ["cp", flasher.file, f"{drive}/"]
    if not any("{port}" in word for word in flasher.command):
        if port:
            raise OptionError(f"{flasher.command[0]} finds its probe itself; leave out --port")
        return list(flasher.command)
    if port is None:
        port = _only([each.device for each in comports() if each.vid], "USB serial port", stand_in)
    elif Path(port).exists():
        port = str(Path(port).absolute())  # the tool runs in the project's folder
    elif not dry_run and port.startswith("/"):
        raise EdgetrainError(f"there is no port {port}; plug the board in, or leave out --port")
    return [word.replace("{port}", port) for word in flasher.command]


def flash(model: Model, board: Board, port: str | None = None, dry_run: bool = False) -> list[str]:
    """Returns the command, which runs in the folder of the built project."""
    if board.flasher is None:
        raise OptionError(
            f"edgetrain cannot flash {board.name}; use 'edgetrain build' or 'edgetrain export'"
        )
    with built(model, board) as firmware:
        command = _command(board.flasher, port, dry_run)
        if not dry_run:
            require_flasher(board)
            run_tool(command, firmware, "check the cable and --board, and that the port is free")
    return command
