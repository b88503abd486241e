import csv
import json
import math
from pathlib import Path

import pytest
from rich.console import Console

from edgetrain.bridge.messages import Metric, Sample
from edgetrain.model.file import save_model
from edgetrain.report.monitor import Dashboard, sparkline
from tests.chips import run
from tests.random_models import random_model
from tests.serial_lines import printing

MONITOR = ("monitor", "--port", "port", "--seconds", 0.1)
METRIC = "=a name that is longer than thir"


def test_reports_and_prints_come_out_in_order(cli, frame_driver):
    with printing("port", run(frame_driver, "report") + b"\x1b[2Jgone\n"):
        lines = [line.split(" ", 1)[1] for line in cli(*MONITOR, "--log", "log.jsonl").splitlines()]
    assert lines == [
        "identity board=mine model=0012abcd",
        "text gain 3",
        "sample " + " ".join(f"ch{n + 1}={n / 10:g}" for n in range(40)),
        "text no newline",
        "prediction result=1 out0=0.1 out1=0.2",
        f"metric {METRIC}=0.1",
        r"text \x1b[2Jgone",
    ]
    logged = list(map(json.loads, Path("log.jsonl").read_text().splitlines()))
    assert [entry["kind"] for entry in logged] == [line.split()[0] for line in lines]
    assert (logged[2]["values"][39], logged[4]["outputs"]) == (3.9, [0.1, 0.2])


def test_a_csv_log_grows_and_holds_no_formula(cli, frame_driver):
    for _ in range(2):
        with printing("port", run(frame_driver, "report")):
            assert cli.json(*MONITOR, "--log", "log.csv")["text"] == 2
    rows = list(csv.reader(Path("log.csv").read_text().splitlines()))
    assert (rows[0], len(rows)) == (["time", "kind", "name", "value"], 1 + 2 * 48)
    assert rows[-1][1:] == ["metric", f"'{METRIC}", "0.1"]


def test_named_values_beside_the_rows_are_metrics(cli):
    with printing("port", b"1,2\n3,4\nloss:0.5\n5,6\n"):
        assert " metric loss=0.5\n" in cli(*MONITOR)


def test_it_checks_the_model_and_the_log(cli, frame_driver):
    save_model(random_model((40, 2)), "model")
    with printing("port", run(frame_driver, "report")):
        assert "holds model 0012abcd" in cli.error(*MONITOR, "--model", "model")
    Path("data.csv").write_text("a,b\n")
    assert "other than a log" in cli.error(*MONITOR, "--log", "data.csv")
    assert ".jsonl" in cli.error(*MONITOR, "--log", "log.txt", code=2)
    assert "--model" in cli.error(*MONITOR, "--feed", "digits", code=2)


def test_a_terminal_gets_sparklines(cli, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    with printing("port", b"".join(b"x:%d\n" % n for n in range(8))):
        assert "▁▂▃▄▅▆▇█" in cli(*MONITOR)


@pytest.mark.parametrize(
    ("values", "line"), [([3, 3], "▁▁"), ([0, math.nan, 1], "▁ █"), ([-1e308, 1e308], "▁█")]
)
def test_sparklines(values, line):
    assert sparkline(values) == line


def test_the_view_fits_the_terminal_and_takes_no_markup():
    dashboard, console = Dashboard("port", ()), Console(width=80)
    for time in range(200):
        for message in (Sample((float(time),) * 100), Metric("[red]loss", 0.5), "[/oops]"):
            dashboard.add(time, message)
    with console.capture() as captured:
        console.print(dashboard.picture(80, 24))
    assert len(captured.get().splitlines()) <= 24
    assert all(words in captured.get() for words in ("[red]loss", "[/oops]", "rate 1 Hz"))
