"""Running edgetrain as a user would, in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any


def _cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def run(*arguments: object) -> dict[str, Any]:
    """The command's JSON, and its `wall_seconds` and `cpu_seconds` from start to exit."""
    command = [sys.executable, "-m", "edgetrain", *map(str, arguments), "--json"]
    wall, cpu = time.perf_counter(), _cpu_of_children()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    taken = {"wall_seconds": time.perf_counter() - wall, "cpu_seconds": _cpu_of_children() - cpu}
    return json.loads(done.stdout) | taken


def run_train(*arguments: object) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        return run("train", *arguments, "-o", Path(folder, "model"))
