"""Running `edgetrain train` as a user would, in a process of its own."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any


def run_train(*arguments: object) -> dict[str, Any]:
    """The command's JSON, and its `wall_seconds` from start to exit."""
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-m",
            "edgetrain",
            "train",
            "--json",
            "-o",
            Path(folder, "model"),
        ]
        start = time.perf_counter()
        run = subprocess.run(map(str, [*command, *arguments]), capture_output=True, text=True)
    if run.returncode:
        raise SystemExit(run.stderr)
    return json.loads(run.stdout) | {"wall_seconds": time.perf_counter() - start}
