"""What a chip saved after three lessons of a new class."""

from pathlib import Path

import edgetrain

HERE = Path(__file__).parent


def test_its_state_opens_whole():
    model = edgetrain.load_model(HERE / "class-means-2.safetensors")
    state = (HERE / "class-means-state-1.bin").read_bytes()
    learnt = edgetrain.with_chip_state(model, state)
    assert learnt.arrays["mean.count"].tolist() == [30, 30, 30, 3]
    assert edgetrain.chip_state(learnt) == state
