"""Running edgetrain as a user would, in a process of its own."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any


def run(*arguments: object) -> dict[str, Any]:
    """The command's JSON, and its `wall_seconds` from start to exit."""
    command = [sys.executable, "-m", "edgetrain", *map(str, arguments), "--json"]
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout) | {"wall_seconds": time.perf_counter() - start}


def run_train(*arguments: object) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        return run("train", *arguments, "-o", Path(folder, "model"))
