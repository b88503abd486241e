import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from edgetrain.errors import ModelError
from edgetrain.model import container
from edgetrain.model.file import load_model, save_model
from edgetrain.model.model import Model
from tests.random_models import random_model

MODEL = random_model([20, 9, 3])


def test_a_model_comes_back_whole_even_from_strided_arrays(tmp_path):
    strided = {name: np.repeat(array, 2)[::2] for name, array in MODEL.arrays.items()}
    save_model(Model(MODEL.spec, strided, {"seed": 3}), tmp_path / "m")
    loaded = load_model(tmp_path / "m")
    assert (loaded.spec, loaded.origin) == (MODEL.spec, {"seed": 3})
    np.testing.assert_equal(dict(loaded.arrays), dict(MODEL.arrays))


def test_any_cut_or_flipped_bit_is_refused_or_harmless(tmp_path):
    path = tmp_path / "m"
    save_model(MODEL, path)
    whole = path.read_bytes()
    for n, byte in enumerate(whole):
        path.write_bytes(whole[:n])
        with pytest.raises(ModelError):
            load_model(path)
        path.write_bytes(whole[:n] + bytes([byte ^ 1 << n % 8]) + whole[n + 1 :])
        try:
            loaded = load_model(path)
        except ModelError:
            continue
        assert loaded.spec == MODEL.spec
        np.testing.assert_equal(dict(loaded.arrays), dict(MODEL.arrays))


def test_foreign_and_newer_files_are_told_apart(tmp_path):
    safetensors.numpy.save_file({"w": np.zeros(3)}, tmp_path / "foreign")
    container.write(tmp_path / "newer", "model", 99, {}, {})
    container.write(tmp_path / "other", "checkpoint", 1, {}, {})
    expected = {
        "foreign": "not written by edgetrain",
        "newer": "update",
        "other": "is a checkpoint",
    }
    for name, message in expected.items():
        with pytest.raises(ModelError, match=message):
            load_model(tmp_path / name)


@given(
    name=st.sampled_from(["layer0.source", "layer0.row_start", "layer1.source", "layer1.shift"]),
    place=st.integers(0, 100),
    value=st.integers(60, 255),
)
def test_an_index_out_of_bounds_never_makes_a_model(name, place, value):
    broken = MODEL.arrays[name].copy()
    broken[place % len(broken)] = value
    with pytest.raises(ModelError, match=name):
        Model(MODEL.spec, {**MODEL.arrays, name: broken})
