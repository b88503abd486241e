"""The options of the commands that work on pictures."""

from typing import Any

import click

from edgetrain.cli.options import COUNTS, NAMES, PATH, Decorator, Parsed, stacked


def _parsed(metavar: str, name: str) -> Parsed:
    """Imports the parser when it is needed, which keeps NumPy out of --help."""

    def parse(text: str) -> Any:
        from edgetrain.onn import options

        return getattr(options, name)(text)

    return Parsed(metavar, parse)


def _one_of(flag: str, choices: str, text: str) -> Decorator:
    return click.option(flag, type=click.Choice(choices.split(), case_sensitive=False), help=text)


def _count(flag: str, text: str) -> Decorator:
    return click.option(flag, type=int, metavar="N", help=text)


pairing_options = stacked(
    click.option("--targets", metavar="TARGETS", help="The pictures to give, matched by name."),
    click.option(
        "--noise",
        metavar="KIND",
        help="Add salt-pepper:0.4 or gaussian:0.1 to the pictures, which are then the targets.",
    ),
)

target_options = stacked(
    pairing_options,
    click.option(
        "--contact-sheet", type=PATH, metavar="FILE.png", help="Show inputs, outputs and targets."
    ),
)

network_options = stacked(
    _one_of("--preset", "paper", "The published network and rule, for the options not given."),
    click.option("--hidden", type=COUNTS, help="Neurons in each hidden layer. Default: by limits."),
    click.option("--kernels", type=COUNTS, help="One side for all layers, or each's. Default: 3."),
    click.option("--resample", type=NAMES, help="none, down or up after each hidden layer."),
    _one_of("--padding", "edge zero", "What surrounds a picture. Default: edge."),
    _one_of("--scaling", "fixed per-picture", "The latter stretches each one's contrast."),
    click.option("--limiter/--no-limiter", default=None, help="Scale each map's sums into +-4."),
    click.option(
        "--size",
        type=_parsed("WxH", "parse_picture_size"),
        help="The picture on a chip. Default: the smallest that is trained on.",
    ),
    _count("--patch", "Side of the pieces that pictures are cut into. Default: up to 64."),
    _count("--epochs", "Passes over the patches; 0 writes an untrained model."),
    _count("--batch-size", "Patches per step. Default: 1."),
    _one_of("--optimizer", "adam sgd adaptive", "adaptive is the published rule. Default: adam."),
    click.option("--learning-rate", type=float, metavar="X", help="At its highest, or its first."),
    _one_of("--start", "glorot published matched", "The size of the first weights."),
    _count("--runs", "Train so often, and keep the run with the least loss. Default: 1."),
    _count("--seed", "Default: 0."),
    _one_of("--precision", "float32 int8", "Default: int8 with --flash or a microcontroller."),
    click.option(
        "--white",
        type=float,
        metavar="X",
        help="Of deep pictures. Default: 1023, 4095 or the like.",
    ),
)

operator_options = stacked(
    click.option(
        "--sets",
        type=_parsed("SETS", "parse_sets"),
        help="Each layer's operator sets, like 2,6 or 2,6x8+9x4. Default: Self-ONN layers.",
    ),
    click.option(
        "--order", type=COUNTS, help="Self-ONN order, for all layers or each; 1 is a CNN."
    ),
)

search_options = stacked(
    _one_of(
        "--strategy",
        "spm spm-published gis",
        "Monitor and confirm (the default), only monitor, or search greedily.",
    ),
    click.option(
        "--library", type=_parsed("SETS", "parse_library"), help="Sets to try. Default: 0-13."
    ),
    _count("--trial-epochs", "Of each short training that the search makes."),
    _count("--windows", "The most short trainings to watch. Default: 30; spm stops at 8."),
    _count("--top", "spm: how many of the best sets share a layer. Default: 1."),
    click.option("--worst", is_flag=True, help="spm: train the control, from the worst sets."),
    _count("--sweeps", "gis: passes over the layers. Default: 2."),
    _count("--trial-runs", "gis: short trainings of each candidate. Default: 2."),
    click.option("--heat-map", type=PATH, metavar="FILE.png", help="Draw the ranking."),
)
