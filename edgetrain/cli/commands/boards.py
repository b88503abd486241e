"""edgetrain boards"""

import click

from edgetrain.cli import next_step
from edgetrain.cli.options import json_option


@click.command(epilog="Example: edgetrain boards --json")
@json_option
def command(as_json: bool) -> None:
    """List the boards, and whether their tools are installed."""
    from edgetrain.report.boards import board_json, board_section
    from edgetrain.report.sections import print_sections
    from edgetrain.report.terminal import print_json
    from firmware_gen.board import board_names, load_board

    boards = [board_json(load_board(name)) for name in board_names()]
    if as_json:
        print_json({"boards": boards})
    else:
        print_sections([board_section(boards)])
    next_step.suggest(
        "train for one", "train", "DATA", "--board", "NAME", "-o", next_step.NEW_MODEL
    )
