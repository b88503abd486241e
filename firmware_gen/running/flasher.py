"""Putting firmware on a board with the board's usual tool."""

import logging
import sys
from pathlib import Path

from edgetrain.bridge.port import Port, comports
from edgetrain.errors import EdgetrainError, OptionError
from edgetrain.model.model import Model
from firmware_gen.board import Board, Drive, Programmer
from firmware_gen.building.tools import require_tool, run_tool
from firmware_gen.project import built
from firmware_gen.running.drives import copy_to_drive, find_drives

_log = logging.getLogger(__name__)


def require_flasher(board: Board) -> None:
    if isinstance(board.flasher, Programmer):
        require_tool(board.flasher.command[0], board.flasher.packages)


def _only(found: list[str], what: str, dry_run: bool, hint: str = "plug the board in") -> str:
    if len(found) == 1:
        return found[0]
    if found:
        raise OptionError(f"there is more than one {what} ({', '.join(found)}); choose with --port")
    if dry_run:
        return "PORT"
    raise EdgetrainError(f"there is no {what}; {hint}, or give --port")


def _drive(flasher: Drive, port: str | None, dry_run: bool) -> str:
    what = f"USB drive named {flasher.label}"
    if not port:
        return _only(find_drives(flasher.label), what, dry_run, flasher.hint)
    if not dry_run and not Path(port).is_dir():
        raise EdgetrainError(f"{port} is no folder; {flasher.hint}, and give --port its {what}")
    return str(Path(port).absolute())


def _serial_port(tool: str, port: str | None, dry_run: bool) -> str:
    if port is None:
        port = _only([each.device for each in comports() if each.vid], "USB serial port", dry_run)
    elif "://" in port:
        other = ", or give net:HOST:PORT" if tool == "avrdude" else ""
        raise OptionError(f"{tool} takes no URL; flash where the board is plugged in{other}")
    elif sys.platform == "win32":
        return port  # COM3 is no path
    elif Path(port).exists():
        port = str(Path(port).absolute())  # the tool runs in the project's folder
    elif not dry_run and port.startswith("/"):
        raise EdgetrainError(f"there is no port {port}; plug the board in, or leave out --port")
    if not dry_run and Path(port).is_char_device():
        Port(port).close()  # fails if `monitor` holds the lock, which avrdude would ignore
    return port


def _command(flasher: Programmer, port: str | None, baud: int | None, dry_run: bool) -> list[str]:
    tool, words = flasher.command[0], flasher.command
    if any("{port}" in word for word in words):
        port = _serial_port(tool, port, dry_run)
    elif port:
        raise OptionError(f"{tool} finds its probe itself; leave out --port")
    speed = str(baud or flasher.baud)
    return [word.replace("{baud}", speed).replace("{port}", port or "") for word in words]


def flash(
    model: Model,
    board: Board,
    port: str | None = None,
    dry_run: bool = False,
    baud: int | None = None,
) -> list[str]:
    """Returns the command, which runs in the folder of the built project.

    `baud` is the speed of a serial bootloader, if it is not the board's usual one.
    """
    if (flasher := board.flasher) is None:
        how = "'edgetrain build'" if board.build else "'edgetrain export'"
        raise OptionError(f"edgetrain cannot flash {board.name}; use {how} and the board's tools")
    if baud and not (isinstance(flasher, Programmer) and "{baud}" in "".join(flasher.command)):
        raise OptionError(f"flashing {board.name} has no speed to set; leave out --baud")
    if board.storage and board.storage.in_flash:
        # DAPLink erases the whole chip before it programs any of it (flash_manager.c).
        _log.info("Flashing erases what %s has learnt; 'edgetrain pull' keeps it.", board.name)
    with built(model, board) as firmware:
        if isinstance(flasher, Drive):
            drive = _drive(flasher, port, dry_run)
            if not dry_run:
                copy_to_drive(flasher, firmware / flasher.file, Path(drive))
            return ["cp", flasher.file, f"{drive}/"]
        command = _command(flasher, port, baud, dry_run)
        if not dry_run:
            require_flasher(board)
            advice = ("check the cable and --board, and that the port is free", flasher.hint)
            run_tool(command, firmware, "; ".join(filter(None, advice)))
    return command
