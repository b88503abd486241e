"""What `stream` does, with each result as JSON and in words."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from edgetrain.bridge.device import Device
from edgetrain.data.dataset import Dataset
from edgetrain.data.options import ReadOptions
from edgetrain.data.prepare import to_train_and_test
from edgetrain.data.seen import with_record
from edgetrain.data.sources import read_data, read_training_data
from edgetrain.diagnosis.checks import warn_before_training
from edgetrain.learning import teaching
from edgetrain.learning.course import Epoch, Taught, practise, teach
from edgetrain.learning.lineage import taught_from_a_file
from edgetrain.learning.state import trainable_spec
from edgetrain.learning.stream import score_on
from edgetrain.learning.twin import WAITING
from edgetrain.model.file import save_model
from edgetrain.model.model import Model
from edgetrain.report.footprint import where
from edgetrain.report.monitor import status_line
from edgetrain.report.scores import (
    figures,
    noun_for,
    score_fields,
    warn_of_losses,
    warn_of_weakness,
)
from firmware_gen.board import Board, board_names, load_board
from firmware_gen.building.tools import MissingToolError
from firmware_gen.emulator import with_working_storage
from firmware_gen.needs import require_emulator
from firmware_gen.running.devices import device_for
from firmware_gen.running.verify import mean_cost

Result = tuple[dict[str, Any], dict[str, str]]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Course:
    """Each field is the command-line option of the same name."""

    epochs: int | None
    seed: int
    test: str | None
    test_fraction: float
    output: Path | None


def _epoch_line(epoch: Epoch, epochs: int) -> str:
    parts = [f"Epoch {epoch.number} of {epochs}: {epoch.samples:,} rows"]
    parts += [f"loss {epoch.loss:.4f}"] if epoch.loss is not None else []
    parts += [f"accuracy {epoch.accuracy:.2%}"] if epoch.accuracy is not None else []
    parts += [f"{epoch.refused:,} refused as out of range"] if epoch.refused else []
    return ", ".join(parts)


def _teach(device: Device, model: Model, rows: Dataset, course: Course) -> Taught:
    """Writes the output after each pass, so that a pulled cable costs one at most."""

    def watch(taught: Taught) -> None:
        line = _epoch_line(taught.epochs[-1], taught.planned_epochs)
        show(f"Practising: {taught.practice.percent_done}%" if taught.practice else line)

    def write(taught: Taught) -> None:
        if not taught.practice:  # whose result is among the fields
            _log.info("%s", _epoch_line(taught.epochs[-1], taught.planned_epochs))
        if course.output:
            learnt = taught_from_a_file(taught.model, model)
            save_model(with_record(learnt, rows, model), course.output)

    epochs, seed = course.epochs, course.seed
    with status_line() as show:
        return teach(device, model, rows, epochs=epochs, seed=seed, progress=watch, passed=write)


def _catch_up(device: Device) -> bool:
    """Has it practise on kept examples that are new to its network, as a device's own loop does
    after an update. Returns whether there were any."""
    if not device.can_practise() or device.practise(1).status != WAITING:
        return False
    with status_line() as show:
        scores = practise(device, lambda now: show(f"Practising: {now.percent_done}%"))
    _log.info("Practised on what its storage had kept: %s", scores)
    return True


def _score_rows(rows: Dataset | None, device: Device, progress: Callable[[], object]) -> Result:
    assert rows
    test = score_on(device, rows, progress)
    warn_of_weakness(test, rows.schema)
    return test, score_fields("Score", test, noun_for(rows.schema))


@dataclass
class Session:
    model: Model
    board: Board | None
    port: str | None
    baud: int
    timeout: float
    reconnect: float
    storage: Path | None

    @contextmanager
    def device(self) -> Iterator[Device]:
        line = self.port, self.baud, self.timeout
        with device_for(self.model, self.board, *line, self.storage) as device:
            device.link.reconnect = self.reconnect if self.port else 0
            if self.board is None and device.identity.board in board_names():
                self.board = load_board(device.identity.board)
            is_expected = _catch_up(device) or self.storage
            if not is_expected and teaching.has_learnt_since(device, self.model):
                _log.warning("the board has learnt since it held this model; 'push' undoes that")
            yield device

    def measured(
        self, device: Device, score: Callable[..., Result], count: int, noun: str
    ) -> Result:
        """`score` runs `count` samples on the device, and calls its second argument after each."""
        name = device.identity.board
        facts: dict[str, Any] = {"test": None, "board": name}
        fields = {
            "Ran on": where(self.board, self.port) if self.board else f"{name} on {self.port}"
        }
        if count:
            device.reset_totals()
            with status_line() as show:
                test, words = score(
                    device, lambda: show(f"{noun.title()} {device.samples:,}/{count:,}")
                )
            cost, round_trip = mean_cost(device, self.board), device.seconds / device.samples
            facts |= {"test": test, **cost.as_json(), "round_trip_seconds": round_trip}
            fields |= words | {"Latency": str(cost)}
            fields["Round trip"] = f"{1000 * round_trip:,.2f} ms a {noun}"
        stack, resent = device.stack_peak() or None, device.link.resent
        facts |= {"stack_bytes": stack, "resent_frames": resent, "restarts": device.restarts}
        fields["Peak stack"] = f"{stack:,} B" if stack else "not measured"
        return facts, fields | {"Frames resent": f"{resent:,}"}

    def _scored(self, device: Device, rows: Dataset | None) -> Result:
        return self.measured(device, partial(_score_rows, rows), len(rows or ()), "row")

    def score(self, source: str, how: ReadOptions) -> Result:
        rows = read_data(source, how, self.model.spec.schema).to_score
        with self.device() as device:
            return self._scored(device, rows)

    def _parts(
        self, source: str, how: ReadOptions, course: Course
    ) -> tuple[Dataset, Dataset | None]:
        schema = self.model.spec.schema
        data = read_training_data(source, how, schema)
        if course.test:
            return data.train, read_data(course.test, how, schema).to_score
        if data.test is None and course.test_fraction:
            share, seed = course.test_fraction, course.seed
            return to_train_and_test(data.train, None, share, seed, self.model)
        return data.train, data.test

    def teach(self, source: str, how: ReadOptions, course: Course) -> Result:
        trainable_spec(self.model)
        train, test = self._parts(source, how, course)
        warn_before_training(train, test, balanced=False)
        if self.board and not self.port:
            with suppress(MissingToolError):  # without it the board learns each row at once
                require_emulator(saving := with_working_storage(self.board))
                self.board = saving
        with self.device() as device:
            before = score_on(device, test) if test else None
            device.reset_totals()
            taught = _teach(device, self.model, train, course)
            cost, lessons = mean_cost(device, self.board), taught.lessons
            each = round(cost.network * device.samples / max(lessons, 1))
            facts, fields = self._scored(device, test)
        if (self.port or self.storage) and not taught.is_saved:
            teaching.warn_of_no_save(device)
        facts |= {"before": before, "epochs": taught.epochs, f"learning_{cost.unit}": each}
        facts |= {"saved": bool(self.port or self.storage) and taught.is_saved}
        facts |= {"practice": taught.practice and taught.practice.as_json()}
        if before:
            warn_of_losses(before, facts["test"])
            fields = {"Before": figures(before)} | fields
        fields["Learnt"] = f"{lessons:,} samples, in {each:,} {cost.unit} each"
        fields |= {"Practice": str(taught.practice)} if taught.practice else {}
        return facts, fields | ({"Wrote": str(course.output)} if course.output else {})
