"""Which programs a board needs, and which are missing. `boards` waits for this, so it is light."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from edgetrain.errors import OptionError
from firmware_gen.board import Board, Build, Programmer, Qemu, Renode, Rp2040js, Simavr
from firmware_gen.building.tools import MissingToolError, require_tool

CLI = "arduino-cli"
USUAL_SDK = "/usr/src/pico-sdk"  # Debian 13's
RP2040JS = Path(sys.prefix, "node_modules", "rp2040js")

_INSTALL = "brew install arduino-cli  # or: winget install ArduinoSA.CLI, or see arduino.cc"
# Cores that arduino-cli finds only in their makers' own lists.
_CORE_LISTS = {
    "adafruit": "https://adafruit.github.io/arduino-board-index/package_adafruit_index.json",
    "esp32": "https://espressif.github.io/arduino-esp32/package_esp32_index.json",
    "esp8266": "https://arduino.esp8266.com/stable/package_esp8266com_index.json",
    "rp2040": "https://github.com/earlephilhower/arduino-pico/releases/download/global/"
    "package_rp2040_index.json",
    "Seeeduino": "https://files.seeedstudio.com/arduino/package_seeeduino_boards_index.json",
    "STMicroelectronics": "https://github.com/stm32duino/BoardManagerFiles/raw/main/"
    "package_stmicroelectronics_index.json",
    "teensy": "https://www.pjrc.com/teensy/package_teensy_index.json",
}


class MissingArduinoError(MissingToolError, OptionError):
    """`export` is the way round it, so it counts as wrong usage."""


def require_arduino_cli(_board: Board) -> None:
    try:
        require_tool(CLI, CLI)
    except MissingToolError:
        advice = "it from arduino.cc, or use 'edgetrain export' with the Arduino IDE"
        raise MissingArduinoError(CLI, advice, _INSTALL) from None


def core_of(board: Board) -> str:
    return ":".join(board.fqbn.split(":")[:2])


def core_command(board: Board) -> str:
    """The command that installs the board's core."""
    extra = _CORE_LISTS.get(board.fqbn.partition(":")[0])
    words = [CLI, "core", "install", core_of(board), *(["--additional-urls", extra] * bool(extra))]
    return shlex.join(filter(None, words))


def require_pico_sdk(_board: Board) -> None:
    sdk = Path(os.environ.get("PICO_SDK_PATH") or USUAL_SDK)
    if not (sdk / "pico_sdk_init.cmake").is_file():
        raise MissingToolError(
            "pico-sdk",
            "Debian 13's pico-sdk-source, or set PICO_SDK_PATH to a copy of version 2",
            "sudo apt install pico-sdk-source tinyusb-source  # or set PICO_SDK_PATH",
        )
    if not (Path(os.environ.get("PICO_TINYUSB_PATH") or sdk / "lib/tinyusb") / "src").is_dir():
        how = f"git -C {sdk} submodule update --init lib/tinyusb"
        raise MissingToolError("TinyUSB", f"it with '{how}', or Debian's tinyusb-source", how)
    require_tool("cmake", "cmake")


def require_compiler(board: Board) -> Build:
    if board.build is None:
        raise OptionError(
            f"{board.name} only sizes models; use 'edgetrain export' with the board's own tools"
        )
    require_tool(board.build.compiler, board.build.packages)
    require_tool("make", "make")
    if board.build.pico_board:
        require_pico_sdk(board)
    return board.build


def require_terminals() -> None:
    try:
        import tty  # noqa: F401
    except ImportError:
        raise MissingToolError(
            "Unix's pseudo-terminal, which emulators need,",
            "edgetrain under WSL, or use a real board with --port",
            "wsl --install",
        ) from None


def require_emulator(board: Board) -> None:
    if board.emulator:
        require_terminals()
    match board.emulator:
        case None:
            raise OptionError(f"{board.name} has no emulator; use a real board with --port")
        case Qemu(command=command, packages=packages):
            require_tool(command[0], packages)
        case Simavr():
            require_tool("cc", "gcc")
            probe = ["cc", "-E", "-include", "simavr/sim_avr.h", "-x", "c", os.devnull]
            if subprocess.run(probe, capture_output=True).returncode:
                raise MissingToolError("simavr", "libsimavr-dev")
        case Renode():
            if not shutil.which("renode"):
                how = "conda install -c conda-forge renode-cli"
                raise MissingToolError("renode", f"it from renode.io, or with '{how}'", how)
        case Rp2040js():
            require_tool("node", "nodejs and npm")
            if not RP2040JS.is_dir():
                how = f"npm install --prefix {shlex.quote(sys.prefix)} rp2040js@1.4"
                raise MissingToolError("rp2040js", f"it with '{how}'", how)


def require_flasher(board: Board) -> None:
    if isinstance(board.flasher, Programmer):
        require_tool(board.flasher.command[0], board.flasher.packages)


def installed_cores() -> set[str]:
    listing = subprocess.run([CLI, "core", "list", "--format", "json"], capture_output=True)
    with suppress(ValueError, TypeError, KeyError):  # versions before 0.35 print another shape
        return {core["id"] for core in json.loads(listing.stdout)["platforms"]}
    return set()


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
