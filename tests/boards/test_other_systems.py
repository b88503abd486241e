"""Without the modules that only Unix has, and in Windows's own Python under Wine."""

import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

import edgetrain
from edgetrain.model.file import load_model, save_model
from firmware_gen.board import load_board
from firmware_gen.emulator import emulated
from firmware_gen.project import ELF, built
from tests.chips import need
from tests.heavy_tools import FOLDER
from tests.random_models import random_model

WITHOUT_UNIX = """
import sys
sys.modules.update(dict.fromkeys(["termios", "tty", "pty", "fcntl", "grp", "resource"]))
from edgetrain.__main__ import main
main()
"""
# Wine 8 fails a read that times out, where Windows returns nothing.
AS_WINDOWS_READS = """
import serial
read = serial.Serial.read
serial.Serial.read = lambda port, size: read(port, size) if port.in_waiting else b""
from edgetrain.__main__ import main
main()
"""
# Wine 8 hangs on the empty message with which joblib wakes its manager.
AS_WINDOWS_WAKES = """
from joblib.externals.loky.process_executor import _ThreadWakeup
_ThreadWakeup.wakeup = lambda pipe: pipe._closed or pipe._writer.send_bytes(b"!")
from edgetrain.__main__ import main
main()
"""
TRAIN = ("train", "rows.csv", "--hidden", 4, "--method", "dense", "--epochs", 3, "--flash", "2KiB")


@pytest.fixture(autouse=True)
def rows(cli):
    values = np.random.default_rng(0).normal(size=(60, 2)).round(3)
    lines = [f"{x},{y},{'右' if x > y else 'größer'}\n" for x, y in values]
    Path("rows.csv").write_text("".join(["höhe,幅,side\n", *lines]), "utf-8")


@contextmanager
def serving(*command):
    """The URL of a program that has a socket for its standard input and output."""

    def serve():
        with suppress(OSError), server.accept()[0] as line:
            subprocess.run(command, stdin=line, stdout=line)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield f"socket://127.0.0.1:{server.getsockname()[1]}"


def command_line(python, **environment):
    def run(*words, code=0, python=python):
        done = subprocess.run(
            [*python, *map(str, words)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=os.environ | environment,
            timeout=1200,
        )
        assert done.returncode == code and b"Traceback" not in done.stderr, done.stderr.decode(
            "cp1252", "replace"
        )
        return (done.stderr if code else done.stdout).decode("cp1252", "replace")

    return run


def train_export_and_verify(run):
    assert json.loads(run(*TRAIN, "-o", "modèle", "--json"))["process_peak_bytes"] > 1 << 20
    assert "\\u53f3" in run("info", "modèle")  # which the console's code page lacks
    run("export", "modèle", "-o", "out")
    edgetrain.export_c(model := load_model("modèle"), "native")
    assert all(p.read_bytes() == Path("out", p.name).read_bytes() for p in Path("native").iterdir())
    with built(model, load_board("host")) as firmware, serving(firmware / ELF) as port:
        where = ("--fqbn", "esp32:esp32:esp32s3", "--port", port, "--timeout", 60)
        result = json.loads(run("verify", "modèle", "rows.csv", *where, "--json"))
    assert (result["samples"], result["mismatches"]) == (60, 0)
    assert "WSL" in run("verify", "modèle", "rows.csv", "--board", "host", code=1)


def test_it_trains_exports_and_verifies_without_unixs_modules():
    run = command_line((sys.executable, "-c", WITHOUT_UNIX), PYTHONIOENCODING="cp1252")
    train_export_and_verify(run)
    assert "needs the module" in run("record", "--port", "COM3", "-o", "x.csv", code=1)


@pytest.fixture
def windows(heavy_tools, tmp_path):
    """The package as a wheel lays it out, since Wine cannot use this environment's."""
    need("windows-python")
    source, site = Path(edgetrain.__file__).parents[1], tmp_path / "site"
    (site / "firmware_gen").mkdir(parents=True)
    (site / "edgetrain").symlink_to(source / "edgetrain")
    for part in (*(source / "firmware_gen").iterdir(), source / "boards"):
        (site / "firmware_gen" / part.name).symlink_to(part)
    return command_line(("windows-python", "-m", "edgetrain"), PYTHONPATH=f"Z:{site}")


@pytest.mark.heavy
def test_it_trains_exports_and_verifies_under_wine(windows):
    train_export_and_verify(windows)


@pytest.mark.heavy
def test_it_records_under_wine(windows):
    with serving("sh", "-c", "while echo 1,2,3; do sleep 0.01; done") as port:
        windows("record", "--port", port, "-o", "taken.csv", "--label", "右", "--samples", 20)
    assert Path("taken.csv").read_text("utf-8").count("1,2,3,右\n") == 20
    assert "no port COM78" in windows("record", "--port", "COM78", "-o", "x.csv", code=1)
    assert "nucleo-f401re" in windows("boards")


@pytest.mark.heavy
def test_it_verifies_through_a_com_port_under_wine(windows):
    save_model(model := random_model((64, 12, 10)), "model")
    windows("--version")  # which makes Wine's folder
    link, board = FOLDER / "wine/prefix/dosdevices/com77", load_board("host")
    with built(model, board) as firmware, emulated(board, firmware) as emulation:
        link.symlink_to(emulation.port)
        try:
            where = ("--board", "esp32-s3", "--port", "COM77", "--limit", 5, "--json")
            python = ("windows-python", "-c", AS_WINDOWS_READS)
            result = json.loads(windows("verify", "model", "digits", *where, python=python))
        finally:
            link.unlink(missing_ok=True)
    assert (result["samples"], result["mismatches"]) == (5, 0)


@pytest.mark.heavy
def test_a_file_that_is_open_is_not_lost_under_wine(windows):
    script = """from pathlib import Path
from edgetrain.files import write_file
write_file(Path("note"), "old")
with open("note"):
    try:
        write_file(Path("note"), "new")
    except Exception as error:
        print(error)"""
    assert "close the program that has it open" in windows("-c", script, python=("windows-python",))
    assert sorted(path.read_text() for path in Path().glob("note*")) == ["new", "old"]


@pytest.mark.heavy
def test_a_sweep_spawns_its_workers_under_wine(windows):
    grid = ("--flash", "1KiB", "--methods", "dense", "--epochs", 2, "--jobs", 2)
    python = ("windows-python", "-c", AS_WINDOWS_WAKES)
    result = windows("sweep", "rows.csv", "-o", "out", *grid, "--json", python=python)
    trials = json.loads(result)["trials"]
    assert [trial["flash_bytes"] > 0 for trial in trials] == [True, True]
