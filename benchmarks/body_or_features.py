"""Whether a body should win a tie with features, on motion data that did not suggest that rule.

Each fold is trained twice, with the trials' verdict overruled one way and the other. The verdict is
noted, which tells what each rule would have scored.
"""

import argparse
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

import edgetrain as et
from benchmarks.owners import uwave_takes
from benchmarks.published_data import find_file
from edgetrain.data.dataset import Dataset
from edgetrain.data.sources import from_recordings
from edgetrain.data.split import deal, hold_out
from edgetrain.planning import trials
from edgetrain.planning.validation import clearly_beats

FOLDS, LIMITS = 4, et.Limits(flash="8KiB")

Rule = Callable[[np.ndarray, np.ndarray], bool]  # of the body's losses and the features'
RULES: dict[str, Rule] = {
    "Features": lambda body, plain: False,
    "Features win a tie": clearly_beats,
    "A body wins a tie": lambda body, plain: not clearly_beats(plain, body),
    "A body": lambda body, plain: True,
}


class Run(NamedTuple):
    accuracy: float
    losses: tuple[np.ndarray, np.ndarray] | None  # None if the features left nothing to gain


def data_sets(folder: Path) -> Iterator[tuple[str, Dataset]]:
    takes, people, days, labels = uwave_takes(folder)
    first = days == "1"
    yield "uWave", from_recordings(list(takes[first]), list(labels[first]), groups=people[first])
    for name, inside in (("HMP", "Brush_teeth"), ("Air digits", "imu_complete_data_0_*")):
        yield name, et.read_data(find_file(folder, inside).parent).train


def overruled(rows: Dataset, unseen: Dataset, body_wins: bool) -> Run:
    with mock.patch.object(trials, "body_wins", return_value=body_wins) as verdict:
        model = et.train(rows, limits=LIMITS).model
    losses = verdict.call_args.args[:2] if verdict.called else None
    return Run(100 * et.evaluate(model, unseen)["accuracy"], losses)


def by_each_rule(rows: Dataset, unseen: Dataset) -> tuple[list[float], bool]:
    """The accuracies, and whether the trials ended in a tie."""
    plain, body = (overruled(rows, unseen, verdict) for verdict in (False, True))
    picks = [bool(body.losses and rule(*body.losses)) for rule in RULES.values()]
    return [(body if each else plain).accuracy for each in picks], picks[1] != picks[2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="searched for the data sets")
    parser.add_argument("--few", action="store_true", help="train on one fold, and test on three")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    print(f"| Accuracy, % | Ties | {' | '.join(RULES)} |\n|---|--:{'|--:' * len(RULES)}|")
    for name, data in data_sets(arguments.folder):
        parts = [hold_out(data, groups) for groups in deal(data, FOLDS, seed=0)]
        parts = [(one, rest) if arguments.few else (rest, one) for rest, one in parts]
        scores, ties = zip(*(by_each_rule(*each) for each in parts), strict=True)
        cells = " | ".join(f"{score:.1f}" for score in np.mean(scores, axis=0))
        print(f"| {name} | {sum(ties)} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
