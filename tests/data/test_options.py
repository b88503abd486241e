import numpy as np
import pytest

from edgetrain import ReadOptions, Span, prepare
from edgetrain.errors import OptionError


def test_plain_slips_are_taken_as_meant():
    options = ReadOptions(["a", 2], "xy", missing="Drop", window=50, hop="1s", rate=np.float32(8))
    assert options == ReadOptions(
        "a,2", ("xy",), missing="drop", window=Span(50), hop=Span(1, True), rate=8
    )


@pytest.mark.parametrize(
    "given",
    [
        {"rate": -50},
        {"rate": np.nan},
        {"missing": "skip"},
        {"window": 0},
        {"channels": 1.5},
        {"decimal": ";"},
    ],
)
def test_a_wrong_option_is_named(given):
    with pytest.raises(OptionError, match=f"--{next(iter(given))} is"):
        ReadOptions(**given)


@pytest.mark.parametrize(
    "given",
    [
        {"test_fraction": 25},
        {"test_fraction": 1.0},
        {"test_fraction": np.nan},
        {"seed": -1},
        {"options": {}},
    ],
)
def test_a_wrong_argument_is_named(given):
    with pytest.raises(OptionError, match=f"{next(iter(given))} is"):
        prepare("digits", **given)


@pytest.mark.parametrize("flag", ["--rate", "--test-fraction"])
def test_nan_is_no_value_for_a_flag(cli, flag):
    assert flag in cli.error("train", "digits", "-o", "m", flag, "nan", code=2)
