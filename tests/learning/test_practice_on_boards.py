"""A practice on emulated chips: through losses of power and an update, and what it takes."""

import random
import threading
from contextlib import suppress

import numpy as np
import pytest

import edgetrain as et
from edgetrain.learning.course import practise
from edgetrain.learning.practice.examples import kept_in
from firmware_gen.emulator import emulated
from firmware_gen.fit import practice_on
from firmware_gen.project import built
from firmware_gen.running.devices import emulated_device
from tests.chips import ready_board
from tests.practising import CLASSES, accuracy, mover, moves, taught
from tests.sounds import mel_model
from tests.sparse_setup import blobs


def through_cuts(model, board, storage, work, rng):
    """Does `work` again after each loss of power, until it ends. Returns the count of those."""
    with built(model, board) as firmware:
        for cuts in range(40):
            with emulated_device(model, board, firmware, storage=storage) as device:
                timer = threading.Timer(rng.uniform(0, 0.1 * 1.7**cuts), device.emulation.cut_power)
                timer.start()
                with suppress(et.BridgeError):
                    result = work(device)
                    timer.cancel()
                    return cuts, result
    raise AssertionError("it never ended")


@pytest.mark.parametrize("name", ["mps2-an386", "microbit"])
def test_it_is_taught_loses_power_and_is_updated(name, tmp_path):
    board, storage, rng = ready_board(name), tmp_path / "storage", random.Random(0)
    old, new, (x, labels) = mover("last"), mover(seed=1), moves(6, 1, True)

    def learn(device):
        for n in range(len(kept_in(device.read_examples()).examples), len(x)):
            assert device.keep(x[n], labels[n]) == 0
        practise(device)
        return device.read_state()

    twin, (first_cuts, state) = (
        taught(old, x, labels),
        through_cuts(old, board, storage, learn, rng),
    )
    assert twin.practise() == 0 and state == twin.state()
    twin, (cuts, state) = et.Twin(new, twin.kept), through_cuts(new, board, storage, learn, rng)
    assert twin.practise() == 0 and state == twin.state() and first_cuts + cuts
    direct, tests = taught(new, x, labels), moves(25, 2, True)
    assert direct.practise() == 0
    assert accuracy(twin.model(), *tests) >= max(accuracy(direct.model(), *tests) - 0.02, 0.8)


@pytest.mark.parametrize("name", ["mps2-an386", "microbit"])
def test_the_footprint_of_a_practice_is_what_the_build_measures(name, cli):
    ready_board(name)
    et.save_model(mover(), "m")
    found = cli.json("footprint", "m", "--board", name)
    measured, practice = found["measured"], found["practice"]
    assert measured["model_ram_bytes"] == found["ram_bytes"] > practice["ram_bytes"] > 1000
    assert all(measured[each] <= size for each, size in found["predicted"].items())
    assert practice["longest_slice_milliseconds"] < practice["milliseconds"] / 100


def test_a_practice_on_sound_is_timed_too(cli):
    ready_board("mps2-an386")
    learning = et.LearningOptions("last", "fixed")
    et.save_model(et.make_trainable(mel_model(1024, 256, 256, 128), learning), "m")
    assert cli.json("footprint", "m", "--board", "mps2-an386")["practice"]["milliseconds"] > 0


def test_stream_says_what_the_lessons_gained_and_writes_the_model_even_if_turned_down(cli):
    ready_board("host")
    et.save_model(model := mover(), "m")
    for name, (x, labels) in (("lessons", moves(8, 1, True)), ("tests", moves(20, 2, True))):
        np.savez(name, X=x.reshape(len(x), -1, 3), y=np.take(CLASSES, labels))
    x, labels = moves(10, 1)
    np.savez("nonsense", X=x.reshape(40, -1, 3), y=np.random.default_rng(0).choice(CLASSES, 40))
    how = ("--board", "host", "--learn", "--test", "tests.npz", "-o", "learnt")
    found = cli.json("stream", "m", "lessons.npz", *how)
    assert found["before"]["accuracy"] < 0.7 < 0.85 < found["test"]["accuracy"]
    assert cli.json("stream", "m", "nonsense.npz", *how)["practice"]["verdict"] == "confused"
    assert et.chip_state(et.load_model("learnt")) == et.chip_state(model)


def test_an_emulators_storage_replaces_no_other_file(cli):
    et.save_model(mover(), "m")
    np.savez("rows", X=(x := moves(2, 1)[0]).reshape(len(x), -1, 3), y=CLASSES * 2)
    how = ("stream", "m", "rows.npz", "--storage")
    assert "m.storage" in cli.error(*how, "m", "--board", "host", code=2)
    assert "--port" in cli.error(*how, "m.storage", "--port", "loop://", code=2)


def test_stream_has_an_updated_board_on_a_port_practise(cli, tmp_path):
    board, storage, new = ready_board("mps2-an386"), tmp_path / "storage", mover(seed=1)
    with et.device_for(mover("last"), board, storage=storage) as device:
        for example in zip(*moves(6, 1, True), strict=True):
            device.keep(*example)
        assert practise(device).examples
    x, labels = moves(10, 2, True)
    et.save_model(new, "new")
    np.savez("later.npz", X=x, y=np.take(CLASSES, labels))
    with built(new, board) as firmware, emulated(board, firmware, storage=storage) as emulation:
        score = cli.json("stream", "new", "later.npz", "--port", emulation.port)["test"]
    assert score["accuracy"] > max(0.8, accuracy(new, x, labels) + 0.1)


@pytest.mark.parametrize("trainable", ["auto", "last", "all"])
def test_a_network_is_sized_so_that_its_practice_fits_the_storage(trainable):
    """The Nucleo's RAM holds a larger state than its two sectors can keep three times."""
    board, data = et.load_board("nucleo-f411re"), et.from_arrays(*blobs(300, 3, 8))
    options, learning = et.SparseOptions(method="set", epochs=1), et.LearningOptions(trainable)
    model = et.train(data, options, board=board, learning=learning).model
    assert practice_on(model, board).examples >= 10 * 8 and model.spec.learning.replay_rows
