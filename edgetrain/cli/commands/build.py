"""edgetrain build"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgetrain.cli.board_option import board_option
from edgetrain.cli.options import PATH, json_option, model_argument

if TYPE_CHECKING:
    from firmware_gen.board import Board


@click.command(epilog="Example: edgetrain build digits.safetensors --board pico -o firmware")
@model_argument
@board_option("What to build for.")
@click.option("-o", "--output", type=PATH, required=True, metavar="DIR", help="The project folder.")
@json_option
def command(model_path: Path, board: Board, output: Path, as_json: bool) -> None:
    """Write and compile a self-contained firmware project."""
    from edgetrain.model.file import load_model
    from edgetrain.outputs import check_folder_name
    from edgetrain.report.terminal import print_fields, print_json
    from firmware_gen.building.elf import read_elf
    from firmware_gen.project import ELF, build_project

    check_folder_name(output)
    images = list(map(str, build_project(load_model(model_path), board, output)))
    linked = read_elf(output / ELF)
    flash, ram = linked.flash_bytes, linked.ram_bytes
    if as_json:
        print_json({"files": images, "flash_bytes": flash, "ram_bytes": ram})
    else:
        print_fields(
            {
                "Firmware": ", ".join(images),
                "Flash": f"{flash:,} of {board.flash:,} B",
                "RAM": f"{ram:,} of {board.ram:,} B, before the stack",
            }
        )
