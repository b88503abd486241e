from pathlib import Path
from typing import Any

import click

from edgetrain.cli import options
from edgetrain.cli.onn_options import target_options
from edgetrain.cli.sparse_options import mistakes_option


@click.command("eval", epilog="Example: edgetrain eval model.safetensors new_rows.csv")
@options.model_argument
@options.data_argument
@options.reading_options
@target_options
@mistakes_option
@options.json_option
def command(model_path: Path, data: str, as_json: bool, **rest: Any) -> None:
    """Score a model on DATA, or on its test part if it has one."""
    from edgetrain.cli.family import family_of
    from edgetrain.model.file import load_model

    model = load_model(model_path)
    family_of(model).evaluate(model, data, as_json, **rest)
