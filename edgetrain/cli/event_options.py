"""Options that change when a finished model reports an event or an anomaly."""

import click

from edgetrain.cli.options import Decorator, background_option, stacked


def event_options(events_text: str) -> Decorator:
    """They arrive as the arguments of `as_decided`."""
    return stacked(
        click.option("--events", is_flag=True, help=events_text),
        background_option,
        click.option(
            "--threshold",
            type=float,
            metavar="X",
            help="The probability from which a class is reported, or the score from which an "
            "anomaly is. Default: the model's own.",
        ),
    )
