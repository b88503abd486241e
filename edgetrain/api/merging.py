"""The public call that merges, from files or from what is in memory."""

import os
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from edgetrain import arguments
from edgetrain.api.answers import evaluate
from edgetrain.data.dataset import Dataset
from edgetrain.errors import ForeignStateError, ModelError
from edgetrain.learning.convert import as_on_a_computer
from edgetrain.learning.merging import Merged, Source, merged
from edgetrain.learning.rules import learns, rule_of
from edgetrain.learning.state import chip_state
from edgetrain.model.file import load_model
from edgetrain.model.model import Model
from edgetrain.outputs import MODEL
from edgetrain.public_rules import a_dataset, a_model
from edgetrain.report.scores import figures

_MOST_BYTES = 1 << 26  # of a file that could be any model's state
Learnt = Model | bytes | str | os.PathLike[str]


class WorseMergeError(ModelError):
    def __init__(self, result: Merged) -> None:
        assert result.before and result.test
        self.result = result
        super().__init__(
            f"the merge is worse than its base, with {figures(result.test)} for "
            f"{figures(result.before)}; keep the base, or merge more devices, less those that "
            "score worst"
        )


def _state_of(model: Model) -> bytes:
    if not learns(model.spec):
        raise ForeignStateError("it is a model that does not learn")
    return chip_state(model)


def _state_in(path: Path) -> bytes:
    try:
        if path.is_file() and MODEL.describes(path):
            return _state_of(load_model(path))
        with path.open("rb") as file:
            return file.read(_MOST_BYTES)
    except OSError as error:
        raise ModelError(f"it cannot be read: {error.strerror}") from None


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        shown = (name for name in sorted(names) if not name.startswith("."))
        yield from (Path(parent, name) for name in shown if not name.endswith(".examples"))


def _sources(learnt: Iterable[Learnt], size: int) -> Iterator[Source]:
    for number, each in enumerate(learnt, start=1):
        if isinstance(each, Model):
            yield f"model {number}", partial(_state_of, each)
        elif isinstance(each, bytes | bytearray):
            yield f"state {number}", partial(bytes, each)
        elif each == "-":
            for n, state in enumerate(iter(partial(sys.stdin.buffer.read, size), b""), start=1):
                yield f"state {n} of standard input", partial(bytes, state)
        elif not (path := arguments.checked("learnt", each, arguments.file_path)).exists():
            raise ModelError(f"there is no {path}; give models, states, or folders of those")
        else:
            for file in _files_in(path) if path.is_dir() else [path]:
                yield str(file), partial(_state_in, file)


def _merit(score: dict[str, Any]) -> float:
    if "auc" in score:
        return score["auc"] if score["auc"] is not None else -(score["false_alarms"] or 0)
    return score["accuracy"] if "accuracy" in score else -score["rmse"]


@arguments.checking(
    base=a_model,
    learnt=arguments.instance_of(Iterable | os.PathLike, "a list of models, states or paths"),
    test=arguments.optional(a_dataset),
)
def merge(base: Model, learnt: Iterable[Learnt], test: Dataset | None = None) -> Merged:
    """Merges what devices have learnt from `base` into one model.

    Each of `learnt` is a model, a state as `model_read_state` gives it, or a file or folder of
    those. With `test` rows, a merge that scores worse than `base` is refused.
    """
    start = as_on_a_computer(base)
    every = [learnt] if isinstance(learnt, str | bytes | os.PathLike) else learnt
    sources = _sources(every, rule_of(start.spec).state_bytes)
    result = merged(start, sources, (lambda model: evaluate(model, test)) if test else None)
    if result.before and result.test and _merit(result.test) < _merit(result.before):
        raise WorseMergeError(result)
    return result
