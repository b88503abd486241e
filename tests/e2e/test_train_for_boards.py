"""From data to a running board, by the commands that a user types."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from edgetrain.memory.limits import Limits
from edgetrain.memory.plan import Extras
from firmware_gen.board import load_board
from firmware_gen.fit import board_limits
from tests.chips import ready_board
from tests.pages import Page

QUICK = ("--method", "set", "--epochs", 8)


@pytest.mark.parametrize("board", ["arduino-uno", "stm32vldiscovery"])  # those with least RAM
def test_digits_train_for_a_board_and_run_on_it(cli, board):
    ready_board(board)
    trained = cli.json("train", "digits", "--board", board, *QUICK, "-o", "model")
    assert trained["test"]["accuracy"] > 0.9
    verified = cli.json("verify", "model", "digits", "--board", board, "--limit", 25)
    assert (verified["samples"], verified["mismatches"]) == (25, 0)
    assert verified.get("instructions", verified.get("cycles")) > trained["weights"]
    footprint = cli.json("footprint", "model", "--board", board)
    measured = footprint["measured"]
    assert footprint["fits"]
    assert measured["model_flash_bytes"] == footprint["flash_bytes"] == trained["flash_bytes"]
    assert measured["model_ram_bytes"] == footprint["ram_bytes"] == trained["ram_bytes"]
    for size, ceiling in footprint["predicted"].items():
        assert 0 < measured[size] <= ceiling


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_a_model_that_fills_the_uno_still_runs(cli, precision):
    ready_board("arduino-uno")
    uno = ("--board", "arduino-uno")
    shape = ("--hidden", "200,100,100,90,80", "--precision", precision, "--epochs", 0)
    assert cli.json("train", "digits", *uno, *shape, "-o", "model")["flash_bytes"] > 20_000
    assert cli.json("verify", "model", "digits", *uno, "--limit", 3)["mismatches"] == 0


def test_a_board_sets_limits_and_tighter_ones_stand():
    uno, pi = load_board("arduino-uno"), load_board("pi-zero-2w")
    room = board_limits(uno, Limits(), Extras())
    assert board_limits(uno, Limits(5, 2000, 10**6), Extras()) == Limits(5, 2000, room.ram)
    assert board_limits(pi, Limits(), Extras()) == Limits(budget=128 << 20)
    assert board_limits(load_board("host"), Limits(), Extras()) == Limits()


def test_the_demo_falls_back_to_this_machine(cli, monkeypatch):
    which = shutil.which
    monkeypatch.setattr("shutil.which", lambda tool: None if "arm" in tool else which(tool))
    result = cli.json("demo")
    assert (result["board"], result["mismatches"]) == ("host", 0)
    assert "qemu-system-arm" in cli.stderr
    assert "install gcc-arm-none-eabi" in cli.error("demo", "--board", "microbit")


def test_pages_are_self_contained_and_keep_text_as_text(cli):
    labels, name = ["<script>a</script>", "$\\x{$ & é", "猫"], "<script>.safetensors"
    values = np.random.default_rng(0).normal(size=(90, 2))
    rows = (f"{a + 3 * (n % 3)},{b},{labels[n % 3]}" for n, (a, b) in enumerate(values))
    Path("data.csv").write_text("\n".join(["a,b,kind", *rows]))
    trained = cli.json("train", "data.csv", *QUICK, "-o", name, "--report", "training.html")
    cli("footprint", name, "--board", "host", "--html", "footprint.html")
    training, footprint = Page("training.html"), Page("footprint.html")
    for page in (training, footprint):
        assert "script" not in page.tags
        assert name in page.text
        assert f"{trained['flash_bytes']:,} B" in page.text
        assert "layer0" in page.charts["Chart: Flash by part"]
    assert set(labels) < set(training.charts["Chart: Confusion matrix"])
    assert {"Chart: Learning curve", "Chart: Degrees in layer0"} < training.charts.keys()
    assert "destroy" in cli.error("train", "data.csv", "-o", name, "--report", "data.csv")
    assert "destroy" in cli.error("footprint", name, "--html", name)
