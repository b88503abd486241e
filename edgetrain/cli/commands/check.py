"""edgetrain check"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from edgetrain.cli import next_step, options
from edgetrain.cli.help import Grouped


@contextmanager
def _notes_unsaid() -> Iterator[None]:
    """What reading noticed is part of the result, and need not be said twice."""
    logger = logging.getLogger("edgetrain.data.notes")
    logger.disabled = True
    try:
        yield
    finally:
        logger.disabled = False


@click.command(
    "check",
    cls=Grouped,
    first="--report --label --task --window",
    epilog="Example: edgetrain check recordings --report check.html",
)
@options.data_argument
@options.training_data_options
@click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Of the models that judge labels."
)
@click.option("--report", type=options.PATH, metavar="FILE.html", help="Also write a page.")
@options.json_option
def command(data: str, seed: int, report: Path | None, as_json: bool, **given: Any) -> None:
    """Say what is in DATA, what looks wrong with it, and the cure.

    It finds stray values, duplicates, leaks, rare classes, mixed rates, stuck or clipped
    channels, and labels that look wrong. DATA is read as 'train' reads it.
    """
    from edgetrain.api import check
    from edgetrain.cli.training import read_options
    from edgetrain.files import write_file
    from edgetrain.outputs import PAGE, Output, check_outputs
    from edgetrain.report.diagnosis import diagnosis_page, print_diagnosis
    from edgetrain.report.progress import progress_bar
    from edgetrain.report.terminal import print_json
    from edgetrain.training.supervisor import Oversight

    check_outputs(Output("--report", report, PAGE), reads=[data, given["test"]])
    with progress_bar() as progress, _notes_unsaid():
        diagnosis = check(
            data, read_options(given), test=given["test"], seed=seed, oversight=Oversight(progress)
        )
    if report:
        write_file(report, diagnosis_page(data, diagnosis))
    (print_json if as_json else print_diagnosis)(diagnosis)
    words = next_step.named(data, "DATA"), *next_step.as_typed(next_step.TRAINING_DATA)
    next_step.suggest("train on it", "train", *words, "-o", next_step.NEW_MODEL)


# It splits nothing off.
command.params = [each for each in command.params if each.name != "test_fraction"]
