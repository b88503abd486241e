"""edgetrain verify"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgetrain.cli import next_step
from edgetrain.cli.board_option import board_or_fqbn
from edgetrain.cli.help import Grouped
from edgetrain.cli.options import data_argument, json_option, model_argument, reading_options
from edgetrain.cli.serial_options import line_options

if TYPE_CHECKING:
    from firmware_gen.board import Board


@click.command(
    cls=Grouped,
    first="--board --port --limit",
    epilog="Example: edgetrain verify digits.safetensors digits --board microbit",
)
@model_argument
@data_argument
@board_or_fqbn("Where to run it.")
@click.option("--port", help="The port of a board that you have flashed. Default: an emulator.")
@line_options
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the first N samples.")
@reading_options
@json_option
def command(
    model_path: Path,
    data: str,
    board: Board,
    port: str | None,
    baud: int,
    timeout: float,
    limit: int | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Run data through a board, and compare every output with Python's."""
    from edgetrain.chips import verify
    from edgetrain.cli.family import family_of
    from edgetrain.model.file import load_model
    from edgetrain.report.footprint import verification_fields
    from edgetrain.report.terminal import print_fields, print_json

    model = load_model(model_path)
    chunks = family_of(model).chip_samples(model, data, limit, **reading)
    result = verify(model, chunks, board, port, baud, timeout)
    if as_json:
        print_json(result.as_json())
    else:
        print_fields(verification_fields(result, board, port))
    result.require_agreement()
    (next_step.suggest_export if port else next_step.suggest_flash)(model_path, board)
