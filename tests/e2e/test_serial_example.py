"""Runs the serial example's README as the shell script that it is."""

import csv
import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.chips import need, ready_board, run

EXAMPLE = Path(__file__).parents[2] / "examples/serial"


@pytest.mark.heavy  # tests/bridge and test_flash.py try each of its commands
def test_from_a_sketch_to_the_monitor(tmp_path):
    ready_board("arduino-uno")
    need("arduino-builder", "avrdude")
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    blocks = re.findall(r"```sh\n(.*?)```", (EXAMPLE / "README.md").read_text(), re.S)
    script = "trap 'kill $! || :' EXIT\n" + "".join(blocks)
    path = os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"]))
    run("bash", "-ec", script, cwd=tmp_path, env=os.environ | {"PATH": path})

    rows = (tmp_path / "moves.csv").read_text().splitlines()
    assert (rows[0], len(rows)) == ("time,x,y,z,label", 401)
    fed = csv.DictReader((tmp_path / "fed.csv").read_text().splitlines())
    assert next(row["value"] for row in fed if row["name"] == "result") == "still"
    live = list(map(json.loads, (tmp_path / "live.jsonl").read_text().splitlines()))
    assert [entry["label"] for entry in live if entry["kind"] == "prediction"][-1] == "shake"
    assert {"sample", "metric", "text"} < {entry["kind"] for entry in live}
