"""Options of the commands that use a serial port."""

import click

from edgetrain.bridge.port import BAUD, RECONNECT, TIMEOUT
from edgetrain.cli.options import DURATION, stacked

port_option = click.option("--port", required=True, help="A serial device, or a pyserial URL.")

line_options = stacked(
    click.option(
        "--baud", type=click.IntRange(1), default=BAUD, metavar="N", help=f"Default: {BAUD}."
    ),
    click.option(
        "--timeout",
        type=DURATION,
        default=TIMEOUT,
        help=f"How long to wait for the board. Default: {TIMEOUT:g}s.",
    ),
)

reconnect_option = click.option(
    "--reconnect",
    type=DURATION,
    default=RECONNECT,
    help=f"How long to wait for an unplugged port. Default: {RECONNECT:g}s.",
)

listening_options = stacked(
    port_option,
    line_options,
    reconnect_option,
)
