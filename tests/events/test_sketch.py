"""The example sketch of a window model, on an emulated Uno with sensors."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from msgspec import structs

import edgetrain as et
from edgetrain.model.schema import Window
from tests.chips import build_sketch, ready_board, run
from tests.events.test_normal_states import machine
from tests.gesture_takes import deciding, restless

POWER_CUT = [65535]


def sketch_run(model, folder, readings):
    """The lines printed, the extremes of the cycles between samples, and the RAM never used."""
    ready_board("arduino-uno")
    et.export_arduino(model, folder / "wand.zip", "wand")
    zipfile.ZipFile(folder / "wand.zip").extractall(folder / "libraries")
    firmware = build_sketch(folder, "wand", "uno") / "firmware.hex"
    run("cc", "-O1", Path(__file__).with_name("sensors.c"), "-lsimavr", "-o", folder / "uno")
    content = np.asarray(readings, "<u2").tobytes()
    text = run(folder / "uno", firmware, model.spec.schema.channels, input=content).decode()
    *lines, figures = filter(None, text[text.index("ready") :].splitlines())
    return lines, *map(int, figures.split())


def test_it_samples_while_it_decides_and_prints_pythons_events(tmp_path):
    model = deciding("float32")
    schema = structs.replace(model.spec.schema, window=Window(16, 4, 250))
    arrays = {"channel.offset": np.full(2, 512, "f4"), "channel.scale": np.full(2, 2, "f4")}
    model = replace(
        model, spec=structs.replace(model.spec, schema=schema), arrays=model.arrays | arrays
    )
    readings = (512 + 50 * restless(303)).clip(0, 1023).round()
    lines, fewest, most, _ = sketch_run(model, tmp_path, readings)
    expected = [each["label"] for each in et.Live(model, events=True).push(readings)]
    assert lines == ["ready", *expected] and len(expected) > 3
    assert 64_000 - 400 < fewest <= most < 64_000 + 400


@pytest.mark.heavy
def test_a_new_model_learns_saves_and_names_a_fault_after_a_power_cut(tmp_path):
    model = et.new_anomaly_model(3, 200, 100, 1024, hop=600, board=et.load_board("arduino-uno"))
    assert model.spec.features.merge == 1  # merged samples would hide the rattle at 72 Hz
    normal, faulty = (
        400 + 100 * machine(31, count, seed, rattle)
        for count, seed, rattle in [(195, 0, 0), (2, 1, 0.5)]
    )
    readings = np.concatenate([normal.ravel(), POWER_CUT, normal[:600].ravel(), faulty.ravel()])
    lines, *_, untouched = sketch_run(model, tmp_path, readings)
    assert lines[:3] == ["ready", "learning", "saved"] and lines[-3] == "ready"
    assert 0 < float(lines[-2]) < 1 and untouched > 16
    assert lines[-1].endswith("anomaly: channel 1 is higher near 71.4 Hz")
