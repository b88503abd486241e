"""The --board option, and --fqbn in its place."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from edgetrain.cli.options import Decorator
from edgetrain.errors import OptionError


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


def board_or_fqbn(purpose: str, required: bool = True) -> Decorator:
    """Passes the command one `board`, whichever of the two options named it."""
    fqbn_option = click.option(
        "--fqbn",
        metavar="VENDOR:ARCH:BOARD",
        help="In place of --board: any board of your arduino-cli, such as arduino:avr:uno.",
    )

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def with_one_board(*context: Any, board: object, fqbn: str | None, **rest: Any) -> Any:
            from firmware_gen.board import arduino_board

            if board and fqbn is not None:
                raise OptionError("--board and --fqbn both name the board; give one of them")
            if required and not board and fqbn is None:
                raise click.UsageError("Missing option '--board' or '--fqbn'.")
            return command(*context, board=board if fqbn is None else arduino_board(fqbn), **rest)

        return board_option(purpose, required=False)(fqbn_option(with_one_board))

    return decorate
