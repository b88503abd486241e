"""Each fault is planted at a known line, and clean data has no findings."""

import re
from pathlib import Path

import numpy as np
import pytest

import edgetrain as et
from edgetrain.diagnosis import repeats, suspects
from tests.sounds import write_sounds

QUICK = ("-o", "m", "--hidden", "4", "--epochs", "2", "--method", "dense")


@pytest.fixture(autouse=True)
def short_trainings(monkeypatch):
    monkeypatch.setattr(suspects, "_ROWS_SEEN", 6000)


def blobs(count=200):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=count)
    return rng.normal(size=(count, 4)) + 3.5 * y[:, None], y


def table(x, y, name="t.csv"):
    lines = (",".join([*(f"{v:.3f}" for v in row), str(k)]) for row, k in zip(x, y, strict=True))
    Path(name).write_text("\n".join(["a,b,c,d,y", *lines, ""]))
    return name


def takes(spoil=lambda name, samples: None):
    rng = np.random.default_rng(0)
    for label, pace in (("slow", 0.1), ("fast", 0.9)):
        Path("rec", label).mkdir(parents=True)
        for n in range(14):
            wave = np.sin(pace * np.arange(100) + rng.uniform(0, 6))
            samples = wave[:, None] + rng.normal(0, 0.3, (100, 2))
            spoil(f"{label}/{n}", samples)
            np.savetxt(f"rec/{label}/{n}.csv", samples, "%.3f", ",", header="x,y", comments="")
    return "rec"


def places(cli, kind, *arguments):
    findings = cli.json("check", *arguments)["findings"]
    return [(each["file"], each["line"]) for each in findings if each["kind"] == kind]


def test_clean_data_has_no_findings(cli):
    for data in (table(*blobs()), takes()):
        assert cli.json("check", data)["findings"] == []
        assert cli.json("train", data, *QUICK)["findings"] == []


def test_a_stray_value(cli):
    x, y = blobs()
    x[7, 1] = 65535
    (finding,) = (f for f in cli.json("check", table(x, y))["findings"] if f["kind"] == "outlier")
    assert finding["where"] == "t.csv, line 9"
    assert "'b'" in finding["message"]


def test_duplicates(cli):
    x, y = blobs()
    x[150], y[150] = x[3], y[3]
    assert places(cli, "duplicate", table(x, y)) == [("t.csv", 152)]


def test_rows_that_meet_by_chance_are_no_duplicates(cli):
    x, y = blobs()
    assert places(cli, "duplicate", table(x.round(), y)) == []


@pytest.mark.parametrize("how", [(), ("--folds", "2")])
def test_train_keeps_repeated_rows_together_and_warns_of_a_test_that_repeats_them(cli, how):
    x, y = blobs(40)
    cli("train", table(np.tile(x, (4, 1)), np.tile(y, 4)), *QUICK, *how)
    assert "split: 120 examples" in cli.stderr and "repeat training" not in cli.stderr
    cli("train", "t.csv", "--test", "t.csv", *QUICK)
    assert "of the test rows repeat training rows" in cli.stderr


def test_repeats_are_estimated_from_a_part_of_large_data(monkeypatch):
    monkeypatch.setattr(repeats, "_MOST_TEST_ROWS", 500)
    monkeypatch.setattr(repeats, "_MOST_ROWS", 2000)
    x, y = blobs(12_000)
    train, test = et.from_arrays(x[:8000], y[:8000]), et.from_arrays(x[7000:], y[7000:])
    (finding,) = repeats.repeated_in_test(train, test)
    assert finding.message.startswith("20.0%")
    (finding,) = repeats.duplicates(et.from_arrays(np.tile(x[:4000], (2, 1)), np.tile(y[:4000], 2)))
    thousands = re.search(r"about (\d),(\d+)", finding.message)
    assert int("".join(thousands.groups())) == pytest.approx(4000, rel=0.15)


def test_a_column_that_is_the_label(cli):
    x, y = blobs()
    x[:, 2] = 10 * y + 5
    cli("train", table(x, y), *QUICK)
    assert "column 'c' is the target in another form" in cli.stderr


def test_a_log_that_is_split_row_by_row(cli):
    x = np.random.default_rng(0).normal(size=(400, 4)).cumsum(axis=0)
    assert "whole stretches" in cli("check", table(x, np.arange(400) // 200))


def test_a_rare_class_is_named_and_so_is_never_finding_it(cli):
    x, y = np.random.default_rng(0).normal(size=(400, 4)), (np.arange(400) % 25 == 9).astype(int)
    assert places(cli, "rare-class", table(x, y)) == [("t.csv", 11)]
    shown = cli("train", "t.csv", *QUICK, "--epochs", "30")
    assert "always '0' scores 96.00%" in shown
    assert "never finds the class '1'" in cli.stderr
    assert "--class-weights balanced" in cli.stderr


def test_stuck_and_clipped_channels(cli):
    def spoil(name, samples):
        samples[:, 0] = samples[:, 0].clip(max=1.0)
        if name == "slow/3":
            samples[20:90, 1] = 0.25

    assert places(cli, "stuck", takes(spoil)) == [("rec/slow/3.csv", 22)]
    cli("train", "rec", *QUICK)
    assert "column 'x' stops at 1 in" in cli.stderr


def test_mixed_rates(cli):
    Path("rec").mkdir()
    for label, rate in (("idle", 100), ("wave", 25)):
        samples = np.column_stack([np.arange(400) / rate, blobs(400)[0][:, :2]])
        np.savetxt(f"rec/{label}.csv", samples, "%.3f", ",", header="seconds,x,y", comments="")
    (finding,) = (f for f in cli.json("check", "rec")["findings"] if f["kind"] == "mixed-rates")
    assert finding["where"] == "rec/wave.csv, line 2"
    assert "100 Hz" in finding["message"]
    assert "--rate 25" in finding["message"]


def test_wrong_labels_in_a_table_and_among_takes(cli):
    x, y = blobs()
    y[[10, 60]] ^= 1
    assert {("t.csv", 12), ("t.csv", 62)} <= set(found := places(cli, "suspect-label", table(x, y)))
    assert len(found) <= 4
    takes()
    Path("rec/slow/5.csv").rename("rec/fast/was-slow.csv")
    assert places(cli, "suspect-label", "rec") == [("rec/fast/was-slow.csv", 2)]


def test_a_wrong_quantity():
    x, _ = blobs()
    y = x.sum(axis=1)
    y[y.argmax()] = y.min()
    findings = et.check(et.from_arrays(x, y)).findings
    assert [(f.kind, f.line) for f in findings] == [("suspect-label", x.sum(axis=1).argmax() + 1)]


def test_noise_has_no_suspects(cli):
    x, _ = blobs()
    assert places(cli, "suspect-label", table(x, np.arange(200) % 2)) == []


def test_the_page_keeps_names_as_text(cli):
    x, y = blobs(12)
    table(x, np.where(y, "<script>", "ok"))
    for _ in range(2):
        cli("check", "t.csv", "--report", "page.html")
    assert "&lt;script&gt;" in Path("page.html").read_text()
    assert "destroy" in cli.error("check", "t.csv", "--report", "t.csv")


def _suspects(data):
    return [each.line for each in et.check(data).findings if each.kind == "suspect-label"]


@pytest.mark.parametrize(("noise", "expected"), [(10, [4]), (170, [])])
def test_pictures_are_judged_only_by_models_that_are_good_enough(noise, expected):
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    spread = rng.normal(0, noise, (90, 6)) @ rng.normal(0, 0.3, (6, 64))
    x = rng.normal(128, 12, (3, 64))[labels] + spread * rng.uniform(0.3, 1, (90, 1))
    x = (x + rng.normal(0, noise / 6, x.shape)).clip(0, 255).astype(np.uint8).reshape(90, 8, 8)
    labels[3] += bool(expected)
    assert _suspects(et.from_arrays(x, labels)) == expected


def test_sounds_are_judged_without_training_for_events(cli):
    folder = write_sounds(Path("sounds"), count=15)
    (folder / "up/3.wav").rename(folder / "down/wrong.wav")
    found = [each for each in cli.json("check", folder)["findings"] if "label" in each["kind"]]
    assert [each["file"] for each in found] == ["sounds/down/wrong.wav"]
    lines = cli.stderr.splitlines()
    assert len(set(lines)) == len(lines) and "background" not in cli.stderr
