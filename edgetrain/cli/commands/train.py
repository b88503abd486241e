from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgetrain.cli import options
from edgetrain.cli.board_option import board_option
from edgetrain.cli.learning_options import chosen_learning, learning_options, warn_if_unsaved
from edgetrain.cli.sparse_options import chosen_options, method_option, training_options

if TYPE_CHECKING:
    from firmware_gen.board import Board


@click.command("train", epilog="Example: edgetrain train digits --flash 4KiB -o digits.safetensors")
@options.data_argument
@options.model_output_option
@options.limit_options
@board_option("Sets the limits to what this board leaves.", required=False)
@options.training_data_options
@click.option("--init", type=options.PATH, metavar="MODEL", help="Go on from this model.")
@method_option
@training_options
@learning_options
@options.checkpoint_options
@click.option("--report", type=options.PATH, metavar="FILE.html", help="Write a page of charts.")
@options.json_option
def command(
    data: str,
    output: Path,
    budget: int | None,
    flash: int | None,
    ram: int | None,
    board: Board | None,
    init: Path | None,
    checkpoint: Path | None,
    resume: bool,
    report: Path | None,
    as_json: bool,
    **rest: Any,
) -> None:
    """Train a sparse network that fits the limits.

    DATA is a table, an .npz or .mat file with X and y, a folder of IDX files, a folder or zip
    of recordings, or 'digits'.
    A SIZE is written like 8192, 8KiB or 1.5MiB.
    """
    from edgetrain.api import evaluate, train
    from edgetrain.cli.training import (
        check_training_outputs,
        cost_fields,
        overseen,
        prepared,
        summary,
    )
    from edgetrain.files import write_file
    from edgetrain.memory.limits import Limits
    from edgetrain.model.file import load_model, save_model
    from edgetrain.outputs import PAGE, Output
    from edgetrain.report.sparse import headline, model_fields
    from edgetrain.report.terminal import print_fields, print_json

    chosen, test = chosen_options(rest), rest["test"]
    learning = chosen_learning(rest)
    page = Output("--report", report, PAGE)
    check_training_outputs(output, checkpoint, page, reads=[data, test])
    earlier = load_model(init) if init else None
    with overseen(output, checkpoint, resume) as oversight:
        rows = prepared(data, chosen.seed, rest, earlier)
        result = train(
            rows.train,
            chosen,
            Limits(budget, flash, ram),
            board=board,
            learning=learning,
            init=earlier,
            oversight=oversight,
        )
        warn_if_unsaved(result.model, board)
        origin = {**result.model.origin, "data": rows.fingerprint}
        model = dataclasses.replace(result.model, origin=origin)
        save_model(model, output)
    figures = summary(result, evaluate(model, rows.test) if rows.test else None)
    if report:
        from edgetrain.report.training_page import training_page

        write_file(report, training_page(output.name, result, figures["test"], board))
    if as_json:
        print_json(figures)
    else:
        score = headline(figures["test"]) if rows.test else "no rows were held out"
        print_fields(
            model_fields(model) | {"Test": score} | cost_fields(figures) | {"Wrote": output}
        )
