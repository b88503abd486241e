"""No command destroys a file of another kind, and none loses its work to a signal or a pipe."""

import logging
import os
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import edgetrain as et
from edgetrain.files import locked

QUICK = ("--hidden", "2", "--epochs", "1", "--method", "dense")
ONN = ("--noise", "gaussian:0.1", "--hidden", "1", "--epochs", "0")
EDGETRAIN = f"{sys.executable} -m edgetrain"


@pytest.fixture(autouse=True)
def files(cli):
    rows = "".join(f"{n % 7},{n * 3 % 11},{'ab'[n % 7 > 3]}\n" for n in range(40))
    for name in ("t.csv", "other.csv"):
        Path(name).write_text("x,y,label\n" + rows)
    cli("train", "t.csv", "-o", "m", *QUICK, "--checkpoint", "ck")


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def pictures(folder):
    Path(folder).mkdir()
    for n in range(4):
        pixels = np.random.default_rng(n).integers(0, 255, (16, 16), np.uint8)
        Image.fromarray(pixels).save(f"{folder}/{n}.png")


@pytest.mark.parametrize(
    "line",
    [
        "train t.csv -o new --init m --report m",
        "train t.csv -o new --init m --report link",
        "train t.csv -o other.csv",
        "train t.csv -o hard.csv",
        "train t.csv -o ck",
        "train t.csv -o new --checkpoint m",
        "train rec -o rec/a/0.csv",
        "train rec -o new --report rec/a/../a/0.csv",
        "predict m rec -o rec/a/0.csv",
        "predict m t.csv -o other.csv",
        "predict m t.csv -o copy.png",
        "export m --format onnx -o copy.png",
        "export m --format arduino -o other.csv",
        "footprint m --html other.csv",
        "footprint m --html link",
        "import x.onnx -o other.csv",
        "stream m t.csv --learn -o other.csv --board host",
        "pull m --port loop:// -o other.csv",
        "onn train pics -o new --contact-sheet copy.png",
        "onn search pics -o new --heat-map copy.png",
        "sweep t.csv -o rec",
        "sweep t.csv -o rec/a --flash 999",
    ],
)
def test_a_file_of_another_kind_is_kept(cli, line):
    Path("link").symlink_to("m")
    Path("hard.csv").hardlink_to("t.csv")
    Path("copy.png").write_bytes(Path("m").read_bytes())
    Path("rec/a").mkdir(parents=True)
    for name in ("a/0.csv", "front.html", "a/best-999.safetensors"):
        Path("rec", name).write_text("1,2\n3,4\n")
    before = everything()
    assert "would destroy" in cli.error(*line.split())
    assert everything() == before


@pytest.mark.parametrize(
    "line",
    [
        f"train t.csv -o m --init m --report out --checkpoint ck {' '.join(QUICK[2:4])}",
        "predict m t.csv -o out",
        "export m --format onnx -o out",
        "export m --format arduino -o out",
        "footprint m --html out",
    ],
)
def test_an_empty_file_or_an_earlier_output_is_replaced(cli, line):
    Path("out").touch()
    for _ in range(2):
        cli(*line.split())
        assert Path("out").stat().st_size
        assert "kept" not in cli.stderr


def test_one_models_predictions_replace_anothers(cli):
    cli("train", "t.csv", "-o", "r", "--label", "y", "--task", "regress", *QUICK)
    for model in ("m", "r", "m"):
        cli("predict", model, "t.csv", "-o", "out")


def test_replaced_pictures_are_counted(cli):
    pictures("pics")
    pictures("photos")
    cli("onn", "train", "pics", "-o", "onn", *ONN)
    cli("predict", "onn", "pics", "-o", "photos")
    assert "replacing 4 files in photos" in cli.stderr


def test_a_sweep_counts_the_models_that_it_replaces(cli):
    line = ("sweep", "t.csv", "-o", "d", "--flash", "999", "--seeds", "1", "--jobs", "1", *QUICK)
    cli(*line)
    cli(*line)
    assert "replacing 1 file in d" in cli.stderr


def test_an_open_log_is_added_to(cli):
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        Path("stdout").symlink_to(f"/dev/fd/{log.fileno()}")
        cli("predict", "m", "t.csv", "-o", "stdout")
    assert Path("log").read_text().startswith("earlier\nprediction,")


def test_a_private_file_stays_private_and_a_read_only_one_stays(cli):
    Path("m").chmod(0o600)
    cli("train", "t.csv", "-o", "m", *QUICK)
    assert stat.S_IMODE(Path("m").stat().st_mode) == 0o600
    Path("m").chmod(0o444)
    assert "read-only" in cli.error("train", "t.csv", "-o", "m", *QUICK)


@pytest.mark.parametrize("names", [("d", "d/ck"), ("d/m", "d")])
def test_one_name_cannot_be_a_file_and_a_folder(cli, names):
    assert "folder" in cli.error("train", "t.csv", "-o", names[0], "--checkpoint", names[1], code=2)


def test_a_link_to_itself_is_named(cli):
    Path("loop").symlink_to("loop")
    for line in ("train t.csv -o loop", "export m -o loop", "predict m t.csv -o loop/x"):
        assert "loop" in cli.error(*line.split())


def interrupted(seed, **saving):
    def stop(*_):
        raise KeyboardInterrupt

    options = et.SparseOptions(method="dense", hidden=2, epochs=3, seed=seed)
    with pytest.raises(KeyboardInterrupt) as caught:
        et.train(et.read_data("t.csv").train, options, oversight=et.Oversight(stop, **saving))
    return str(caught.value)


@pytest.mark.parametrize("regularly", [True, False])
def test_an_unfinished_checkpoint_is_kept(regularly, caplog):
    interrupted(1, checkpoint="half", save_regularly=regularly)
    first = Path("half").read_bytes()
    advice = interrupted(2, checkpoint="half", save_regularly=regularly)
    assert "--checkpoint half.2 --resume" in advice
    assert "half holds an unfinished run" in caplog.text
    assert Path("half").read_bytes() == first != Path("half.2").read_bytes()


def test_a_file_that_only_has_a_checkpoints_name_is_kept():
    Path("m.checkpoint").write_text("mine")
    interrupted(1, checkpoint="m.checkpoint", save_regularly=False)
    assert Path("m.checkpoint").read_text() == "mine"


def test_two_runs_cannot_share_a_checkpoint(cli):
    with locked(Path("ck")):
        error = cli.error("train", "t.csv", "-o", "new", "--checkpoint", "./ck", *QUICK)
    assert "another program is writing" in error


def test_a_shutdown_saves_the_training(cli):
    line = "train t.csv -o new --hidden 2 --method dense --epochs 1000000 --checkpoint long"
    with subprocess.Popen([*EDGETRAIN.split(), *line.split()], stderr=subprocess.PIPE) as run:
        while not Path("long").exists() and run.poll() is None:
            time.sleep(0.02)
        run.send_signal(signal.SIGHUP)
        run.send_signal(signal.SIGTERM)
        assert b"interrupted, and saved in long" in run.stderr.read()
    assert run.returncode in (128 + signal.SIGHUP, 128 + signal.SIGTERM)
    assert not list(Path().glob(".*"))


def test_training_outlives_whoever_read_its_notes(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    gone, pipe = os.pipe()
    os.close(gone)
    line = [*EDGETRAIN.split(), "train", "t.csv", "-o", "new", *QUICK]
    assert subprocess.run(line, stdout=pipe, stderr=pipe, check=False).returncode == 0
    os.close(pipe)
    assert Path("new").read_bytes() == Path("m").read_bytes()


def test_closed_streams_are_no_failure():
    subprocess.run(f"{EDGETRAIN} predict m t.csv -o out <&- >&- 2>&-", shell=True, check=True)
    assert len(Path("out").read_text().splitlines()) == 41


def test_names_that_are_not_utf8(cli, monkeypatch):
    # Or else pytest keeps the log, with a name that its workers cannot send.
    monkeypatch.setattr(logging.getLogger("edgetrain"), "propagate", False)
    odd = os.fsdecode(b"caf\xe9")
    Path(f"{odd}.csv").write_bytes(Path("t.csv").read_bytes())
    cli("train", f"{odd}.csv", "-o", odd, "--report", f"{odd}.html", *QUICK)
    assert cli.json("export", odd, "--format", "onnx", "-o", f"{odd}.onnx")["files"]
    cli("import", f"{odd}.onnx", "-o", odd)
    cli.json("predict", odd, f"{odd}.csv")
    assert "UTF-8" in cli.error(
        "train", "t.csv", "-o", "m", "--trainable", "all", "--spare", odd, code=2
    )
