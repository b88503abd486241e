import csv
import fcntl
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from edgetrain.bridge import listener
from edgetrain.bridge.recorder import record
from edgetrain.data.options import ReadOptions
from edgetrain.data.sources import read_data
from tests.chips import run
from tests.serial_lines import printing, scripted, wait_until

RECORD = ("record", "--port", "port", "-o", "take.csv")


def table(path="take.csv"):
    with Path(path).open(newline="") as file:
        return list(csv.reader(file))


def without_times():
    return [",".join(row[1:]) for row in table()]


def has_rows(rows):
    return lambda: Path("take.csv").exists() and len(table()) > rows


def take(cli, text, *options):
    with printing("port", text):
        return cli.json(*RECORD, *options)


@pytest.mark.parametrize(
    ("text", "header", "skipped"),
    [
        (b"1,-2.5\n3,4e2\n", "ch1,ch2", 0),
        (b"1\t-2.50\t\r\n+3\t400\t\r\n", "ch1,ch2", 0),
        (b"  1  -2.5\r3 400\r", "ch1,ch2", 0),
        (b"1;-2.5\n3;400\n", "ch1,ch2", 0),
        (b"x:1,y:-2.5\nx:3,y:400\n", "x,y", 0),
        (b"x:1 y:-2.5\nx:3 y:400\n", "x,y", 0),
        (b"Gyro X = 1 dps, Wet: -2.5%\nGyro X = 3 dps, Wet: 400%\n", "Gyro X,Wet", 0),
        (b"Temp: 1\xb0C Hum: -2.5 %\nTemp: 3\xb0C Hum: 400 %\n", "Temp,Hum", 0),
        (b"a/g:\t1\t-2.5\na/g:\t3\t400\n", "a/g_1,a/g_2", 0),
        (b"Sample rate = 119.00 Hz\r\n\r\nIn g's\r\nX\tY\r\n1\t-2.5\r\n3\t400\r\n", "X,Y", 2),
        (b"\xfe\x80\x03\nrst:0x1 (POWERON),boot:0x13\n2024\n1,-2.5\n3,400\n", "ch1,ch2", 3),
        (b"Hello there\n1,-2.5\ntick\n3,400\n", "ch1,ch2", 2),
        (b"1,-2.5\nnan,1\n5\n1,ovf\n1,,\n1,2,3\n3,400\n", "ch1,ch2", 5),
        (b"1,-2.5\n3,4\0Ready\n3,400\n", "ch1,ch2", 2),
        (b"Time,label\n1,-2.5\n3,400\n", "uptime,label_2", 0),
    ],
)
def test_what_sketches_print(cli, text, header, skipped):
    result = take(cli, text, "--samples", 2, "--label", "idle")
    assert without_times() == [f"{header},label", "1,-2.5,idle", "3,400,idle"]
    assert (result["rows"], result["skipped"], table()[1][0]) == (2, skipped, "0.000000")


def test_a_line_under_way_when_the_port_opens_is_skipped(cli, monkeypatch):
    monkeypatch.setattr(listener, "_QUIET", 1000)
    with scripted("port", lambda cable: cable.write(b"23,4\n123,4\n124,5\n")):
        assert cli.json(*RECORD, "--samples", 2)["skipped"] == 1
    assert without_times() == ["ch1,ch2", "123,4", "124,5"]


@pytest.mark.parametrize(("rate", "burst"), [(0.5, 1), (1000, 1), (1000, 16)])
def test_the_rate_counts_steps_not_rows(cli, monkeypatch, rate, burst):
    """On a made-up clock, with reads that return every 5 ms or bring a burst."""

    class Sketch:
        name, now, sent = "port", 0.0, 0

        def read(self):
            due = 0.1 + (self.sent + burst) / rate
            self.now = min(due, self.now + max(0.005, (burst > 1) * burst / rate))
            self.sent += burst * (self.now == due)
            return b"1,2\n" * burst * (self.now == due)

        def close(self):
            pass

    sketch = Sketch()
    monkeypatch.setattr(listener, "Port", lambda *_: sketch)
    monkeypatch.setattr(listener, "monotonic", lambda: sketch.now)
    assert record("port", "a.csv", samples=5 * burst**2).rate == pytest.approx(rate, rel=0.015)
    assert record("port", "b.csv", seconds=9.5 / rate).rows == pytest.approx(
        10, abs=3 * (burst > 1)
    )


def test_takes_add_up_to_a_table_that_train_reads(cli):
    take(cli, b"x:1,y:2\n" * 40, "--samples", 40, "--label", "=up, down")
    take(cli, b"y:4,x:3\n" * 40, "--samples", 40, "--label", "idle")
    rows = table()
    assert (rows[1][1:], rows[41]) == (["1", "2", "'=up, down"], ["0.000000", "3", "4", "idle"])
    schema = read_data("take.csv").train.schema
    assert (schema.columns, len(schema.classes)) == (("x", "y"), 2)


@pytest.mark.parametrize(
    ("end", "kept"), [("1,5,6,wave", ["5,6,wave"]), ("1,5", []), ("1,5,6,wa", [])]
)
def test_a_last_line_without_its_end_is_mended(cli, end, kept):
    Path("take.csv").write_text(f"time,x,y,label\n0,1,2,wave\n{end}")
    take(cli, b"3,4\n3,4\n", "--samples", 1, "--label", "b")
    assert without_times() == ["x,y,label", "1,2,wave", *kept, "3,4,b"]


@pytest.mark.parametrize(
    ("content", "label", "words", "code"),
    [
        ("time,x,label\n0,1,a\n", ["--label", "b"], "sends 2 values", 1),
        ("time,p,q,label\n0,1,2,a\n", ["--label", "b"], "holds p,q", 1),
        ("my notes", ["--label", "b"], "no recording", 1),
        ("time,x,y,label\n0,1,2,a\n", [], "--label too", 2),
        ("time,x,y\n0,1,2\n", ["--label", "b"], "leave out --label", 2),
        ("time,x,y,label\n", ["--label", "a\nb"], "no label", 2),
    ],
)
def test_a_take_that_does_not_suit_the_file_leaves_it_alone(cli, content, label, words, code):
    Path("take.csv").write_text(content)
    with printing("port", b"x:1,y:2\n" * 3):
        assert words in cli.error(*RECORD, *label, code=code)
    assert Path("take.csv").read_text() == content


def test_one_recorder_to_a_file(cli):
    with Path("take.csv").open("w") as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        assert "another program is writing" in cli.error(*RECORD)


def test_channels_choose_and_name_the_rows(cli):
    take(cli, b"3\n2\n1\n7,8\n7,9\n", "--samples", 2, "--channels", "millis,light")
    assert without_times() == ["millis,light", "7,8", "7,9"]


IMU = ["12,0.5,9.8", "13,0.4,9.7"]
STYLES = {
    "teleplot": (">ax:12\n>ay:0.5\n>az:9.8\n>ax:13\n>ay:0.4\n>az:9.7\n", "ax,ay,az"),
    "teleplot, joined late": (
        ">az:9.7\n>ax:12\n>ay:7:0.5\n>az:9.8|g\n>ax:13\n>ay:0.4\n",
        "ax,ay,az",
    ),
    "a line for each sensor": ("t: 12\ngyr: 0.5 9.8\nt: 13\ngyr: 0.4 9.7\n", "t,gyr_1,gyr_2"),
    "tuples": ("(12, 0.5, 9.8)\n(13, 0.4, 9.7)\n", "ch1,ch2,ch3"),
    "json": ('{"x": 12, "ok": "y", "g": [0.5, 9.8]}\n{"x": 13, "g": [0.4, 9.7]}\n', "x,g_1,g_2"),
    "zephyr": ("".join(f"[00:00:01.010,000] <inf> imu: {row}\n" for row in IMU), "ch1,ch2,ch3"),
    "esp-idf": ("".join(f"\x1b[0;32mI (690) imu: {row}\x1b[0m\n" for row in IMU), "ch1,ch2,ch3"),
}


@pytest.mark.parametrize("style", STYLES)
def test_a_port_and_its_saved_capture_give_the_same_rows(cli, style):
    text, header = STYLES[style]
    take(cli, text.replace("\n", "\r\n").encode() * 9, "--samples", 4)
    assert without_times() == [header, *IMU, *IMU]
    Path("saved.txt").write_text(text.replace('"ok": "y", ', "") * 9)
    saved = read_data("saved.txt", ReadOptions(task="anomaly", window=1, keep="1")).train
    assert [",".join(f"{value:g}" for value in row) for row in saved.x.read(0, 4)] == IMU * 2


def test_lines_that_never_agree_end_at_the_timeout(cli):
    with printing("port", "".join(f"v{n}: 1 2\n" for n in range(9)).encode()):
        assert cli.json(*RECORD, "--timeout", 0.3, "--seconds", 0.1)["rows"] == 1


def test_the_rate_is_that_within_bursts(monkeypatch, cli):
    times = iter(0.2 + 3 * (n // 50) + n % 50 / 50 for n in range(200))
    port = SimpleNamespace(name="port", now=0.0, close=lambda: None)
    port.read = lambda: setattr(port, "now", next(times)) or b"\n1,2\n"
    monkeypatch.setattr(listener, "Port", lambda *_: port)
    monkeypatch.setattr(listener, "monotonic", lambda: port.now)
    assert record("port", "a.csv", samples=150).rate == pytest.approx(50, rel=0.02)


def test_samples_sent_as_frames(cli, frame_driver):
    take(cli, run(frame_driver, "report"), "--samples", 1)
    assert table()[1][1:] == [f"{n / 10:g}" for n in range(40)]


def test_a_url_is_a_port(cli):
    def serve():
        with server.accept()[0] as client:
            while not Path("take.csv").stat().st_size:  # opening the port discards what came before
                client.sendall(b"\nx:1,y:2\n")
                time.sleep(0.01)

    with socket.create_server(("127.0.0.1", 0)) as server:
        (thread := threading.Thread(target=serve)).start()
        url = f"socket://127.0.0.1:{server.getsockname()[1]}"
        cli("record", "--port", url, "-o", "take.csv", "--samples", 1)
        thread.join()
    assert without_times() == ["x,y", "1,2"]


def test_an_endless_line_is_refused_and_the_rows_before_it_kept(cli):
    with printing("port", b"1,2\n3,4\n" + b"5" * 100_000):
        assert "longer than 16,384 bytes" in cli.error(*RECORD)
    assert without_times() == ["ch1,ch2", "1,2", "3,4"]


def test_it_reconnects_and_joins_no_half_lines(cli):
    def script(cable):
        cable.write(b"\n1,2\n3,4\n5,")
        wait_until(has_rows(2))
        cable.unplug()
        cable.plug()
        cable.wait_for_open()
        cable.write(b"6\n7,8\n")

    with scripted("port", script):
        assert cli.json(*RECORD, "--samples", 3)["reconnections"] == 1
    assert without_times() == ["ch1,ch2", "1,2", "3,4", "7,8"]
    assert "lost the connection" in cli.stderr


def test_it_gives_up_on_a_port_that_stays_away(cli):
    def script(cable):
        cable.write(b"\n1,2\n3,4\n")
        wait_until(has_rows(2))
        cable.unplug()

    with scripted("port", script):
        assert "check the cable" in cli.error(*RECORD, "--reconnect", 0.2)
    assert len(table()) == 3


def counting(cable):
    cable.write(b"\n")
    for n in count():
        cable.write(b"%d,1.5,-2.25,300,4000,0.125\r\n" % n)


def assert_counts_up(least):
    assert Path("take.csv").read_text().endswith("\n")
    rows = without_times()[1:]
    assert rows == [f"{n},1.5,-2.25,300,4000,0.125" for n in range(max(least, len(rows)))]


@pytest.mark.parametrize(
    ("stop", "code"),
    [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129)],
)
def test_a_stopped_recorder_leaves_whole_rows_and_none_missing(cli, stop, code):
    command = [sys.executable, "-m", "edgetrain", *RECORD]
    heeding = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
    with (
        scripted("port", counting),
        subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=heeding) as process,
    ):
        wait_until(has_rows(5000))
        process.send_signal(stop)
        assert (b"rows of 6 channels" in process.stdout.read()) == (stop != signal.SIGKILL)
        assert process.wait() == code
    assert_counts_up(5000)


def test_a_full_disk_leaves_whole_rows(cli):
    with scripted("port", counting):
        done = subprocess.run(
            [sys.executable, "-m", "edgetrain", *RECORD],
            capture_output=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
        )
    assert (done.returncode, b"free some space" in done.stderr) == (1, True)
    assert_counts_up(500)
