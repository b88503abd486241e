"""Which model files a board answers to."""

import pytest
from msgspec.structs import replace

from edgetrain.bridge.identity import spec_identity
from edgetrain.bridge.port import BridgeError
from edgetrain.model.file import load_model, save_model
from edgetrain.model.model import Model
from firmware_gen.emulator import emulated
from firmware_gen.project import built
from firmware_gen.running.devices import connect
from tests.bridge.test_teaching import MODEL, write_rows
from tests.chips import ready_board

SPEC = MODEL.spec
RENAMED = replace(SPEC, schema=replace(SPEC.schema, classes=("x", "y", "z")))
FASTER = replace(SPEC, learning=replace(SPEC.learning, rate=2000))


@pytest.fixture(scope="module")
def firmware():
    with built(MODEL, board := ready_board("host")) as folder:
        yield board, folder


@pytest.fixture
def port(firmware):
    with emulated(*firmware) as emulation:
        yield emulation.port


@pytest.mark.parametrize("spec", [RENAMED, replace(SPEC, head="sigmoid"), FASTER])
def test_the_same_arrays_under_another_spec_are_another_model(port, spec):
    other = Model(spec, MODEL.arrays)
    with pytest.raises(BridgeError, match="holds another model"), connect(port, other):
        pass


def test_firmware_that_knows_only_its_hash_is_accepted(port, monkeypatch):
    monkeypatch.setattr("edgetrain.bridge.device._SPEC_IDENTITY", b"Z")  # which it refuses too
    with connect(port, MODEL) as device:
        assert device.spec_identity() is None


def test_the_identity_is_the_same_in_every_release(tmp_path):
    save_model(MODEL, tmp_path / "model")
    assert (
        spec_identity(load_model(tmp_path / "model"))
        == spec_identity(MODEL)
        == (1826169121, 1812913513)
    )


def test_a_pulled_model_is_still_known_after_more_lessons(cli, port):
    write_rows()
    for _ in range(2):
        cli("stream", "model", "rows.npz", "--port", port, "--learn", "--epochs", 1, "-o", "model")
        with connect(port) as device:
            device.learn([1] * 20, 1)
    assert cli.json("pull", "model", "--port", port, "-o", "model")["steps"] == 122
