"""What tests that compile and emulate share."""

import atexit
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager

import numpy as np
import pytest

from firmware_gen.board import load_board
from firmware_gen.building.compile_cache import cached_objects
from firmware_gen.building.tools import MissingToolError, require_tool
from firmware_gen.needs import require_compiler, require_emulator

MICROCONTROLLERS = (
    "arduino-uno",
    "arduino-mega",
    "microbit",
    "netduino-plus-2",
    "stm32vldiscovery",
    "hifive1",
    "pico",
    "mps2-an386",
)
# One board for each. The others need only show that a model runs, and keeps to their allowance.
INSTRUCTION_SETS = ("arduino-uno", "microbit", "mps2-an386", "hifive1")

_ARDUINO_CORES = tempfile.TemporaryDirectory()  # of this process, as the builder takes no lock
atexit.register(_ARDUINO_CORES.cleanup)


@contextmanager
def _skipped_outside_ci():
    try:
        yield
    except MissingToolError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


def need(*tools):
    with _skipped_outside_ci():
        for tool in tools:
            require_tool(tool, "it with 'make setup'")


def ready_board(name):
    board = load_board(name)
    with _skipped_outside_ci():
        require_compiler(board)
        require_emulator(board)
    return board


def normal_rows(model, count, seed=0):
    shape = (count, model.spec.schema.inputs)
    return np.random.default_rng(seed).normal(0, 1.5, shape).astype(np.float32)


def run(*command, **options):
    """The output of a command that must succeed."""
    need(str(command[0]))
    done = subprocess.run(list(map(str, command)), capture_output=True, timeout=600, **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout


def link_with_driver(compiler, folder, driver):
    """Builds the export in `folder` with the cache's runtime, and returns the program."""
    need(compiler[0])
    sources = sorted(path.name for path in folder.glob("et*.c"))
    objects = cached_objects(compiler, sources, folder, "").values()
    run(*compiler, "-I.", driver, "model.c", "-xnone", *objects, "-lm", cwd=folder)
    return folder / "a.out"


@contextmanager
def emulate_command(*arguments):
    """Runs `edgetrain emulate`, and yields its process and port."""
    command = [sys.executable, "-m", "edgetrain", "emulate", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.terminate()


def build_sketch(folder, name, fqbn, example="Predict"):
    """Builds the example of the library in folder/libraries, and returns the firmware's folder."""
    (build := folder / "build").mkdir()
    run(
        "arduino-builder",
        *("-hardware", "/usr/share/arduino/hardware", "-hardware", "/usr/share/arduino-builder"),
        *("-tools", "/usr/bin", "-libraries", folder / "libraries", "-build-path", build),
        *("-build-cache", _ARDUINO_CORES.name),
        *("-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__"),
        *(
            "-fqbn",
            f"arduino:avr:{fqbn}",
            folder / "libraries" / name / f"examples/{example}/{example}.ino",
        ),
    )
    (build / f"{example}.ino.hex").rename(build / "firmware.hex")
    return build
