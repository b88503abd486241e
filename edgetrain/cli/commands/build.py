"""edgetrain build"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgetrain.cli import next_step
from edgetrain.cli.board_option import board_or_fqbn
from edgetrain.cli.options import PATH, json_option, model_argument

if TYPE_CHECKING:
    from firmware_gen.board import Board


@click.command(epilog="Example: edgetrain build digits.safetensors --board pico -o firmware")
@model_argument
@board_or_fqbn("What to build for.")
@click.option("-o", "--output", type=PATH, required=True, metavar="DIR", help="The project folder.")
@json_option
def command(model_path: Path, board: Board, output: Path, as_json: bool) -> None:
    """Write and compile a self-contained firmware project."""
    from edgetrain.model.file import load_model
    from edgetrain.outputs import check_folder_name
    from edgetrain.report.terminal import print_fields, print_json
    from firmware_gen.project import build_firmware

    check_folder_name(output)
    paths, flash, ram = build_firmware(load_model(model_path), board, output)
    images = list(map(str, paths))
    if as_json:
        print_json({"files": images, "flash_bytes": flash.used, "ram_bytes": ram.used})
    else:
        print_fields(
            {"Firmware": ", ".join(images), "Flash": flash, "RAM": f"{ram}, before the stack"}
        )
    next_step.suggest_flash(model_path, board)
