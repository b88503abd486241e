"""The --board option."""

import click

from edgetrain.cli.options import Decorator


def board_option(purpose: str, required: bool = True) -> Decorator:
    """Passes the command a loaded `Board`, or None."""

    def load(_context: click.Context, _option: click.Parameter, name: str | None) -> object:
        from firmware_gen.board import load_board

        return None if name is None else load_board(name)

    return click.option(
        "--board",
        metavar="NAME",
        required=required,
        callback=load,
        help=f"{purpose} A name from 'edgetrain boards', or your own .toml file.",
    )
