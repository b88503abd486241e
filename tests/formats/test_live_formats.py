"""A stored decision and stored normal states go on meaning what they did."""

import json
from pathlib import Path

import numpy as np

import edgetrain as et

HERE = Path(__file__).parent
_STEPS = np.arange(1200)[:, None]
SAMPLES = np.sin(_STEPS * (0.05, 0.021)) * 3 + np.sin(_STEPS * 1.7) * (_STEPS // 50 % 4)


def observed():
    deciding, blank = (
        et.load_model(HERE / f"{name}-2.safetensors") for name in ("events", "states")
    )
    learnt = et.with_chip_state(blank, (HERE / "states-chip-state-1.bin").read_bytes())
    return {
        "events": [
            [each["sample"], each["label"]] for each in et.Live(deciding, True).push(SAMPLES)
        ],
        "scores": [each["outputs"][0] for each in et.Live(learnt).push(SAMPLES)],
    }


def test_they_give_the_events_and_scores_that_they_gave():
    assert observed() == json.loads((HERE / "live.json").read_text())
