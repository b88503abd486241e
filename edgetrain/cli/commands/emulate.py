"""edgetrain emulate"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgetrain.cli import next_step
from edgetrain.cli.board_option import board_or_fqbn
from edgetrain.cli.options import PATH, json_option

if TYPE_CHECKING:
    from firmware_gen.board import Board


def _suggest(model: Path | None, image: Path | None, port: str) -> None:
    if image:
        next_step.suggest("watch it from another terminal", "monitor", "--port", port)
    elif model:
        words = next_step.named(model), "DATA", "--port", port
        next_step.suggest("send it data from another terminal", "stream", *words)
    else:
        board = next_step.as_typed("board fqbn")
        next_step.suggest(
            "flash it from another terminal", "flash", "MODEL", *board, "--port", port
        )


@click.command(epilog="Example: edgetrain emulate digits.safetensors --board microbit")
@click.argument("model_path", metavar="[MODEL]", type=PATH, required=False)
@board_or_fqbn("What to emulate.")
@click.option(
    "--firmware",
    "image",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Your own, in place of a MODEL: HEX for an Arduino, UF2 for the Pico, else ELF.",
)
@json_option
def command(model_path: Path | None, board: Board, image: Path | None, as_json: bool) -> None:
    """Start an emulated board, and print its serial port.

    An Arduino restarts in its bootloader whenever the port is opened, so it needs no model
    before 'edgetrain flash'.
    """
    import logging
    import sys
    from contextlib import nullcontext

    from edgetrain.errors import EdgetrainError, OptionError
    from edgetrain.model.file import load_model
    from edgetrain.report.terminal import print_json
    from firmware_gen.emulator import emulated
    from firmware_gen.project import built

    if model_path and image:
        raise OptionError("a board runs one firmware; give a MODEL or --firmware, not both")
    project = built(load_model(model_path), board) if model_path else nullcontext(image)
    with project as firmware, emulated(board, firmware) as emulation:
        if as_json:
            print_json({"port": emulation.port})
        else:
            print(emulation.port)
        sys.stdout.flush()
        logging.getLogger(__name__).info("Emulating %s. Ctrl-C stops it.", board.name)
        _suggest(model_path, image, emulation.port)
        raise EdgetrainError(f"the emulator ended with status {emulation.process.wait()}")
