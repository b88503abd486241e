"""--fqbn, through the real arduino-cli and Debian's AVR core."""

from pathlib import Path

import pytest

from edgetrain.learning.twin import Twin
from edgetrain.model.file import save_model
from firmware_gen.board import arduino_board
from firmware_gen.emulator import emulated
from firmware_gen.project import built
from firmware_gen.running.devices import connect
from tests.chips import emulate_command, need, ready_board, run
from tests.random_models import random_model
from tests.trainable_models import lessons, trainable

pytestmark = pytest.mark.heavy
UNO = ("--fqbn", "arduino:avr:uno")


@pytest.fixture(autouse=True)
def model(cli, heavy_tools):
    need("arduino-cli")
    ready_board("arduino-uno")
    save_model(random_model((64, 12, 10)), "model")


def test_a_built_sketch_has_the_cores_own_sizes_and_builds_by_itself(cli):
    result = cli.json("build", "model", *UNO, "-o", "out")
    text, data, bss = map(int, run("avr-size", "out/firmware.elf").splitlines()[1].split()[:3])
    assert (result["flash_bytes"], result["ram_bytes"]) == (text + data, data + bss)
    assert Path("out/firmware/serial_port.cpp").exists()
    fix = "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__"
    run("arduino-cli", "compile", *UNO, "--build-property", fix, "out/firmware")


def test_it_uploads_through_the_bootloader_and_verifies(cli):
    with emulate_command("--board", "arduino-uno") as (_, port):
        cli("flash", "model", *UNO, "--port", port)
        result = cli.json("verify", "model", "digits", *UNO, "--port", port, "--limit", 10)
    assert (result["samples"], result["mismatches"]) == (10, 0)


def test_it_learns_and_keeps_that_through_a_reset():
    model, board = trainable((20, 8, 3)), arduino_board(UNO[1])
    twin = Twin(model)
    with built(model, board) as firmware, emulated(board, firmware) as uno:
        with connect(uno.port, model, timeout=60) as device:
            for sample, label, _ in lessons(model, 20):
                device.learn(sample, label)
                twin.learn(sample, label)
            assert device.save()
        with connect(uno.port, timeout=60) as device:  # opening the port resets it
            assert device.read_state() == twin.state()


def test_a_model_that_fills_the_uno_still_learns_there(cli):
    cli("train", "digits", "--board", "arduino-uno", "--trainable", "all", "--epochs", 0, "-o", "m")
    assert cli.json("verify", "m", "digits", *UNO, "--limit", 3)["mismatches"] == 0


def test_a_native_usb_board_builds(cli):
    assert cli.json("build", "model", "--fqbn", "arduino:avr:leonardo", "-o", "out")["flash_bytes"]


def test_what_cannot_be_built_says_what_would_help(cli):
    build = ("build", "model", "-o", "out")
    assert "arduino-cli core install esp32:esp32 " in cli.error(*build, "--board", "esp32-s3")
    assert "board listall" in cli.error(*build, "--fqbn", "arduino:avr:nonesuch")
    save_model(random_model((200, 200, 10), 1), "model")
    assert "too much flash" in cli.error(*build, *UNO)
    assert not Path("out").exists()
    assert "\n  arduino-cli core install arduino:renesas_uno\n" in cli("doctor")
