"""The figures of docs/benchmarks.md: python -m benchmarks.serial_bridge [PART ...]"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.command_line import run
from edgetrain.model.inference import Network
from firmware_gen.board import load_board
from firmware_gen.project import built
from firmware_gen.running.devices import connect
from tests.random_models import random_model
from tests.serial_lines import BadLine, Cable, scripted

REQUESTS, LINES = 10_000, 100_000
BYTES_A_SECOND = 10 * 115_200 // 10
LEARNERS = (
    ("arduino-uno", "--method set"),
    ("arduino-uno", "--method static"),
    ("microbit", "--method set --hidden 128"),
    ("microbit", "--method static --hidden 128"),
    ("microbit", "--method set"),  # comes out dense, with nothing to rewire
)


def scores(folder: Path) -> None:
    model = folder / "digits.safetensors"
    run("train", "digits", "--flash", "4KiB", "--method", "set", "-o", model)
    expected = run("eval", model, "digits")
    del expected["wall_seconds"], expected["cpu_seconds"]
    for board in ("arduino-uno", "microbit", "netduino-plus-2", "hifive1"):
        result = run("stream", model, "digits", "--board", board)
        unit = "cycles" if "cycles" in result else "instructions"
        print(
            f"{board}: accuracy {result['test']['accuracy']:.2%} on {expected['samples']:,} rows, "
            f"the same as eval: {result['test'] == expected}; {result[unit]:,} {unit}"
        )


def bad_line(folder: Path) -> None:
    model = random_model((20, 16, 10))  # a row takes two frames, as does the Uno's answer
    rows = np.random.default_rng(0).normal(0, 1.5, (REQUESTS, 20)).astype(np.float32)
    expected = (network := Network(model)).outputs(network.sums(rows))
    for name, resets in (("host", []), ("arduino-uno", [800_000])):
        with built(model, board := load_board(name)) as firmware:
            line = BadLine(board, firmware, 0.01, resets)
            with scripted(folder / "port", line) as port, connect(port, model) as device:
                outputs = np.array([prediction.outputs for prediction in device.stream(rows)])
            print(
                f"{name}: {len(outputs):,} answers, {(outputs != expected).any(1).sum()} wrong; "
                f"{line.faults:,} damaged bytes, {device.link.resent:,} frames sent again, "
                f"{device.restarts} restarts"
            )


def learning(folder: Path) -> None:
    model = folder / "blank.safetensors"
    for board, options in LEARNERS:
        blank = ("--epochs", 0, "--trainable", "all", "--board", board, *options.split())
        weights = run("train", "digits", *blank, "-o", model)["weights"]
        result = run("stream", model, "digits", "--board", board, "--learn")
        ram = run("footprint", model, "--board", board)["measured"]["ram_bytes"]
        unit = "cycles" if "learning_cycles" in result else "instructions"
        print(
            f"{board} {options}: {result['test']['accuracy']:.2%} on "
            f"{result['test']['samples']} held-out rows after {len(result['epochs'])} epochs; "
            f"{weights:,} weights, {ram:,} B of RAM and {result['stack_bytes']} B of stack, "
            f"{result[f'learning_{unit}']:,} {unit} a lesson"
        )


def _resident_kib(process: subprocess.Popen) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0])


def recorder(folder: Path) -> None:
    """The sender keeps its pace, and loses what the port has no room for."""
    values = np.random.default_rng(0).integers(-9999, 9999, (LINES, 6)) / 100
    values[:, 0] = range(LINES)
    lines = [b"%d,%.2f,%.2f,%.2f,%.2f,%.2f\r\n" % tuple(row) for row in values]
    cable, table = Cable(folder / "port"), folder / "take.csv"
    record = ["record", "--port", cable.link, "-o", table, "--samples", str(LINES), "--json"]
    command = [sys.executable, "-m", "edgetrain", *record, "--seconds", "60"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        cable.wait_for_open()
        cable.write(b"\n")
        started, sent, lost, memory = time.monotonic(), 0, 0, []
        for first in range(0, LINES, 10):
            if first in (LINES // 20, LINES - 10):
                memory.append(_resident_kib(process))
            time.sleep(max(0, started + sent / BYTES_A_SECOND - time.monotonic()))
            sent += len(data := b"".join(lines[first : first + 10]))
            lost += cable.write_or_lose(data)
        seconds = time.monotonic() - started
        take = json.loads(process.communicate()[0])
    cable.unplug()
    is_same = np.array_equal(np.loadtxt(table, delimiter=",", skiprows=1)[:, 1:], values)
    print(
        f"{take['rows']:,} rows at {10 * sent / seconds:,.0f} baud, {lost} bytes lost, "
        f"all values right: {is_same}; {take['rate']:,.1f} Hz measured, {LINES / seconds:,.1f} "
        f"sent; resident {memory[0]:,} KiB after 5% and {memory[1]:,} KiB at the end"
    )


if __name__ == "__main__":
    for part in (scores, recorder, bad_line, learning):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as name:
                part(Path(name))
