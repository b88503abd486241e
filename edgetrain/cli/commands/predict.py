from pathlib import Path
from typing import Any

import click

from edgetrain.cli import next_step, options
from edgetrain.cli.help import Grouped


@click.command(
    "predict",
    cls=Grouped,
    first="--output",
    epilog="Example: edgetrain predict model.safetensors rows.csv -o out.csv",
)
@options.model_argument
@options.data_argument
@click.option(
    "-o", "--output", type=options.PATH, help="A file for rows, or a folder for pictures."
)
@options.reading_options
@options.json_option
def command(model_path: Path, data: str, output: Path | None, as_json: bool, **rest: Any) -> None:
    """Run a model on DATA, which needs no target."""
    from edgetrain.cli.family import family_of
    from edgetrain.files import check_distinct
    from edgetrain.model.file import load_model

    check_distinct(output, model_path, data)
    model = load_model(model_path)
    family_of(model).predict(model, data, output, as_json, **rest)
    next_step.suggest_footprint(model_path)
