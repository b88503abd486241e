"""The Arduino example, on an emulated Uno whose buttons are pressed."""

import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

from edgetrain.model.model import Model
from firmware_gen.writing.export import export_arduino
from tests.chips import build_sketch, ready_board, run
from tests.trainable_models import trainable

LEFT, RIGHT = "4500 500", "500 4500"


def built_sketch(model, folder):
    ready_board("arduino-uno")
    export_arduino(model, folder / "knobs.zip", "knobs")
    zipfile.ZipFile(folder / "knobs.zip").extractall(folder / "libraries")
    return build_sketch(folder, "knobs", "uno", "Learn") / "firmware.hex"


def test_it_learns_from_buttons_and_remembers_without_power(tmp_path):
    model = trainable((2, 2), density=1, replay=2)
    arrays = {
        "input.offset": np.full(2, 512, np.float32),
        "input.scale": np.full(2, 1 / 200, np.float32),
        "layer0.weight": np.zeros(4, np.float32),
        "layer0.bias": np.array([0.125, 0], np.float32),
    }
    firmware = built_sketch(Model(model.spec, model.arrays | arrays), tmp_path)
    run("cc", Path(__file__).with_name("buttons.c"), "-lsimavr", "-o", tmp_path / "buttons")
    scenes = [
        (f"0 0 {RIGHT} 120", 0),  # it knows nothing
        (f"0 2 {LEFT} 150", 0),
        (f"0 3 {RIGHT} 300", 1),
        (f"0 0 {RIGHT} 400", 1),
        (f"1 0 {RIGHT} 120", 1),  # after a power cut
        (f"0 0 {LEFT} 120", 0),
        (f"1 2 {RIGHT} 400", 0),  # told to forget
        (f"1 0 {RIGHT} 120", 0),
    ]
    script = "\n".join(scene for scene, _ in scenes).encode()
    shown = re.findall(rb"LED (\d)", run(tmp_path / "buttons", firmware, input=script))
    assert list(map(int, shown)) == [led for _, led in scenes]


@pytest.mark.parametrize("how", [{"head": "linear"}, {"head": "anomaly", "window": True}])
def test_it_builds_for_the_other_tasks(how, tmp_path):
    assert built_sketch(trainable((10, 3, 10), **how), tmp_path).stat().st_size
