from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgetrain import ReadOptions, prepare, read_data

pytestmark = pytest.mark.usefixtures("cli")  # for its folder


def prepared(values, **options):
    np.savetxt("t.csv", values, "%.9g", ",", header="a,b,y", comments="")
    return prepare("t.csv", ReadOptions(task="regress", **options), test_fraction=0).train


@given(
    seed=st.integers(0, 999),
    rows=st.integers(40, 6000),
    stray=st.sampled_from([65535, -32768, -999, 3e38]),
    column=st.integers(0, 2),
    window=st.sampled_from([1, 5]),
)
def test_strays_are_named_and_leave_the_ranges_alone(seed, rows, stray, column, window):
    values = np.random.default_rng(seed).normal(20, 2, (rows, 3))
    values[9 :: max(40, seed), column] = stray
    data = prepared(values, window=window, hop=1)
    (note,) = (note for note in data.notes if note.kind == "outlier")
    assert note.where == "t.csv, line 11" and f"column '{'aby'[column]}'" in note.message
    assert np.abs(np.hstack(data.read(0, rows)) - 20).max() < 16
    assert np.abs(np.hstack(prepared(values, keep="aby"[column]).read(0, rows))).max() > 998


@pytest.mark.parametrize("shape", ["normal", "lognormal", "exponential", "rarely set"])
def test_long_tails_and_rare_flags_are_no_strays(shape):
    rng = np.random.default_rng(0)
    draw = getattr(rng, shape, lambda size: 255.0 * (rng.random(size) < 0.01))
    data = prepared(values := draw(size=(5000, 3)).astype("f4"))
    np.testing.assert_array_equal(np.hstack(data.read(0, 5000)), values)


def test_test_rows_keep_their_strays():
    values = np.random.default_rng(0).normal(size=(400, 3))
    values[::30, 0] = 65535
    prepared(values)
    rows = prepare(Path("t.csv"))
    assert rows.train.x.read(0, 400).max() < 9 and rows.test.x.read(0, 400).max() == 65535
    assert rows.fingerprint == read_data("t.csv", schema=rows.train.schema).train.fingerprint
