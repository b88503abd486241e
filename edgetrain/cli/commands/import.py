from pathlib import Path
from typing import Any

import click

from edgetrain.cli import options


@click.command("import", epilog="Example: edgetrain import pruned.onnx -o pruned.safetensors")
@click.argument("file", metavar="FILE.onnx", type=options.PATH)
@options.model_output_option
@click.option(
    "--task",
    type=click.Choice(("classify", "regress"), case_sensitive=False),
    help="Default: classify if there are several outputs.",
)
@click.option("--classes", type=options.NAMES, help="The outputs' names, if the file has none.")
@options.json_option
def command(file: Path, output: Path, as_json: bool, **meaning: Any) -> None:
    """Turn an MLP in ONNX into a model. Its zero weights then take no space."""
    from edgetrain.interop.onnx_import import import_onnx
    from edgetrain.model.file import save_model
    from edgetrain.outputs import MODEL, Output, check_outputs
    from edgetrain.report.scores import some_of
    from edgetrain.report.sizes import size_facts, size_fields
    from edgetrain.report.sparse import model_fields
    from edgetrain.report.terminal import print_fields, print_json

    check_outputs(Output("-o", output, MODEL), reads=[file])
    model = import_onnx(file, **meaning)
    save_model(model, output)
    sizes, schema = size_facts(model), model.spec.schema
    if as_json:
        print_json({"task": schema.task, "classes": schema.classes, **sizes})
    else:
        outputs = f"{model.spec.head}, to {schema.task} {some_of(schema.classes or schema.targets)}"
        print_fields(
            model_fields(model) | {"Outputs": outputs} | size_fields(sizes) | {"Wrote": output}
        )
