"""edgetrain record"""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from edgetrain.cli import next_step
from edgetrain.cli.help import Grouped
from edgetrain.cli.options import DURATION, NAMES, PATH, json_option
from edgetrain.cli.serial_options import listening_options


@click.command(
    cls=Grouped,
    first="--port --output --label --seconds --samples --channels",
    epilog="Example: edgetrain record --port /dev/ttyACM0 -o moves.csv --label wave",
)
@listening_options
@click.option("--seconds", type=DURATION, help="Stop this long after the first row.")
@click.option("--samples", type=click.IntRange(1), metavar="N", help="Stop after N rows.")
@click.option(
    "-o", "--output", type=PATH, required=True, metavar="FILE.csv", help="The table to add to."
)
@click.option("--label", metavar="NAME", help="The class that this recording shows, such as wave.")
@click.option("--channels", type=NAMES, default=(), help="Names for the values of a row.")
@json_option
def command(port: str, output: Path, as_json: bool, **options: Any) -> None:
    """Add the numbers that a board prints to a table for 'train'.

    Without --seconds or --samples, Ctrl-C ends the recording.
    """
    from edgetrain.bridge.recorder import Take, record
    from edgetrain.report.monitor import status_line, take_line
    from edgetrain.report.terminal import print_fields, print_json

    take = Take()

    def summarise() -> None:
        if as_json:
            print_json(take)
        else:
            print_fields({"Recorded": take_line(take), "Into": output})
        next_step.suggest(
            "check the data, once each class is in", "check", next_step.named(output, "DATA")
        )

    def progress(so_far: Take) -> None:
        nonlocal take
        take = so_far
        show(take_line(take))

    try:
        with status_line() as show:
            take = record(port, output, progress=progress, **options)
    except KeyboardInterrupt:  # which is how SIGTERM and SIGHUP arrive too
        with suppress(OSError):  # after a hang-up there may be no terminal to print on
            summarise()
        raise
    summarise()
