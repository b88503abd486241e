"""edgetrain stream"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgetrain.cli import next_step, options
from edgetrain.cli.board_option import board_or_fqbn
from edgetrain.cli.help import Grouped
from edgetrain.cli.onn_options import pairing_options
from edgetrain.cli.serial_options import line_options, reconnect_option, storage_option
from edgetrain.errors import OptionError

if TYPE_CHECKING:
    from firmware_gen.board import Board

_LEARNING_OPTIONS = ("epochs", "seed", "test", "test_fraction", "output")


@click.command(
    cls=Grouped,
    first="--port --board --learn --epochs --output --storage",
    epilog="Example: edgetrain stream digits.safetensors digits --board microbit",
)
@options.model_argument
@options.data_argument
@click.option("--port", help="The port of a board that you have flashed.")
@board_or_fqbn("What to emulate, if there is no --port.", required=False)
@line_options
@reconnect_option
@storage_option
@click.option("--learn", is_flag=True, help="Teach the board DATA first. It must be --trainable.")
@click.option(
    "--epochs",
    type=click.IntRange(1),
    metavar="N",
    help="Passes over DATA. Default: 1, or up to 15 for an untrained model.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the split and the rows' order.")
@options.test_options
@click.option("-o", "--output", type=options.PATH, metavar="MODEL", help="Write what it learnt.")
@options.reading_options
@pairing_options
@options.json_option
@click.pass_context
def command(
    context: click.Context,
    /,
    model_path: Path,
    data: str,
    port: str | None,
    board: Board | None,
    baud: int,
    timeout: float,
    reconnect: float,
    storage: Path | None,
    learn: bool,
    targets: str | None,
    noise: str | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Score DATA by a board's own answers, and time them; or teach the board."""
    from edgetrain.cli.model_output import claim_anew
    from edgetrain.cli.streaming import Course, Session
    from edgetrain.data.options import ReadOptions
    from edgetrain.model.file import load_model
    from edgetrain.model.onn_spec import OnnSpec
    from edgetrain.outputs import MODEL, Output, check_outputs
    from edgetrain.report.terminal import print_fields, print_json

    for name in () if learn else _LEARNING_OPTIONS:
        if context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE:
            raise OptionError(f"--{name.replace('_', '-')} goes with --learn; add that")
    course = Course(**{name: reading.pop(name) for name in _LEARNING_OPTIONS})
    check_outputs(Output("-o", course.output, MODEL), reads=[data, course.test])
    claim_anew(course.output, model_path)
    session = Session(load_model(model_path), board, port, baud, timeout, reconnect, storage)
    if isinstance(session.model.spec, OnnSpec):
        from edgetrain.cli.onn_streaming import score_pictures

        if learn:
            raise OptionError("a model of pictures cannot learn on a board; leave out --learn")
        facts, fields = score_pictures(session, data, targets, noise, **reading)
    elif targets or noise:
        flag = "--targets" if targets else "--noise"
        raise OptionError(f"{flag} is for pictures, and this model takes rows; leave it out")
    else:
        how = ReadOptions(**reading)
        facts, fields = session.teach(data, how, course) if learn else session.score(data, how)
    if as_json:
        print_json(facts)
    else:
        print_fields(fields)
    if learn and port and not course.output:
        pulling = "pull", next_step.named(model_path), "--port", port, "-o", "learnt.safetensors"
        next_step.suggest("fetch what it has learnt", *pulling)
    else:
        next_step.suggest_export(course.output or model_path, session.board)
