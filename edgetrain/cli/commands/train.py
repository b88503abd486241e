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

_MOST_LAYERS_CHOSEN = 4  # by a method or a preset, when --hidden is not given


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
    from edgetrain.cli.training import cost_fields, overseen, prepared, summary
    from edgetrain.files import check_distinct, check_writable, write_file
    from edgetrain.learning.train import train_trainable
    from edgetrain.memory.limits import Limits
    from edgetrain.model.file import load_model, save_model
    from edgetrain.report.sparse import headline, model_fields
    from edgetrain.report.terminal import print_fields, print_json
    from edgetrain.sparse.evaluate import evaluate
    from edgetrain.sparse.train import train
    from firmware_gen.fit import board_limits, with_learning
    from firmware_gen.sparse import extras

    chosen, test = chosen_options(rest), rest["test"]
    learning = chosen_learning(rest, board)
    check_distinct(output, data, test)
    earlier = load_model(init) if init else None
    if report:
        check_distinct(report, data, test, output, checkpoint)
        check_writable(report)
    with overseen(output, checkpoint, resume) as oversight:
        rows = prepared(data, chosen.seed, rest, earlier)
        limits = Limits(budget, flash, ram)
        if board:
            layers = _MOST_LAYERS_CHOSEN if chosen.hidden is None else len(chosen.hidden) + 1
            layers = len(earlier.spec.layers) if earlier else layers
            more = extras(layers, rows.train.schema)
            limits = board_limits(board, limits, with_learning(more, board) if learning else more)
        if learning:
            result = train_trainable(rows.train, learning, chosen, limits, oversight, earlier)
            warn_if_unsaved(result.model, board)
        else:
            result = train(rows.train, chosen, limits, oversight, earlier)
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
