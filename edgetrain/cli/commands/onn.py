"""edgetrain onn"""

from typing import Any

import click

from edgetrain.cli import onn_options, options
from edgetrain.cli.board_option import board_option
from edgetrain.cli.help import Grouped

_shared_options = options.stacked(
    click.argument("inputs"),
    options.model_output_option,
    onn_options.target_options,
    options.test_options,
    click.option("--test-targets", metavar="TARGETS", help="The targets of the --test pictures."),
    options.limit_options,
    click.option(
        "--latency", type=options.DURATION, help="Most time for a picture on --board, as in 200ms."
    ),
    board_option("Take the limits from this board.", required=False),
    onn_options.network_options,
    options.runner_options("For --runs and the search's runs. Default: 1.", 1),
    options.report_option,
    options.checkpoint_options,
    options.json_option,
)
_FIRST = "--output --targets --noise --board --size --report"
_EXAMPLE = "Example: edgetrain onn train photos --noise salt-pepper:0.4 -o denoiser.safetensors"


@click.group("onn", epilog=_EXAMPLE)
def command() -> None:
    """Train picture-to-picture networks whose neurons do more than multiply and add."""


@command.command(cls=Grouped, first=_FIRST, epilog=_EXAMPLE)
@_shared_options
@onn_options.operator_options
def train(**given: Any) -> None:
    """Train a network that turns INPUTS into their targets, or removes noise from them.

    INPUTS is a picture, a folder or zip of them, or an .npz file with `images`, or with
    `inputs` and `targets`. An array of (signals, samples) holds signals.
    """
    from edgetrain.cli.onn_training import run_training

    run_training(searching=False, **given)


@command.command(
    cls=Grouped,
    first=f"{_FIRST} --strategy",
    epilog="Example: edgetrain onn search blurred --targets sharp -o sharpen.safetensors --top 3",
)
@_shared_options
@onn_options.search_options
def search(**given: Any) -> None:
    """Rank the operator sets for each layer, then train a network of the best.

    INPUTS is as for `onn train`.
    """
    from edgetrain.cli.onn_training import run_training

    run_training(searching=True, **given)
