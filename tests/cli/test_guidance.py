"""The groups of the help, and the command that each command names as the next."""

import re
import shlex
from pathlib import Path

import click
import pytest

from edgetrain.cli.help import FIRST, REST
from edgetrain.cli.main import cli as commands
from edgetrain.model.file import save_model
from edgetrain.model.model import Model
from tests.formats.surface import command_lines
from tests.random_models import random_model

QUICK = ("--hidden", 4, "--epsilon", 2, "--epochs", 1)
NAMES = [name for name in commands.list_commands(click.Context(commands)) if name != "onn"]


def groups_of(text):
    parts = re.split(r"^(\S.*):$", text.partition("Example:")[0], flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


@pytest.mark.parametrize("command", [*NAMES, "onn train", "onn search"])
def test_help_starts_with_few_options_and_shows_each_once(cli, command):
    groups = groups_of(cli(*command.split(), "--help"))
    flags = [re.findall(r"^  (?:-\w, )?(--[\w-]+)", body, re.M) for body in groups.values()]
    assert len(flags[0]) <= 8
    assert len(flags) == 1 or (next(iter(groups)) == FIRST and len(flags[-1]) <= 4)
    shown = [flag for group in flags for flag in group]
    prefix = f"edgetrain {command} "
    own = {line.split()[prefix.count(" ")] for line in command_lines() if line.startswith(prefix)}
    unshown = {flag for flag in own if flag.startswith("--")} - set(shown)
    assert len(set(shown)) == len(shown) and unshown <= {"--no-limiter", "--method", "--json"}


def test_each_command_has_a_group(cli):
    groups = groups_of(cli("--help"))
    assert REST not in groups
    assert sorted(re.findall(r"^  ([a-z]+) ", "".join(groups.values()), re.M)) == sorted(
        [*NAMES, "onn"]
    )


def suggested(cli):
    last = cli.stderr.splitlines()[-1]
    assert last.startswith("Next, to "), cli.stderr
    program, *words = shlex.split(last.partition(": ")[2])
    assert program == "edgetrain"
    return words


@pytest.fixture
def table(cli):
    rows = "".join(f"{'ab'[n % 7 > 3]};{n % 7},5;{n * 3 % 11};x{n}\n" for n in range(40))
    Path("-it's $(a) table.csv").write_text("the kind;u;v;note\n" + rows)
    return "./-it's $(a) table.csv", "--label", "the kind", "--ignore=note"


def test_the_suggestions_lead_from_data_to_c(cli, table):
    cli("check", *table)
    for name, more in (("train", (*QUICK, "--board", "host")), ("verify", ()), ("export", ())):
        words = suggested(cli)
        assert words[0] == name
        cli(*words, *more)
    assert Path("model/model.h").exists()


def test_results_for_programs_hold_no_suggestion(cli, table):
    cli.json("train", *table, *QUICK, "--output=-m")
    assert "Next" not in cli.stderr
    assert "Next" not in cli("predict", "./-m", *table)
    cli(*suggested(cli))
    assert suggested(cli)[:3] == ["footprint", "./-m", "--board"]


def test_counts_are_shown_whole(cli):
    model = random_model((4, 2))
    origin = {"method": "dense", "optimizer": "adam", "epochs": 1500, "learning_rate": 0.012345}
    save_model(Model(model.spec, model.arrays, origin), "m")
    assert "epochs 1500, learning rate 0.0123\n" in cli("info", "m")
