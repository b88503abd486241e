"""Several models in one storage, and what earlier firmware left there."""

import ctypes
import random
import shutil
import struct
import zlib

import numpy as np
import pytest

from edgetrain.learning.state import chip_state
from edgetrain.learning.twin import Twin
from edgetrain.model.file import model_hash
from firmware_gen.writing.export import export_c
from tests.chips import run
from tests.learners import STRICT
from tests.learning.test_storage import ERROR_STATE, ERROR_STORAGE, MODEL, SLOT, Memory
from tests.trainable_models import trainable

MODELS = {"left": MODEL, "twin": MODEL, "small": trainable((6, 2, 3))}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, model in MODELS.items():
        export_c(model, folder, name)
    run("cc", *STRICT, "-shared", "-fPIC", *folder.glob("*.c"), "-o", folder / "models.so")
    return folder / "models.so"


class Firmware:
    """A copy of the library, so that it starts as after a reset."""

    def __init__(self, library, copy, memory):
        self.c, self.memory = ctypes.CDLL(str(shutil.copy(library, copy))), memory
        self.rng = np.random.default_rng(0)

    def state(self, name):
        state = ctypes.create_string_buffer(len(chip_state(MODELS[name])))
        self.c[f"{name}_read_state"](ctypes.c_size_t(0), state, ctypes.c_size_t(len(state)))
        return state.raw

    def learn(self, name):
        assert self.c[f"{name}_learn"]((ctypes.c_float * 6)(*self.rng.normal(size=6)), 1) >= 0
        return self.state(name)

    def save(self, name):
        return self.c[f"{name}_save"](ctypes.byref(self.memory))

    def load(self, name):
        self.c[f"{name}_factory_reset"]()
        return self.c[f"{name}_load"](ctypes.byref(self.memory)) or self.state(name)


@pytest.mark.parametrize("page", [1, 64])
def test_each_model_keeps_its_own_state_through_power_cuts(library, tmp_path, page):
    memory, rng = Memory(6 * (SLOT + -SLOT % page), page), random.Random(page)
    chip, kept = Firmware(library, tmp_path / "a", memory), dict.fromkeys(MODELS, ERROR_STATE)
    for _ in range(80):
        name = rng.choices(list(MODELS), (6, 1, 3))[0]
        memory.power = rng.choice([10**9, rng.randrange(2 * SLOT + page)])
        new, status = chip.learn(name), chip.save(name)
        assert status == 0 or memory.power < 0
        found = {each: chip.load(each) for each in MODELS}
        assert found == kept | {name: new} or (status and found == kept)
        kept = found
    assert len(set(kept.values()) - {ERROR_STATE}) == 3


def test_a_full_storage_is_refused_beside_a_neighbour_and_taken_from_a_model_that_is_gone(
    library, tmp_path
):
    chip = Firmware(library, tmp_path / "a", memory := Memory(2 * SLOT))
    kept = {name: (chip.learn(name), chip.save(name))[0] for name in ("left", "twin")}
    assert chip.learn("left") and chip.save("left") == ERROR_STORAGE
    assert {name: chip.load(name) for name in kept} == kept
    alone = Firmware(library, tmp_path / "b", memory)
    for _ in range(3):
        state = alone.learn("left")
        assert (alone.save("left"), alone.load("left")) == (0, state)


def test_a_slot_without_a_name_loads_and_is_spared(library, tmp_path):
    (learnt := Twin(MODEL)).learn(np.ones(6, np.float32), 2)
    slot = struct.pack("<II", 7, int(model_hash(MODEL), 16)) + learnt.state()
    chip = Firmware(library, tmp_path / "a", memory := Memory(4 * SLOT))
    memory.cells[SLOT : 2 * SLOT] = slot + struct.pack("<I", zlib.crc32(slot))
    for _ in range(20):
        assert chip.learn("small") and chip.save("small") == 0
    assert chip.load("left") == learnt.state()
    newer = chip.learn("left")
    assert (chip.save("left"), chip.load("left"), chip.load("twin")) == (0, newer, learnt.state())


@pytest.mark.parametrize("worn", [0, 5, 8, 40, SLOT - 1])
def test_a_worn_byte_is_passed_over(library, tmp_path, worn):
    chip = Firmware(library, tmp_path / "a", memory := Memory(3 * SLOT))
    memory.stuck = SLOT + worn
    for _ in range(8):
        state = chip.learn("left")
        assert (chip.save("left"), chip.load("left")) == (0, state)
