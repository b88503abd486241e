"""One recording, written in every style that is read, arrives the same by every route."""

import gzip
import io
import json
import os
import sys
import threading
import zipfile
from pathlib import Path

import cbor2
import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgetrain import ReadOptions, read_data

pytestmark = pytest.mark.usefixtures("cli")  # for its folder


def lines(pattern, header=""):
    def write(rows):
        times = ({"ms": 20 * n, "s": f"{n / 50:06.3f}"} for n in range(len(rows)))
        body = (pattern.format(*row, **time) + "\n" for row, time in zip(rows, times, strict=True))
        return (header + "".join(body)).encode()

    return write


def acquisition(rows):
    sensors = [{"name": name, "units": "g"} for name in "xyz"]
    return {"protected": {}, "payload": {"interval_ms": 20, "sensors": sensors, "values": rows}}


def sheet(rows):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in (["Bench log"], [], ["ms", *"xyz"], *([20 * n, *row] for n, row in enumerate(rows))):
        book.active.append(row)
    book.save(content)
    return content.getvalue()


def npy(rows):
    np.save(content := io.BytesIO(), rows)
    return content.getvalue()


PLAIN = lines("{ms},{},{},{}", "ms,x,y,z\n")
STYLES = {  # the file's name, and how to write it; those with a clock first
    "plain.csv": PLAIN,
    "packed.csv.gz": lambda rows: gzip.compress(PLAIN(rows)),
    "filler.txt": lambda rows: PLAIN(rows) + bytes(700),
    "german.csv": lambda rows: PLAIN(rows).replace(b",", b";").replace(b".", b","),
    "iso.csv": lines("2024-03-01T12:00:{s}Z,{},{},{}", "when,x,y,z\n"),
    "date and clock.csv": lines("03/04/2025,23:59:{s},{},{},{},50.1,", "day,at,x,y,z,out_Hz,\n"),
    "phyphox.csv": lines("{s},{},{},{}", '"Time (s)","x (m/s^2)","y (m/s^2)","z (m/s^2)"\n'),
    "arduino.txt": lines("10:00:{s} -> {}\t{}\t{}\r"),
    "platformio.log": lines("10:00:{s} > x:{},y:{},z:{}", "--- Terminal on ttyUSB0\n"),
    "terminal.log": lines("[2024-03-01 10:00:{s}] {}, {}, {}"),
    "zephyr.log": lines("[00:00:{s},000] <inf> imu: {},{},{}"),
    "esp.log": lines("\x1b[0;32mI ({ms}) imu: X = {} g, Y = {} g, Z = {} g\x1b[0m"),
    "lines.jsonl": lines('{{"ms": {ms}, "a": {{"x": {}, "y": {}, "z": {}}}}}'),
    "lines.json": lines('{{"ms": {ms}, "a": [{}, {}, {}]}}'),
    "impulse.json": lambda rows: json.dumps(acquisition(rows)).encode(),
    "impulse.cbor": lambda rows: cbor2.dumps(acquisition(rows)) + b"\xff" * 9,
    "sheet.xlsx": sheet,
    "bare.txt": lines("{} {} {}"),
    "double spaced.csv": lines("{},{},{}\n", "x,y,z\n\n"),
    "counted.csv": lines("{},{},{ms},{}", "x,y,odd name,z\n"),
    "teleplot.txt": lines(">x:{}\n>y:{}\n>z:{}"),
    "sensors.txt": lines("tilt: {} {}\nspin: {}", "Rate: 50\n"),
    "tuples.txt": lines("({}, {}, {})"),
    "array.npy": npy,
}
CLOCKED = list(STYLES)[: list(STYLES).index("bare.txt")]


def piped(content, read):
    Path("fifo").unlink(missing_ok=True)
    os.mkfifo("fifo")
    (writer := threading.Thread(target=Path("fifo").write_bytes, args=[content])).start()
    try:
        return read("fifo")
    finally:
        writer.join()


@pytest.mark.parametrize("name", STYLES)
@settings(max_examples=3)
@given(seed=st.integers(0, 999), count=st.integers(20, 400), size=st.sampled_from([9, 0.01, 5000]))
def test_a_file_a_zip_and_a_pipe_give_the_same_samples(name, seed, count, size, monkeypatch):
    rows = np.random.default_rng(seed).normal(0, size, (count, 3)).round(5)
    Path(name).write_bytes(content := STYLES[name](rows.tolist()))
    with zipfile.ZipFile("in.zip", "w") as archive:
        archive.write(name)

    def read(source):
        return read_data(source, ReadOptions(task="anomaly", window=4)).train

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    zipped = piped(Path("in.zip").read_bytes(), read)
    for data in (read(name), read("in.zip"), piped(content, read), read("-"), zipped):
        np.testing.assert_array_equal(data.windows.samples.x.read(0, 999), rows.astype("f4"))
        assert data.schema.window.rate == (50 if name in CLOCKED else None)


def test_every_command_reads_all_of_a_pipe(cli):
    rows = np.random.default_rng(0).normal(size=(800, 2)).round(3)
    table = ("a,b,y\n" + "".join(f"{a},{b},{int(a > 0)}\n" for a, b in rows)).encode()

    def run(*before, after=()):
        return piped(table, lambda path: cli.json(*before, path, *after))

    quick = ("-o", "m", "--epochs", 1, "--test-fraction", 0)
    for more in (("--hidden", 4, "--method", "dense"), ("--init", "m")):
        assert run("train", after=(*quick, *more))["training"]["rows"] == 800
    assert run("eval", "m")["samples"] == len(run("predict", "m")["predictions"]) == 800
    assert run("verify", "m", after=("--board", "host"))["samples"] == 800
