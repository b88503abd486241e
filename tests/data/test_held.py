"""Recordings in arrays are read as the same recordings in files are."""

import numpy as np
import pytest
import soundfile

import edgetrain as et
from tests.gesture_takes import write_takes
from tests.sounds import write_sounds


def rows_of(data):
    x, y = data.read(0, len(data))
    return sorted(map(tuple, np.c_[y, x].tolist()))


def test_sensors(tmp_path):
    files = sorted(write_takes(tmp_path / "takes", 5).iterdir())
    takes = [np.loadtxt(file, delimiter=",", skiprows=1)[:, 1:] for file in files]
    held = et.from_recordings(takes, [file.name.split(".")[0] for file in files], rate=50)
    read = et.read_data(tmp_path / "takes").train
    assert (held.schema.window, held.schema.classes) == (read.schema.window, read.schema.classes)
    assert rows_of(held) == rows_of(read)


@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_sounds(tmp_path, dtype):
    files = sorted(write_sounds(tmp_path / "sounds", count=5).glob("*/*"))
    clips = [soundfile.read(file, dtype=dtype)[0] for file in files]
    labels, speakers = [file.parent.name for file in files], ["ann", "bo"] * 5
    held = et.from_recordings(clips, labels, rate=8000, sound=True, groups=speakers)
    read = et.read_data(tmp_path / "sounds").train
    assert held.schema == read.schema and rows_of(held) == rows_of(read)
    assert len(np.unique(held.groups.read(0, 10))) == 2


@pytest.mark.parametrize(
    ("recordings", "labels", "more", "said"),
    [
        ([], None, {}, "not arrays"),
        ([["a"]], None, {}, "not arrays"),
        ([np.ones((30, 2)), np.ones((30, 3))], "ab", {}, "differ in their channels"),
        ([np.ones(30)] * 2, ["a"], {}, "as many labels"),
        ([np.ones(3000)] * 2, ["a", "b"], {"sound": True}, "needs the rate"),
        ([np.full(30, np.nan)] * 2, ["a", "b"], {}, "NaN"),
    ],
)
def test_what_is_refused(recordings, labels, more, said):
    with pytest.raises(et.EdgetrainError, match=said):
        et.from_recordings(recordings, labels, **more)
