"""edgetrain footprint"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgetrain.cli.board_option import board_option
from edgetrain.cli.learning_options import as_asked, learning_options
from edgetrain.cli.options import PATH, json_option, model_argument

if TYPE_CHECKING:
    from firmware_gen.board import Board


@click.command(epilog="Example: edgetrain footprint digits.safetensors --board arduino-uno")
@model_argument
@board_option("Link and run it for this board.", required=False)
@learning_options
@click.option("--html", type=PATH, metavar="FILE", help="Also write a page with charts.")
@json_option
def command(
    model_path: Path, board: Board | None, html: Path | None, as_json: bool, **learning: Any
) -> None:
    """Show every byte that a model takes on a chip, and which boards it fits."""
    from edgetrain.files import write_file
    from edgetrain.model.file import load_model
    from edgetrain.outputs import PAGE, Output, check_outputs
    from edgetrain.report.footprint import footprint_json, footprint_sections
    from edgetrain.report.sections import print_sections
    from edgetrain.report.terminal import print_json
    from firmware_gen.footprint import footprint

    check_outputs(Output("--html", html, PAGE), reads=[model_path])
    model = as_asked(load_model(model_path), board, learning)
    result = footprint(model, board)
    if html:
        from edgetrain.report.pages import footprint_page

        write_file(html, footprint_page(model_path.name, result))
    if as_json:
        print_json(footprint_json(result))
    else:
        print_sections(footprint_sections(result))
