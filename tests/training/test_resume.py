import os
import random
import signal
import subprocess
import sys
import time

import pytest

from edgetrain.data.sources import from_arrays
from edgetrain.errors import ModelError, OptionError
from edgetrain.memory.limits import Limits
from edgetrain.model.file import model_hash
from edgetrain.sparse.options import SparseOptions
from edgetrain.sparse.train import train
from edgetrain.training.supervisor import Oversight
from tests.sparse_setup import blobs


def interrupting(calls):
    left = iter(range(calls, -1, -1))
    return lambda *_: next(left) or signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize(
    ("options", "budget"),
    [
        (SparseOptions(epochs=4, precision="int8"), None),
        (SparseOptions(hidden=(30,), weights=200, epochs=30, rewire_every=7, dropout=0.2), 26_000),
        (SparseOptions(hidden=(30,), epochs=60, batch_size=64, threads=2, optimizer="sgd"), None),
    ],
    ids=["search", "streamed", "threads"],
)
def test_a_run_interrupted_again_and_again_gives_the_same_model(tmp_path, options, budget):
    data, limits = from_arrays(*blobs(600, spread=3)), Limits(budget)
    unbroken = train(data, options, limits)
    for interruptions in range(1000):  # noqa: B007
        try:
            result = train(data, options, limits, Oversight(interrupting(12), tmp_path / "c", True))
            break
        except KeyboardInterrupt:
            pass
    assert interruptions >= 3
    assert (model_hash(result.model), result.losses) == (
        model_hash(unbroken.model),
        unbroken.losses,
    )


def test_a_checkpoint_is_refused_for_other_options_or_data(tmp_path):
    data, resuming = from_arrays(*blobs()), Oversight(checkpoint=tmp_path / "c", resume=True)
    train(data, SparseOptions(method="set", epochs=2), oversight=resuming)
    with pytest.raises(OptionError, match=r"other epochs \(2\)"):
        train(data, SparseOptions(method="set", epochs=3), oversight=resuming)
    with pytest.raises(OptionError, match="other data"):
        train(
            from_arrays(*blobs(seed=1)), SparseOptions(method="set", epochs=2), oversight=resuming
        )


def test_a_file_that_is_no_checkpoint_is_never_overwritten(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(ModelError):
        train(from_arrays(*blobs()), oversight=Oversight(checkpoint=tmp_path / "notes"))
    assert (tmp_path / "notes").read_text() == "mine"


TRAIN = [sys.executable, "-m", "edgetrain", "train", "digits", "--hidden", "128", "--epochs", "900"]


def test_twenty_kills_at_random_moments_change_no_byte(tmp_path):
    subprocess.run([*TRAIN, "-o", tmp_path / "unbroken"], check=True, capture_output=True)
    checkpoint, rng, kills = tmp_path / "checkpoint", random.Random(0), 0
    command = [*TRAIN, "-o", tmp_path / "resumed", "--checkpoint", checkpoint, "--resume"]
    while kills < 20:
        checkpoint.unlink(missing_ok=True)
        while True:
            with subprocess.Popen(
                command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
            ) as run:
                run.stderr.readline()  # the data has been read
                try:
                    assert run.wait(rng.uniform(0, 1.2) if kills < 20 else None) == 0
                    break
                except subprocess.TimeoutExpired:
                    run.kill()
                    kills += 1
        assert (tmp_path / "resumed").read_bytes() == (tmp_path / "unbroken").read_bytes()


def test_ctrl_c_saves_beside_the_model_and_resume_tidies_up(tmp_path):
    command, (terminal, stderr) = [*TRAIN, "-o", "model"], os.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "200"}
    with subprocess.Popen(command, cwd=tmp_path, stderr=stderr, env=environment) as run:
        shown, deadline = b"", time.monotonic() + 300
        os.close(stderr)
        while not (b"loss" in shown and b"left" in shown) and time.monotonic() < deadline:
            shown += os.read(terminal, 4096)
        run.send_signal(signal.SIGINT)
        while b"add --resume" not in shown:
            shown += os.read(terminal, 4096)
    os.close(terminal)
    assert run.returncode == 130
    assert [path.name for path in tmp_path.iterdir()] == ["model.checkpoint"]
    resumed = subprocess.run([*command, "--resume"], cwd=tmp_path, check=True, capture_output=True)
    assert b"Resuming" in resumed.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
