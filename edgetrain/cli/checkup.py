"""What `doctor` looks at. Nothing here changes the machine or opens a port."""

import importlib.metadata
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from edgetrain import __version__
from edgetrain.bridge.port import comports
from edgetrain.data.row_file import scratch_folder
from edgetrain.errors import EdgetrainError
from firmware_gen.board import board_names, load_board
from firmware_gen.needs import CLI, core_command, core_of, installed_cores, needs

_LEAST_SCRATCH = 256 << 20


class Finding(NamedTuple):
    subject: str
    found: str
    fix: str | None = None  # a command, if something is amiss
    essential: bool = False  # to training


def _software() -> Iterator[Finding]:
    yield Finding("edgetrain", __version__)
    yield Finding("Python", f"{platform.python_version()} on {platform.machine()}")
    if sys.maxsize < 2**32:
        yield Finding("System", "32-bit", "rpi-imager  # write 64-bit Raspberry Pi OS", True)
    for requirement in importlib.metadata.requires("edgetrain") or ():
        name, extra = re.split(r"[^\w-]", requirement)[0], requirement.partition("extra == ")[2]
        is_for_others = "sys_platform" in requirement and sys.platform not in requirement
        if extra not in ('"dev"', '"bench"') and not is_for_others:
            try:
                yield Finding(name, importlib.metadata.version(name))
            except importlib.metadata.PackageNotFoundError:
                fix = f"{sys.executable} -m pip install {name}"
                yield Finding(name, "missing, optional" if extra else "missing", fix, not extra)


def _folders() -> Iterator[Finding]:
    try:
        from edgetrain.training.optimizer import update

        yield Finding("Compiled kernels", f"kept in {update.stats.cache_path}")
    except EdgetrainError:
        fix = "export NUMBA_CACHE_DIR=A_WRITABLE_FOLDER"
        yield Finding("Compiled kernels", "nowhere to keep them", fix, True)
    except ImportError as error:
        fix = f"{sys.executable} -m pip install --force-reinstall numba"
        yield Finding("Compiled kernels", str(error).splitlines()[0], fix, True)
    free = shutil.disk_usage(folder := scratch_folder()).free
    move = "export TMPDIR=A_FOLDER_WITH_ROOM" if free < _LEAST_SCRATCH else None
    yield Finding("Room for data", f"{free / 2**30:.1f} GiB in {folder}", move)


def _version(tool: str) -> str:
    if not shutil.which(tool):  # a library
        return "installed"
    flag = {"avrdude": "-?", CLI: "version"}.get(tool, "--version")
    said = subprocess.run([tool, flag], capture_output=True, text=True, errors="replace")
    return next(iter(re.findall(r"\d+(?:\.\d+)+", said.stdout + said.stderr)), "installed")


def _tools() -> Iterator[Finding]:
    users: dict[tuple[str, str | None], list[str]] = {}
    cores = installed_cores() if shutil.which(CLI) else None
    for board in map(load_board, board_names()):
        for tool, missing in needs(board).items():
            users.setdefault((tool, missing.command if missing else None), []).append(board.name)
        if board.takes_sketch and cores is not None:
            install = None if core_of(board) in cores else core_command(board)
            users.setdefault((f"Core {core_of(board)}", install), []).append(board.name)
    for (tool, fix), boards in users.items():
        found = "missing" if fix else _version(tool)
        yield Finding(tool, f"{found}, for {', '.join(boards)}", fix)


def _ports() -> Iterator[Finding]:
    ports = sorted(comports())
    for port in ports:
        if sys.platform == "win32" or os.access(port.device, os.R_OK | os.W_OK):
            yield Finding(port.device, port.description)
        elif Path(port.device).exists():
            group = Path(port.device).group()
            fix = f"sudo usermod -aG {group} $USER  # then log in again"
            yield Finding(port.device, f"{port.description}; no permission", fix)
    if not ports:
        yield Finding("Serial ports", "none; a board needs a data cable")


def check_up() -> list[Finding]:
    return [*_software(), *_folders(), *_tools(), *_ports()]
