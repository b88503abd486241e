"""edgetrain pull"""

from pathlib import Path

import click

from edgetrain.cli import next_step
from edgetrain.cli.options import json_option, model_argument, model_output_option
from edgetrain.cli.serial_options import line_options, port_option


@click.command(epilog="Example: edgetrain pull a.safetensors --port /dev/ttyACM0 -o b.safetensors")
@model_argument
@port_option
@line_options
@model_output_option
@json_option
def command(
    model_path: Path, port: str, baud: int, timeout: float, output: Path, as_json: bool
) -> None:
    """Write what a board has learnt as a model file. MODEL is the one that it was flashed with."""
    from edgetrain.learning.state import trainable_spec
    from edgetrain.learning.teaching import pull
    from edgetrain.model.file import load_model, save_model
    from edgetrain.outputs import MODEL, Output, check_outputs
    from edgetrain.report.terminal import print_fields, print_json
    from firmware_gen.running.devices import connect

    check_outputs(Output("-o", output, MODEL))
    trainable_spec(model := load_model(model_path))
    with connect(port, None, baud, timeout) as device:
        learnt = pull(device, model)
    save_model(learnt, output)
    steps = int(learnt.arrays["learning.steps"][0])
    if as_json:
        print_json({"board": device.identity.board, "steps": steps})
    else:
        print_fields({"Learnt": f"{steps:,} samples on {device.identity.board}", "Wrote": output})
    next_step.suggest("score what it has learnt", "eval", next_step.named(output), "DATA")
