"""The boards that share another's instruction set, and the Xtensa core."""

import struct
from pathlib import Path

import pytest

from edgetrain.learning.twin import Twin
from edgetrain.model.file import save_model
from firmware_gen.board import load_board
from firmware_gen.building.elf import read_elf
from firmware_gen.emulator import emulated
from firmware_gen.fit import predict_sizes
from firmware_gen.project import ELF, built
from firmware_gen.running.devices import connect
from firmware_gen.running.verify import verify, verify_built
from tests.chips import normal_rows, ready_board
from tests.random_bodies import EXAMPLES, random_body_model
from tests.random_models import random_model
from tests.trainable_models import lessons, plain, trainable

XTENSA = str(Path(__file__).with_name("xtensa") / "xtensa.toml")


def heavy(*values):
    return pytest.param(*values, marks=pytest.mark.heavy)


@pytest.mark.parametrize(
    ("name", "precision"),
    [
        ("nucleo-f401re", "int8"),
        ("nucleo-f411re", "float32"),
        heavy("pico-usb", "int8"),
        heavy("microbit-v2", "float32"),
    ],
)
def test_it_verifies_within_its_allowance(name, precision, heavy_tools):
    model, board = random_model((70, 12, 3), 0.2, precision), ready_board(name)
    with built(model, board) as firmware:
        linked = read_elf(firmware / ELF)
        result = verify_built(model, [normal_rows(model, 4)], board, firmware)
    predicted = predict_sizes(model, board)
    assert (result.samples, result.mismatches) == (4, [])
    assert linked.flash_bytes <= predicted.flash_bytes and linked.ram_bytes <= predicted.ram_bytes
    assert 40 < result.stack_bytes <= predicted.stack_bytes


@pytest.mark.heavy
def test_a_pico_learns_over_usb_and_saves_to_its_flash(heavy_tools):
    model, board = trainable((20, 8, 3)), ready_board("pico-usb")
    twin = Twin(model)
    with (
        built(model, board) as firmware,
        emulated(board, firmware) as pico,
        connect(pico.port, model, timeout=60) as device,
    ):
        for sample, label, _ in lessons(model, 5):
            device.learn(sample, label)
            twin.learn(sample, label)
        assert device.read_state() == twin.state()
        assert device.save()  # which reads back what it wrote


@pytest.mark.heavy
def test_the_pico_2s_image_is_one_that_its_boot_rom_takes(cli, heavy_tools):
    save_model(model := random_model((70, 12, 3)), "model")
    ready_board("pico-usb")
    result = cli.json("build", "model", "--board", "pico-2", "-o", "out")
    assert result["flash_bytes"] <= predict_sizes(model, load_board("pico-2")).flash_bytes
    blocks = list(struct.iter_unpack("<8I256s220xI", Path("out/firmware.uf2").read_bytes()))
    assert {block[7] for block in blocks} == {0xE48BFF59}  # RP2350, Arm, secure
    assert struct.pack("<I", 0xFFFFDED3) in b"".join(block[8] for block in blocks[:16])


@pytest.mark.heavy
@pytest.mark.parametrize(
    "make",
    [
        lambda: plain((10, 8, 3), precision="int8", window=True),
        lambda: random_body_model(EXAMPLES["pooled"], "int8"),
    ],
    ids=["window", "convolutions"],
)
def test_the_c_passes_on_an_xtensa_core(make, heavy_tools):
    result = verify(model := make(), [normal_rows(model, 4)], ready_board(XTENSA))
    assert (result.samples, result.mismatches) == (4, [])
