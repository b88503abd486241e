"""Runs the commands that the examples show."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.chips import ready_board, run

EXAMPLES = Path(__file__).parents[2] / "examples"


def follow(cli, example, **added):
    """What each edgetrain command of the example's first block printed, as JSON."""
    block = re.search(r"```sh\n(.*?)```", (EXAMPLES / example / "README.md").read_text(), re.S)[1]
    results = {}
    for program, command, *arguments in map(shlex.split, block.replace("\\\n", "").splitlines()):
        if "--board" in arguments:
            ready_board(arguments[arguments.index("--board") + 1])
        if program == "python":
            run(sys.executable, EXAMPLES / example / command, *arguments)
        elif program == "edgetrain":
            results[command] = cli.json(command, *arguments, *added.get(command, ()))
    return results


def test_gestures(cli):
    results = follow(cli, "gestures")
    assert results["train"]["test"]["samples"] == 30
    assert results["train"]["test"]["accuracy"] > 0.9
    assert (results["verify"]["samples"], results["verify"]["mismatches"]) == (20, 0)


def test_vibration(cli):
    results = follow(cli, "vibration")
    assert results["train"]["test"]["false_alarms"] == pytest.approx(0.01, abs=0.03)
    assert results["eval"]["auc"] > 0.98
    assert results["eval"]["detected"] > 0.9
    assert (results["verify"]["samples"], results["verify"]["mismatches"]) == (5, 0)


@pytest.mark.parametrize(
    ("shorter", "psnr"), [(("--epochs", 2), 15), pytest.param((), 25, marks=pytest.mark.heavy)]
)
def test_denoise(cli, shorter, psnr):
    results = follow(cli, "denoise", onn=shorter)
    assert results["onn"]["test"]["psnr_db"] > psnr
    assert results["onn"]["ram_bytes"] <= 32 * 1024
    assert (results["verify"]["samples"], results["verify"]["mismatches"]) == (2, 0)
