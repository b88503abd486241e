"""Emulated boards. Each but Renode is a process whose standard input and output are the UART."""

import ctypes
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from edgetrain.bridge.device import StackOverflowError
from edgetrain.errors import EdgetrainError, OptionError
from edgetrain.files import write_file
from firmware_gen.board import Board, Native, Qemu, Renode, Rp2040js, Simavr
from firmware_gen.building.compile_cache import cached_objects
from firmware_gen.building.elf import avr_variables_end
from firmware_gen.building.tools import MissingToolError, run_tool, telling_line
from firmware_gen.needs import RP2040JS, require_emulator
from firmware_gen.project import ELF
from firmware_gen.running.cycles import CycleCounter, cycle_counter
from firmware_gen.text import PACKAGE

_RUNNERS = PACKAGE / "emulators"
_PR_SET_PDEATHSIG = 1
_RENODE_SECONDS = 180
_STORAGE = "storage.bin"  # in the folder where an emulator runs; the host board names it too


@dataclass(frozen=True)
class Emulation:
    port: str
    process: subprocess.Popen
    cut_power: Callable[[], None]  # from any thread; leaving `emulated` does it too
    cycles: CycleCounter | None


def _image(firmware: Path, name: str) -> str:
    return str((firmware / name if firmware.is_dir() else firmware).absolute())


def _simavr_command(emulator: Simavr, firmware: Path | None, scratch: Path) -> list[str]:
    bootloader = emulator.bootloader if Path(emulator.bootloader).is_file() else ""
    if not firmware and not bootloader:
        raise MissingToolError("the board's bootloader", "arduino-core-avr")
    shutil.copy(_RUNNERS / "simavr.c", scratch)
    advice = "install libsimavr-dev"
    (runner,) = cached_objects(["cc", "-O2"], ["simavr.c"], scratch, advice).values()
    run_tool(["cc", runner, "-lsimavr", "-o", "simavr"], scratch, advice)
    image = _image(firmware, "firmware.hex") if firmware else ""
    pace = "real" if firmware and firmware.is_file() else "full"  # a sketch keeps time
    limit = avr_variables_end(firmware / ELF) if firmware and (firmware / ELF).is_file() else 0
    chip = [emulator.mcu, str(emulator.hertz)]
    return [str(scratch / "simavr"), *chip, pace, bootloader, image, str(limit)]


def _renode_command(platform: Path, image: str, scratch: Path, storage_at: int) -> list[str]:
    """Its scripts cannot quote every path, so it gets copies in the folder where it runs."""
    shutil.copy(platform, scratch / "board.repl")
    shutil.copy(image, scratch / ELF)
    script = (_RUNNERS / "renode.resc").read_text("utf-8")
    loading = f"sysbus LoadBinary $ORIGIN/{_STORAGE} {storage_at:#x}\n" if storage_at else ""
    (scratch / "renode.resc").write_text(f"{script}{loading}start\n", "utf-8")
    return ["renode", "--disable-gui", "--console", "--plain", str(scratch / "renode.resc")]


def _renode_port(process: subprocess.Popen, scratch: Path) -> str:
    """Renode makes a pseudo-terminal of its own, before the script starts the machine."""
    deadline = time.monotonic() + _RENODE_SECONDS
    while "Starting emulation" not in (said := (scratch / "log").read_text("utf-8", "replace")):
        if process.poll() is not None or "error" in said.lower() or time.monotonic() > deadline:
            raise EdgetrainError(f"renode did not start: {telling_line(said)}; check its platform")
        time.sleep(0.05)
    return os.path.realpath(scratch / "port")


def _command(board: Board, firmware: Path | None, scratch: Path, storage_at: int) -> list[str]:
    """`storage_at` is the address for the storage's file, or 0."""
    emulator = board.emulator
    if isinstance(emulator, Simavr) and (firmware or emulator.bootloader):
        return _simavr_command(emulator, firmware, scratch)
    if firmware is None:
        raise OptionError(f"{board.name} has no bootloader to wait in; give a MODEL")
    if isinstance(emulator, Qemu):
        fixed = ["-display", "none", "-monitor", "none", "-serial", "stdio"]
        if storage_at:
            fixed += ["-device", f"loader,file={_STORAGE},addr={storage_at:#x},force-raw=on"]
        return [*emulator.command, *fixed, "-kernel", _image(firmware, ELF)]
    if isinstance(emulator, Rp2040js):
        return [
            "node",
            str(_RUNNERS / "rp2040.cjs"),
            str(RP2040JS),
            _image(firmware, "firmware.uf2"),
            "usb" if emulator.usb else "uart",
        ]
    if isinstance(emulator, Renode):
        platform = board.source(emulator.platform)
        return _renode_command(platform, _image(firmware, ELF), scratch, storage_at)
    return [_image(firmware, ELF)]


def _die_with_parent() -> Callable[[], object]:
    """Looked up before the fork, where another thread cannot be holding the loader's lock."""
    return partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, signal.SIGKILL)


def with_working_storage(board: Board) -> Board:
    """The board with an emulator that can write to its storage."""
    own = board.storage and board.storage.emulator
    return msgspec.structs.replace(board, emulator=own) if own else board


def can_keep_storage(board: Board) -> bool:
    """Whether its emulator can take a storage's contents from a file, and give them back."""
    emulator = with_working_storage(board).emulator
    is_mapped = board.storage and board.storage.address and isinstance(emulator, Qemu | Renode)
    return bool(is_mapped or (board.storage and isinstance(emulator, Native)))


def _put_in(board: Board, kept: Path, scratch: Path) -> int:
    """Gives the emulator the storage's contents, and returns their address, or 0 for a file."""
    storage, content = board.storage, kept.read_bytes() if kept.exists() else b""
    is_mapped = not isinstance(board.emulator, Native)
    if not storage or not can_keep_storage(board):
        raise OptionError(f"the emulator of {board.name} cannot keep a storage; try mps2-an386")
    if len(content) > storage.size:
        raise EdgetrainError(f"{kept} is too large to be a storage of {board.name}; name another")
    (scratch / _STORAGE).write_bytes(content.ljust(storage.size if is_mapped else 0, b"\xff"))
    return storage.address


def _last_words(board: Board) -> bytes:
    """For the emulator's monitor: halt, write the storage to its file, and end."""
    assert board.storage
    start, size = board.storage.address, board.storage.size
    if isinstance(board.emulator, Qemu):
        return f'stop\nmemsave {start} {size} "{_STORAGE}"\nquit\n'.encode()
    content = f"self.Machine.SystemBus.ReadBytes({start}, {size})"
    saving = f"import System; System.IO.File.WriteAllBytes('{_STORAGE}', {content})"
    return f'pause\npython "{saving}"\nquit\n'.encode()


@contextmanager
def emulated(
    board: Board, firmware: Path | None, storage: Path | None = None
) -> Iterator[Emulation]:
    """Runs a built project's folder, or a user's own image, or else the board's bootloader.

    `storage` is a file that holds the board's storage while the power is off. It need not exist.
    """
    board = with_working_storage(board) if storage else board
    require_emulator(board)
    import tty

    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="edgetrain-")))
        storage_at = _put_in(board, storage, scratch) if storage else 0
        command = _command(board, firmware, scratch, storage_at)
        cycles = cycle_counter(board, firmware / ELF, scratch) if firmware else None
        command += cycles.arguments if cycles else ()
        monitor, their_monitor = (stack.enter_context(end) for end in socket.socketpair())
        if isinstance(board.emulator, Qemu):
            command += ["-chardev", f"socket,id=own,fd={their_monitor.fileno()}", "-mon", "own"]
        log = stack.enter_context((scratch / "log").open("w+", encoding="utf-8", errors="replace"))
        board_end, user_end = os.openpty()
        stack.callback(os.close, user_end)  # held open, so that users may come and go
        tty.setraw(user_end)
        is_renode = isinstance(board.emulator, Renode)
        with os.fdopen(board_end, "rb") as uart:
            process = subprocess.Popen(
                command,
                stdin=their_monitor.fileno() if is_renode else uart,
                stdout=log if is_renode else uart,
                cwd=scratch,
                stderr=log,
                pass_fds=[their_monitor.fileno()],
                start_new_session=True,  # Ctrl-C is for us to handle
                preexec_fn=_die_with_parent() if sys.platform == "linux" else None,
            )
        stack.callback(process.wait)
        stack.callback(process.kill)
        is_simavr = isinstance(board.emulator, Simavr)
        while is_simavr and process.poll() is None and not os.fstat(log.fileno()).st_size:
            time.sleep(0.002)  # until it speaks, it would not see its port being opened
        port = _renode_port(process, scratch) if is_renode else os.ttyname(user_end)
        is_cut, cutting = threading.Event(), threading.Lock()

        def cut_power() -> None:
            with cutting:
                if is_cut.is_set():
                    return
                is_cut.set()
                if storage_at and process.poll() is None:
                    monitor.sendall(_last_words(board))
                    process.wait(_RENODE_SECONDS)
                process.kill()
                process.wait()
                if storage:
                    write_file(storage, (scratch / _STORAGE).read_bytes())

        stack.callback(cut_power)
        try:
            yield Emulation(port, process, cut_power, cycles)
        except (EdgetrainError, OSError) as error:
            if is_cut.is_set():
                raise
            try:
                process.wait(0.2)
            except subprocess.TimeoutExpired:
                raise error from None
            log.seek(0)
            if "the stack overflowed" in (said := log.read()):
                raise StackOverflowError(board.name) from error
            raise EdgetrainError(
                f"the emulator of {board.name} stopped: {telling_line(said)}; "
                "check the board's file and the firmware"
            ) from error
