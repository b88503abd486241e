"""Running compilers, emulators and programmers."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from edgetrain.errors import EdgetrainError


class MissingToolError(EdgetrainError):
    """A program or library that is not installed."""

    def __init__(self, tool: str, packages: str, command: str = "") -> None:
        super().__init__(f"{tool} is not installed; install {packages}")
        self.tool = tool
        self.command = command or f"sudo apt install {packages.replace(' and ', ' ')}"


def require_tool(tool: str, packages: str) -> None:
    if not shutil.which(tool):
        raise MissingToolError(tool, packages)


def telling_line(output: str) -> str:
    """The line of a tool's output that is likeliest to name the cause."""
    noise = "Error initializing instance"  # arduino-cli's, which goes on regardless
    lines = [line for line in output.strip().splitlines() if not line.startswith(noise)]
    lines = lines or ["it said nothing"]
    signs = ("error", "undefined", "overflow", "discarded", "cannot", "can't")
    return next((line for line in lines if any(sign in line.lower() for sign in signs)), lines[-1])


def run_tool(command: Sequence[str], folder: Path, advice: str) -> str:
    """Returns its standard output."""
    # A make that started us must not pass its variables and options on to ours.
    environment = os.environ | {"MAKEFLAGS": "", "LC_ALL": "C"}
    done = subprocess.run(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        cause = telling_line(done.stdout + done.stderr)
        raise EdgetrainError(f"{command[0]} failed: {cause}; {advice}")
    return done.stdout
