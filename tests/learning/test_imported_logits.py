"""A classifier that was imported without its softmax learns, and still gives logits."""

import numpy as np
import pytest
from msgspec.structs import replace

import edgetrain
from edgetrain.model.model import Model
from tests.chips import normal_rows, ready_board
from tests.random_models import random_model


@pytest.mark.parametrize("arithmetic", ["fixed", "float"])
@pytest.mark.parametrize("replay", [0, None])
def test_it_predicts_as_before_and_learns(arithmetic, replay):
    plain = random_model((4, 6, 3), 1, "float32", "linear")
    schema = replace(plain.spec.schema, task="classify", classes=("a", "b", "c"), targets=("y",))
    plain = Model(replace(plain.spec, schema=schema), plain.arrays)
    options = edgetrain.LearningOptions(arithmetic=arithmetic, replay=replay, chip_rate=0.02)
    model, rows = edgetrain.make_trainable(plain, options), normal_rows(plain, 300)
    before, after = ([out for _, out in edgetrain.predict(m, rows)] for m in (plain, model))
    np.testing.assert_allclose(after, before, atol=0.05)
    with edgetrain.device_for(model, ready_board("host")) as device:
        assert device.predict(rows[0]).outputs == pytest.approx(after[0], abs=1e-4)
        hits = [device.learn(row, row[:3].argmax()).result == row[:3].argmax() for row in rows]
    assert np.mean(hits[-100:]) > 0.75
