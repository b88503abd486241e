"""edgetrain stream"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgetrain.cli.board_option import board_option
from edgetrain.cli.options import data_argument, json_option, model_argument, reading_options
from edgetrain.cli.serial_options import line_options

if TYPE_CHECKING:
    from firmware_gen.board import Board


@click.command(epilog="Example: edgetrain stream digits.safetensors digits --board microbit")
@model_argument
@data_argument
@click.option("--port", help="The port of a board that you have flashed.")
@board_option("What to emulate, if there is no --port.", required=False)
@line_options
@reading_options
@json_option
def command(
    model_path: Path,
    data: str,
    port: str | None,
    board: Board | None,
    baud: int,
    timeout: float,
    as_json: bool,
    **reading: Any,
) -> None:
    """Score DATA by a board's own answers, and time them."""
    from edgetrain.cli.streaming import load_row_model, print_result, scored
    from edgetrain.data.options import ReadOptions
    from edgetrain.data.sources import read_data
    from firmware_gen.devices import device_for

    model = load_row_model(model_path)
    rows = read_data(data, ReadOptions(**reading), model.spec.schema).to_score
    with device_for(model, board, port, baud, timeout) as device:
        print_result(*scored(device, rows, board, port), as_json)
