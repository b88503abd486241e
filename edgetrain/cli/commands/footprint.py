"""edgetrain footprint"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgetrain.cli import next_step
from edgetrain.cli.board_option import board_option
from edgetrain.cli.help import Grouped
from edgetrain.cli.learning_options import as_asked, learning_options
from edgetrain.cli.options import PATH, json_option, model_argument

if TYPE_CHECKING:
    from firmware_gen.board import Board

_LEARNING = "trainable arithmetic replay spare chip_rate"


@click.command(
    cls=Grouped,
    first="--board --html",
    epilog="Example: edgetrain footprint digits.safetensors --board arduino-uno",
)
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
    if not board:
        roomy = [each for each, sizes in result.predicted if each.emulator and sizes.fits(each)]
        smallest = min(roomy, key=lambda each: each.flash).name if roomy else "NAME"
        words = next_step.named(model_path), *next_step.as_typed(_LEARNING), "--board", smallest
        next_step.suggest("measure it on a board", "footprint", *words)
    elif result.refusal:
        words = "DATA", *next_step.as_typed("board"), "-o", next_step.NEW_MODEL
        next_step.suggest("train one that fits", "train", *words)
    elif learning["trainable"]:  # MODEL itself does not learn
        words = next_step.named(model_path), *next_step.as_typed(f"{_LEARNING} board")
        next_step.suggest("write it as C", "export", *words, "-o", "model")
    else:
        next_step.suggest_flash(model_path, board)
