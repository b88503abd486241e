"""Feeds damaged files to every reader, under caps on memory and time.

    python -m tests.fuzz.readers COUNT [KIND ...]

A fault is a traceback, a crash, a hang, running out of memory, or an error of more than one line.
The files that cause one are kept in the working folder.
"""

import contextlib
import io
import json
import os
import random
import resource
import shutil
import signal
import struct
import sys
import tempfile
import traceback
import warnings
import zipfile
from pathlib import Path

import cbor2
import numpy as np
import openpyxl
import scipy.io
from PIL import Image

from edgetrain.cli.main import run
from edgetrain.errors import EdgetrainError
from edgetrain.learning.state import chip_state, with_chip_state
from edgetrain.model.file import load_model, save_model
from tests.fuzz import damage
from tests.interop.tflite_files import residual

MEMORY, SECONDS = 3 << 30, 60  # of address space; a first case may have kernels to compile
TRAIN = "-o out --hidden 4 --epsilon 2 --epochs 1 --batch-size 32"
RESUME = "--checkpoint {} --resume"
SIDE = "train-images-idx3-ubyte"
USE = ["info {}", "footprint {}", "export {} -o c"]

ONN = "--noise gaussian:0.1 --hidden 2 --epochs 1 --test-fraction 0"
MADE_BY = {
    "saved": f"train table.csv {TRAIN} --checkpoint saved",
    "sparse": f"train table.csv {TRAIN} -o sparse --precision int8",
    "trainable": f"train table.csv {TRAIN} -o trainable --trainable all --board arduino-uno",
    "windowed": f"train takes.zip {TRAIN} -o windowed --precision int8",
    "onn": f"onn train picture.png {ONN} -o onn",
    "graph.onnx": "export sparse --format onnx -o graph.onnx",
}

# The sound file, how to damage it, and the commands that read it.
KINDS = {
    "tflite": ("net.tflite", damage.flatbuffer, ["import {} -o out", "footprint out"]),
    "model": ("sparse", damage.container, [*USE, "eval {} table.csv", "predict {} table.csv"]),
    "window model": ("windowed", damage.container, [*USE, "eval {} takes.zip"]),
    "trainable model": ("trainable", damage.container, [*USE, "eval {} table.csv"]),
    "onn model": ("onn", damage.container, [*USE, "eval {} picture.png"]),
    "checkpoint": ("saved", damage.container, [f"train table.csv {TRAIN} {RESUME}"]),
    "chip state": ("state", damage.chip_state, ["open-state {}", "eval out table.csv"]),
    "onnx": ("graph.onnx", damage.scramble, ["import {} -o out", "info out"]),
    "table": ("table.csv", damage.scramble, [f"train {{}} {TRAIN}", "eval sparse {}"]),
    "table with gaps": ("table.csv", damage.scramble, [f"train {{}} {TRAIN} --missing fill"]),
    "json lines": ("rows.jsonl", damage.scramble, [f"train {{}} {TRAIN} --missing drop"]),
    "spreadsheet": ("table.xlsx", damage.archive, ["eval sparse {}"]),
    "npz": ("rows.npz", damage.archive, [f"train {{}} {TRAIN}"]),
    "mat": ("rows.mat", damage.scramble, [f"train {{}} {TRAIN}"]),
    "idx": (f"idx/{SIDE}", damage.scramble, [f"train damaged {TRAIN}"]),
    "recordings": ("takes.zip", damage.archive, [f"train {{}} {TRAIN}", "eval windowed {}"]),
    "long recording": ("log.csv", damage.scramble, [f"train {{}} {TRAIN}"]),
    "json recording": ("up.1.json", damage.scramble, ["predict windowed {}"]),
    "cbor recording": ("up.1.cbor", damage.scramble, ["predict windowed {}"]),
    "npy recording": ("up.1.npy", damage.scramble, ["predict windowed {}"]),
    "capture": ("capture.txt", damage.scramble, ["predict windowed {}"]),
    "resampled": ("log.csv", damage.scramble, [f"train {{}} {TRAIN} --missing drop --rate 20"]),
    "forecast": ("series.csv", damage.scramble, [f"train {{}} {TRAIN} --window 3 --ahead 1"]),
    "picture": ("picture.png", damage.scramble, ["eval onn {}"]),
    "jpeg": ("picture.jpg", damage.scramble, ["eval onn {}"]),
}  # fmt: skip


def command(line):
    """Its exit code, and what it wrote to standard error."""
    if line.startswith("open-state"):
        try:
            state = Path(line.split()[1]).read_bytes()
            save_model(with_chip_state(load_model("trainable"), state), "out")
        except EdgetrainError as error:
            return 1, f"edgetrain: {error}"
        return 0, ""
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(said := io.StringIO()),
    ):
        return run(line.split()), said.getvalue()


def _lines(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def write_sound_files():
    residual().save(Path("net.tflite"))
    rng = np.random.default_rng(0)
    x, y = rng.normal(0, 9, (60, 4)).round(2), np.arange(60) % 3
    rows = [(f"2026-01-{n % 28 + 1:02}", *x[n], "uv"[n % 2], "pqr"[y[n]]) for n in range(60)]
    Path("table.csv").write_text(_lines("date,a,b,c,d,side,label", rows))
    np.savez("rows.npz", X=x, y=y)
    scipy.io.savemat("rows.mat", {"X": x, "Y": y[:, None]})
    Path("idx").mkdir()
    Path("idx", SIDE).write_bytes(struct.pack(">4I", 0x803, 60, 2, 2) + x.astype("u1").tobytes())
    labels = struct.pack(">2I", 0x801, 60) + y.astype("u1").tobytes()
    Path("idx/train-labels-idx1-ubyte").write_bytes(labels)
    with zipfile.ZipFile("takes.zip", "w", zipfile.ZIP_DEFLATED) as takes:
        for n in range(8):
            take = [(10 * t, *rng.normal(n % 2, 1, 2).round(2)) for t in range(32)]
            takes.writestr(f"{['up', 'down'][n % 2]}.{n}.csv", _lines("timestamp,x,y", take))
    log = [(t / 50, *rng.normal(0, 1, 2).round(1), "ab"[t // 80 % 2]) for t in range(640)]
    Path("log.csv").write_text(_lines("time,x,y,label", log))
    sensors = [{"name": "x"}, {"name": "y"}]
    payload = {"interval_ms": 10, "sensors": sensors, "values": x[:, :2].tolist()}
    Path("up.1.json").write_text(json.dumps({"payload": payload}))
    for name in ("picture.png", "picture.jpg"):
        Image.fromarray(rng.integers(0, 256, (16, 16), np.uint8)).save(name)
    Path("up.1.cbor").write_bytes(cbor2.dumps({"payload": payload}))
    np.save("up.1.npy", x[:, :2])
    objects = ({"a": a, "b": [b, c], "label": "pq"[int(d > 0)]} for a, b, c, d in x.tolist())
    Path("rows.jsonl").write_text("".join(json.dumps(each) + "\n" for each in objects))
    plotted = (f">{name}:{value}" for row in x for name, value in zip("xy", row, strict=False))
    stamped = (f"10:00:{n // 2 / 100:06.3f} -> {line}\r\n" for n, line in enumerate(plotted))
    Path("capture.txt").write_text("".join(stamped))
    dated = [(f"2026-01-01T00:00:{n:02}", a, b) for n, (a, b, _, _) in enumerate(x)]
    Path("series.csv").write_text(_lines("when,a,b", dated))
    book = openpyxl.Workbook()
    for row in [("date", "a", "b", "c", "d", "side", "label"), *rows]:
        book.active.append(row)
    book.save("table.xlsx")


def make(name):
    """A model is trained only when a kind of file needs it."""
    if name == "state" and not Path(name).exists():
        make("trainable")
        Path(name).write_bytes(chip_state(load_model("trainable")))
    elif name in MADE_BY and not Path(name).exists():
        if MADE_BY[name].startswith("export"):
            make(MADE_BY[name].split()[1])
        code, said = command(MADE_BY[name])
        assert code == 0, said


def _too_slow(*_):
    raise AssertionError(f"no answer in {SECONDS} s")


def try_commands(lines):
    """Whether the file was refused. Raises for a fault."""
    for line in lines:
        signal.alarm(SECONDS)
        code, said = command(line)
        if code:
            assert said.splitlines()[-1].startswith("edgetrain: "), said
            assert "out of memory" not in said, said
            return True
    return False


def fuzz(kind, count, keep_in):
    """Returns the number of faults."""
    name, spoil, lines = KINDS[kind]
    for needed in (name, *(word for line in lines for word in line.split()[1:2])):
        make(needed)
    shutil.rmtree("damaged", ignore_errors=True)
    shutil.copytree("idx", "damaged")
    path, sound, refused, faults = Path("damaged", Path(name).name), Path(name).read_bytes(), 0, 0
    lines = [line.format(path) for line in lines]
    path.write_bytes(sound)
    assert not try_commands(lines), f"the sound {kind} is refused"
    for seed in range(count):
        path.write_bytes(damaged := spoil(sound, random.Random(seed)))
        try:
            refused += try_commands(lines)
        except Exception:
            faults += 1
            Path(keep_in, f"fault-{seed}-{path.name}").write_bytes(damaged)
            print(f"{kind} {seed}:", traceback.format_exc(-2), flush=True)
    print(f"{kind}: {count} damaged, {refused} refused, {faults} faults", flush=True)
    return faults


def main(count, *kinds):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    signal.signal(signal.SIGALRM, _too_slow)
    warnings.simplefilter("error", RuntimeWarning)
    start = Path.cwd()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_sound_files()
        return any([fuzz(kind, int(count), start) for kind in kinds or KINDS])  # noqa: C419


if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.exit(main(*sys.argv[1:]))
