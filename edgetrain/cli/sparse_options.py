"""The options of `train` that become the fields of `SparseOptions`."""

from typing import get_args

import click

from edgetrain.cli.options import COUNTS, DURATION, NAMES, Decorator, stacked
from edgetrain.model.feature_spec import GROUPS
from edgetrain.sparse import options


def _choice(flag: str, choices: object, text: str) -> Decorator:
    values = choices if isinstance(choices, tuple) else get_args(choices)
    return click.option(flag, type=click.Choice(values, case_sensitive=False), help=text)


def _number(flag: str, kind: type, text: str) -> Decorator:
    return click.option(flag, type=kind, metavar="N" if kind is int else "X", help=text)


sparse_options = stacked(
    _choice("--method", options.Method, "How the wiring starts and changes. Default: auto."),
    _choice("--preset", ("paper",), "The published settings, for the options not given."),
    _choice("--precision", ("float32", "int8"), "Default: int8 for a chip's limits, else float32."),
    click.option("--hidden", type=COUNTS, help="Hidden layers' widths; '' for a linear model."),
    _number("--weights", int, "Weights in all."),
    _number("--epsilon", float, "Give each layer X * (inputs + outputs) weights."),
    _choice("--activation", options.Activation, "frelu adds a learnt floor. Default: relu."),
    _choice("--loss", options.Loss, "With classes, squared has sigmoid outputs."),
    _choice("--class-weights", ("balanced",), "Make rare classes count as much as common ones."),
    _number("--epochs", int, "Passes over the data; 0 writes an untrained model."),
    _number("--batch-size", int, "Rows per step."),
    _choice("--optimizer", ("sgd", "adam"), "sgd has momentum 0.9. Default: adam."),
    _number("--learning-rate", float, "At its highest."),
    _choice("--schedule", options.RateSchedule, "Of the learning rate. Default: cosine."),
    _number("--l1", float, "Penalty on the weights' sizes."),
    _number("--l2", float, "Penalty on half their squares."),
    _number("--weight-decay", float, "Shrinks weights apart from the gradient, as in AdamW."),
    _number("--dropout", float, "Share of the inputs hidden from each training row."),
    _number("--zeta", float, "Share of the weights that a rewiring moves. Default: 0.3."),
    _choice("--zeta-schedule", options.ZetaSchedule, "How zeta falls. Default: cosine."),
    _number("--p", float, "Chance that sf2sw and sw2sw move a link. Default: 0.02."),
    _number("--rewire-every", int, "Steps between rewirings; 0 for once an epoch."),
    _choice("--regrow", options.Regrowth, "What a new weight starts at. Default: zero."),
    click.option("--features", type=NAMES, help=f"Of each window; any of {','.join(GROUPS)}."),
    _number("--false-alarms", float, "Share of normal data to flag. Default: 0.01."),
    _number("--seed", int, "Default: 0."),
    _number("--threads", int, "Cores to share each batch among. Default: 1."),
    click.option("--time-limit", type=DURATION, help="Ends auto's search, as in 90s or 5min."),
)
