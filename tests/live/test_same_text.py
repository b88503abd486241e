"""The same text means the same to `run`, `predict` and `record`, at any rate."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

import edgetrain as et
from edgetrain.bridge.messages import Sample
from edgetrain.bridge.text_rows import RowFinder
from edgetrain.live.inputs import from_text
from edgetrain.live.lines import LineReader, Wanted
from edgetrain.model.schema import Schema
from tests.sounds import mel_model, sweep

XYZ = Schema("regress", 3, ("x", "y", "z"))


def german(value):
    return f"{value:,.1f}".translate(str.maketrans(".,", ",."))


# A header, a line, how numbers are spelled, and whether `record` is to read it too.
FORMS = {
    "plain": ("", "{x},{y},{z}", str, True),
    "header in another order": ("Ready\nz\tx\ty\n", "{z}\t{x}\t{y}", str, False),
    "quoted": ('"x","y","z"\n', '"{x}","{y}","{z}"', str, True),
    "bars": ("x|y|z\n", "{x} | {y} | {z}", str, True),
    "decimal commas": ("", "{x};{y};{z}", german, True),
    "typographer's minus": (
        "x y z\n",
        "{x}  {y} {z}",
        lambda v: str(v).replace("-", "\u2212"),
        True,
    ),
    "units": ("x,y,z\n", "{x} g,{y} g,{z} g", str, False),
    "tuples": ("", "({x}, {y}, {z})", str, True),
    "named": ("", "x:{x},y:{y},z:{z}", str, True),
    "named, with a label": ("", "x:{x},y:{y},z:{z},a_long_label_indeed", str, True),
    "JSON": ("", '{{"x": {x}, "y": {y}, "z": {z}}}', str, True),
    "Teleplot": ("", ">x:{x}\n>y:{y}\n>z:{z}", str, True),
    "monitor": ("", "10:00:00.{n:03} -> {x},{y},{z}", str, True),
    "date and tab": ("", "2025-03-04 10:00:00.{n:03}\t{x},{y},{z}", str, True),
    "clock and tab": ("millis\tx,y,z\n", "{n}\t{x},{y},{z}", str, False),
}
ROWS = st.lists(st.tuples(*[st.integers(-9999, 9999)] * 3), min_size=3, max_size=6)


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=6)
@given(
    rows=ROWS,
    repeats=st.sampled_from([1, 25]),
    size=st.integers(20, 300),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_every_command_reads_the_same_samples(tmp_path, form, rows, repeats, size, end, encoding):
    header, line, spell, is_printed = FORMS[form]
    samples = (np.array(rows * repeats) + 0.5).tolist()
    cells = (dict(zip("xyz", map(spell, row), strict=True)) for row in samples)
    text = header + "".join(
        line.format(n=10 * n % 1000, **own) + "\n" for n, own in enumerate(cells)
    )
    (path := tmp_path / "in.txt").write_bytes(content := text.replace("\n", end).encode(encoding))
    stored = et.read_data(path, schema=XYZ, targets=False).train
    assert stored.x.read(0, 999).tolist() == samples
    chunks = (content[at : at + size] for at in range(0, len(content), size))
    live = from_text(chunks, LineReader(Wanted(XYZ)))
    assert [row for batch in live for row in batch.samples.tolist()] == samples
    finder = RowFinder()
    heard = [report.message for line in text.splitlines() for report in finder.add(0, line)]
    assert not is_printed or [list(m.values) for m in heard if isinstance(m, Sample)] == samples


@pytest.mark.parametrize("line", ["temp:{},hum:{},{}", "{2},temp:{0},hum:{1}"])
def test_a_bare_word_among_named_values_is_the_label(tmp_path, line):
    text = "".join(line.format(n % 7, n % 5, "ab"[n % 2]) + "\n" for n in range(30))
    (tmp_path / "plot.txt").write_text(text)
    schema = et.read_data(tmp_path / "plot.txt").train.schema
    assert (schema.columns, schema.classes) == (("temp", "hum"), ("a", "b"))


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("size", [1, 999])
@pytest.mark.parametrize(
    ("header", "bare", "labelled"),
    [
        ("x,y,z,label\n", "1,2,3,", "1,2,3,up"),
        ("x,y,z,label\n", "1,2,3", "1,2,3,up"),
        ("", "1,2,3", "1,2,3,up"),
        ("", "x:1,y:2,z:3", "x:1,y:2,z:3,label:up"),
    ],
)
def test_only_some_lines_have_a_label(header, bare, labelled, size, first):
    labels = ["up" * (n % 9 == first) for n in range(90)]
    lines = [header, *((labelled if label else bare) + "\n" for label in labels)]
    reader = LineReader(Wanted(XYZ, reads_targets=True))
    chunks = ("".join(lines[at : at + size]).encode() for at in range(0, len(lines), size))
    batches = list(from_text(chunks, reader))
    assert [each for batch in batches for (each,) in batch.targets] == labels
    assert not reader.skipped and all((batch.samples == [1, 2, 3]).all() for batch in batches)


def shaking(hertz, rate, seconds):
    wave = np.sin(2 * np.pi * hertz * np.arange(rate * seconds) / rate)
    return np.column_stack([wave, wave[::-1], 9.8 + wave / 2])


@pytest.fixture(scope="module")
def paces(tmp_path_factory):
    rng = np.random.default_rng(0)
    takes = [shaking(hertz, 100, 3) for hertz in (1.8, 2, 2.1, 2.3, 3.7, 4, 4.2, 4.5)]
    takes = [take + rng.normal(0, 0.03, take.shape) for take in takes]
    options = et.ReadOptions(window=100, hop=50)
    data = et.from_recordings(takes, ["slow"] * 4 + ["fast"] * 4, options, rate=100)
    model = et.train(data, et.SparseOptions(hidden=(8,), epochs=200, body="none")).model
    et.save_model(model, path := tmp_path_factory.mktemp("paces") / "m")
    return path


@pytest.mark.parametrize(("rate", "clock"), [(50, True), (50, False), (250, True), (100, True)])
def test_run_resamples_to_the_models_rate_as_predict_does(cli, paces, rate, clock):
    samples = shaking(2, rate, 4)
    table = np.column_stack([np.arange(len(samples)) * 1000 / rate, samples])
    header = "millis,a,b,c" if clock else ""
    np.savetxt("in.csv", table[:, not clock :], "%g", ",", header=header, comments="")
    flags = () if clock else ("--rate", rate)
    found = [json.loads(line) for line in cli("run", paces, "in.csv", *flags).splitlines()]
    assert "other units" not in cli.stderr
    assert [(each["label"], each["sample"]) for each in found] == [
        ("slow", rate * n // 2) for n in range(2, 9)
    ]
    expected = cli.json("predict", paces, "in.csv", *flags)["outputs"]
    np.testing.assert_allclose([each["outputs"] for each in found], expected, atol=1e-5)


@pytest.mark.parametrize(("factor", "is_said"), [(1 / 9.81, True), (102, True), (1, False)])
def test_other_units_are_said_at_the_first_window(cli, paces, factor, is_said):
    at_rest = np.random.default_rng(0).normal([9.8, 0, 0], 0.02, (100, 3))
    np.savetxt("in.csv", at_rest * factor, "%g", ",")
    cli("run", paces, "in.csv")
    assert ("other units?" in cli.stderr) == is_said


def test_run_reads_or_names_any_sound_file(cli):
    et.save_model(mel_model(1024, 256, 256, 128), "m")
    sound = sweep("up", np.random.default_rng(0))
    for name in ("a.wav", "a.aiff"):
        soundfile.write(name, np.int16(sound * 32767), 8000)
    assert cli("run", "m", "a.aiff") == cli("run", "m", "a.wav") != ""
    Path("a.bin").write_bytes(b"\0\0\0\x1cftypM4A " + bytes(9000))
    assert "M4A" in cli.error("run", "m", "a.bin")


def test_sound_down_a_pipe_gives_what_its_file_gives(cli, monkeypatch):
    def piped(content):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        return "run", "m", "-"

    et.save_model(mel_model(1024, 256, 256, 128), "m")
    samples = np.int16(sweep("up", np.random.default_rng(0)) * 32767)
    for name in ("a.wav", "a.flac"):
        soundfile.write(name, samples, 8000)
    wanted = cli("run", "m", "a.wav")
    assert cli(*piped(Path("a.wav").read_bytes())) == wanted != ""
    assert cli(*piped(samples.tobytes()), "--rate", 8000) == wanted
    assert "FLAC, which is not read from a pipe" in cli.error(*piped(Path("a.flac").read_bytes()))
