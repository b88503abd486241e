"""Everything public, a line each. To record additions:

python -m tests.formats.surface >> tests/formats/surface.txt
"""

import inspect
from pathlib import Path

import click

import edgetrain
from edgetrain.bridge.device import Device
from edgetrain.cli.main import cli

PINNED = Path(__file__).with_name("surface.txt")


def _parameters(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        position = "keyword" if each.kind is each.KEYWORD_ONLY else place
        yield f"{name}({position}: {each.name}{'' if each.default is each.empty else '='})"


def python_lines():
    for name in edgetrain.__all__:
        yield name
        thing = getattr(edgetrain, name)
        if not ((isinstance(thing, type) and issubclass(thing, Exception)) or name == "Dataset"):
            yield from _parameters(name, thing)
    for name in ("predict", "stream", "learn"):
        yield from _parameters(f"Device.{name}", getattr(Device, name))


def command_lines(command=cli, name="edgetrain"):
    for each in command.params:
        for flag in (*each.opts, *each.secondary_opts):
            yield f"{name} {flag}" + " (required)" * each.required
            yield from (f"{name} {flag} {choice}" for choice in getattr(each.type, "choices", ()))
    if isinstance(command, click.Group):
        for word in command.list_commands(context := click.Context(command)):
            yield from command_lines(command.get_command(context, word), f"{name} {word}")


def unpinned():
    pinned = set(PINNED.read_text().splitlines())
    return [line for line in (*python_lines(), *command_lines()) if line not in pinned]


if __name__ == "__main__":
    for line in unpinned():
        print(line)
