"""Twenty trainings under --latency: the limit, the planner's estimate, and what a board measures.

Run it from the checkout: python -m benchmarks.latency_limits
"""

import logging

import numpy as np
from msgspec.structs import replace

import edgetrain
from edgetrain import LearningOptions, Limits, SparseOptions
from edgetrain.data.dataset import Dataset
from edgetrain.model.schema import Window
from edgetrain.report.sections import cells
from edgetrain.report.terminal import print_table

CONV, FLOAT, LAST = {"body": "conv"}, {"precision": "float32"}, {"learning": "last"}
CASES = (  # data, board, milliseconds, and options
    ("digits", "arduino-uno", 2, {}),
    ("digits", "arduino-uno", 8, {"method": "dense"}),
    ("digits", "arduino-mega", 4, {}),
    ("digits", "microbit", 2, {}),
    ("digits", "mps2-an386", 0.5, {}),
    ("digits", "netduino-plus-2", 1, FLOAT),
    ("digits", "hifive1", 6, FLOAT),
    ("digits", "pico", 0.2, {}),
    ("digits", "stm32vldiscovery", 12, LAST),
    ("pictures", "mps2-an386", 4, CONV),
    ("pictures", "arduino-uno", 40, CONV),
    ("pictures", "hifive1", 12, CONV),
    ("table", "arduino-uno", 2, {}),
    ("table", "microbit", 1.5, {}),
    ("anomalies", "hifive1", 1.5, {}),
    ("anomalies", "arduino-mega", 4, {}),
    ("motion", "mps2-an386", 1.6, {}),
    ("motion", "arduino-uno", 32, {}),
    ("motion", "microbit", 20, CONV),
    ("motion", "netduino-plus-2", 8, CONV),
)


def data_sets() -> dict[str, Dataset]:
    digits, rng = edgetrain.read_data("digits").train, np.random.default_rng(0)
    table = rng.normal(size=(600, 12)) * np.geomspace(0.1, 100, 12)
    pace = np.arange(300) % 3
    waves = np.sin(np.arange(48)[:, None] * (1 + pace[:, None, None]) / 4 + rng.random((300, 1, 3)))
    motion = edgetrain.from_arrays(waves.reshape(300, -1), pace, "classify")
    return {
        "digits": digits,
        "pictures": Dataset(replace(digits.schema, shape=(8, 8, 1)), digits.x, digits.y),
        "table": edgetrain.from_arrays(table, np.sin(table[:, 3]) + table[:, 0], "regress"),
        "anomalies": edgetrain.from_arrays(table, task="anomaly"),
        "motion": Dataset(replace(motion.schema, window=Window(48, 48)), motion.x, motion.y),
    }


def main() -> None:
    logging.basicConfig(level=logging.WARNING)
    sets, rows = data_sets(), []
    for name, board, limit, given in CASES:
        options = {"method": "set", "body": "none", "epochs": 1, "augment": "none"} | given
        learning = LearningOptions("last") if options.pop("learning", None) else None
        limits = Limits(latency=limit / 1000)
        try:
            result = edgetrain.train(
                sets[name], SparseOptions(**options), limits, board=board, learning=learning
            )
        except edgetrain.EdgetrainError as refusal:
            print(f"{name} on {board}: {refusal}", flush=True)
            continue
        estimate, measured = (
            result.speed[key] for key in ("estimated_milliseconds", "milliseconds")
        )
        times = (f"{each:.3f}" for each in (limit, estimate, measured))
        said = ", ".join((name, *given.values()))
        rows.append(
            cells(said, board, result.model.spec.weights, *times, f"{estimate / measured - 1:+.1%}")
        )
    print_table(("Model", "board", "weights", "limit, ms", "estimate", "measured", "error"), rows)


if __name__ == "__main__":
    main()
