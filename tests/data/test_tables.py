import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgetrain.data.options import ReadOptions
from edgetrain.data.sources import read_data
from edgetrain.errors import DataError

CLEAN = "speed,load,state\n1.5,20,ok\n2.25,-3,worn\n0.5,1000,ok\n4,7,worn\n"
X = [[1.5, 20], [2.25, -3], [0.5, 1000], [4, 7]]
HEADER, *BODY = CLEAN.splitlines()


@pytest.fixture
def read(tmp_path):
    def read_text(content, name="table.csv", schema=None, targets=True, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_data(path, ReadOptions(**options), schema, targets).train

    return read_text


def assert_clean(data, columns=("speed", "load")):
    x, y = data.read(0, 99)
    assert (x.tolist(), y[:, 0].tolist()) == (X, [0, 1, 0, 1])
    assert (data.schema.columns, data.schema.classes) == (columns, ("ok", "worn"))


SAVED_AS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"')
    .replace("2.25", '"2,25"')
    .replace("0.5", '"0,5"'),
    "all quoted": "\n".join(",".join(f'"{c}"' for c in row.split(",")) for row in CLEAN.split()),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "title": "Pump log, week 12\n\n" + CLEAN,
    "padded title": "Pump log,,\nExported,2024,\n,,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "pandas index": "\n".join([f",{HEADER}", *(f"{n},{row}" for n, row in enumerate(BODY))]),
    "R row names": "\n".join([HEADER, *(f'"r{n}",{row}' for n, row in enumerate(BODY))]),
    "exponents": CLEAN.replace("1000", "1.0E+03"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_the_way_a_table_was_saved_makes_no_difference(read, form):
    assert_clean(read(SAVED_AS[form]))


def test_gzip_any_suffix_and_a_named_encoding(read):
    assert_clean(read(gzip.compress(CLEAN.encode()), "table.dat.gz"))
    assert_clean(read(CLEAN.encode("utf-16"), "table", encoding="utf-16"))


@pytest.mark.parametrize("title", ["", "Pump log\n"])
def test_without_a_header_the_first_row_is_data(read, title):
    assert_clean(read(title + "\n".join(BODY)), columns=())


def test_numbers_can_head_columns(read):
    assert len(read("0,1,2,3\n5,3,4,0\n6,2,4,1\n")) == 2
    assert read("400,410,420,kind\n5,3,4,0\n6,2,4,1\n").schema.columns == ("400", "410", "420")


def test_label_and_ignore_go_by_name_in_any_case_or_by_number(read):
    data = read(CLEAN, label=" SPEED ", ignore=("3",))
    assert (data.schema.task, data.schema.columns) == ("regress", ("load",))
    assert data.read(0, 9)[1][:, 0].tolist() == [1.5, 2.25, 0.5, 4]


def test_new_data_is_matched_to_the_models_columns(read):
    schema = read(CLEAN).schema
    shuffled = "STATE,note,Load,speed\nOK,a,20,1.5\nworn,b,-3,2.25\nok,c,1000,0.5\nWorn,,7,4\n"
    assert_clean(read(shuffled, schema=schema))
    for text in ("load,speed\n20,1.5\n", "1.5,20\n", "1.5,20,ok\n", "speed,load,state\n1.5,20,\n"):
        assert read(text, schema=schema, targets=False).read(0, 9)[0].tolist() == X[:1]


@pytest.mark.parametrize(("line", "column"), [(",20\n", "#1"), ("1.5,\n", "#2"), (",20,\n", "#1")])
def test_an_empty_column_that_the_model_needs_is_named(read, line, column):
    with pytest.raises(DataError, match=f"column '{column}' is empty"):
        read(line * 30, schema=read(CLEAN).schema, targets=False)


def test_a_missing_column_is_not_also_taken_for_a_label(read):
    schema = read("1,2,3,ok\n4,5,6,worn\n").schema
    with pytest.raises(DataError, match="has 2 input columns, but the model takes 3"):
        read("1,2\n4,5\n", schema=schema, targets=False)


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (["a", "b", "c"], "classify"),
        ([3, 5, 8] * 3, "classify"),
        ([0.5, 1.5], "classify"),
        (list(range(40)) * 6, "classify"),
        ([0.1, 0.2, 0.3], "regress"),
        (list(range(100, 400, 7)) * 6, "regress"),
    ],
)
def test_the_task_follows_from_the_target(read, values, task):
    assert read("x,y\n" + "".join(f"{n},{v}\n" for n, v in enumerate(values))).schema.task == task


def test_numeric_labels_have_one_spelling_and_sort_by_value(read):
    assert read("x,y\n" + "1,10\n2,2.0\n3,2\n4,-1\n" * 2).schema.classes == ("-1", "2", "10")


def test_a_label_beyond_float32_is_text(read):
    assert read("x,y\n" + "1,-1e300\n2,3\n" * 2).schema.classes == ("3", "-1e300")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows of data"),
        (CLEAN.replace("-3", "low"), "line 3, column 'load' holds 'low'"),
        (CLEAN.replace("-3", ""), "line 3, column 'load' is empty"),
        (CLEAN.replace("-3", "nan"), "line 3, column 'load' holds 'nan'"),
        (CLEAN.replace("-3", "1e99"), "line 3, column 'load' holds '1e99'"),
        (CLEAN.replace("-3", "1_0"), "line 3, column 'load' holds '1_0'"),
        (CLEAN.replace("1000", '"1,000"'), "line 4, column 'load' holds '1,000'"),
        ("\n".join(BODY).replace("20", "?"), "line 1, column '#2' holds '\\?'"),
        (CLEAN.replace("worn", "", 1), "line 3, column 'state' is empty"),
        (CLEAN + "1,2\n", "line 6 has 2 cells"),
        (CLEAN + "1,2,ok,4\n", "line 6 has 4 cells"),
        (CLEAN.replace("worn", "ok"), "only the class 'ok'"),
        (CLEAN.replace("load", "speed"), "several columns named 'speed'"),
        ("a\tb\n1,234\tx\n2,345\ty\n", "decimals or thousands"),
        ("x,y\n1,0.1\n2,0.2\n3,n/a\n4,0.4\n", "holds 'n/a'"),
        (CLEAN.replace("ok", "é").encode("cp1252"), "--encoding"),
        pytest.param("1," * (3 << 20), "line of over", id="endless line"),
    ],
)
def test_what_is_wrong_is_named(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_missing_columns_are_named(read):
    with pytest.raises(DataError, match="no column 'load'; the model needs"):
        read("speed,weight\n1,2\n", schema=read(CLEAN).schema, targets=False)
    with pytest.raises(DataError, match="3 input columns, but the model takes 2"):
        read("1,2,3,4\n", schema=read(CLEAN).schema, targets=False)
    with pytest.raises(DataError, match="no column 'kind'; choose from 'speed'"):
        read(CLEAN, label="kind")


@given(
    rows=st.integers(3, 3000),
    columns=st.integers(1, 9),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " ."]),
    header=st.booleans(),
)
def test_any_numbers_come_back_exactly(read, rows, columns, marks, header):
    values = np.random.default_rng(rows).normal(0, 100, (rows, columns + 1)).astype(np.float32)
    lines = [marks[0].join(str(v).replace(".", marks[1]) for v in row) for row in values]
    names = [marks[0].join(f"c{n}" for n in range(columns + 1))] * header
    np.testing.assert_array_equal(np.hstack(read("\n".join(names + lines)).read(0, rows)), values)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Timestamp", ["10", "30", "20", "40"]),
        ("time_ms", ["0", "5", "10", "15"]),
        ("t", ["0.1", "0.2", "0.3", "0.4"]),
        ("ID", ["7", "3", "9", "1"]),
        ("Unnamed: 0", ["0", "1", "2", "3"]),
        ("day", ["2024-01-02", "2024-01-03T10:00", "2024-01-04", "2024-01-05"]),
        ("day", ["01/02/2024", "1/3/24", "01.04.2024", "01/05/2024 10:30"]),
        ("day", ["2 Jan 2024", "3-Jan-24", '"January 4, 2024"', "12:30:01"]),
    ],
)
def test_times_and_row_numbers_are_never_inputs(read, name, cells):
    lines = [f"{name},{HEADER}", *(f"{cell},{row}" for cell, row in zip(cells, BODY, strict=True))]
    assert_clean(read("\n".join(lines)))


def test_columns_that_only_resemble_times_are_kept(read):
    data = read("t,laps,time\n21.5,3,90.5\n19.0,4,85.1\n20.5,2,99.9\n")
    assert (data.schema.columns, data.schema.targets) == (("t", "laps"), ("time",))
    assert read("time,y\n1,0.5\n2,0.7\n3,0.8\n").schema.columns == ("time",)


def test_text_columns_become_one_input_for_each_category(read, caplog):
    data = read("oil,rpm,y\nthin,5,a\n Thick,6,b\nTHIN,7,a\n")
    assert data.schema.channel_names == ("oil=thick", "oil=thin", "rpm")
    assert data.read(0, 9)[0].tolist() == [[0, 1, 5], [1, 0, 6], [0, 1, 7]]
    new = read("rpm,oil\n1,thick\n2,none\n", schema=data.schema, targets=False)
    assert new.read(0, 9)[0].tolist() == [[1, 0, 1], [0, 0, 2]]
    assert "oil=none" in caplog.text


def test_free_text_and_numbers_with_units_are_not_categories(read):
    with pytest.raises(DataError, match="--ignore 'note'"):
        read("note,x,y\n" + "".join(f"row {n},1,{n % 2}\n" for n in range(200)))
    with pytest.raises(DataError, match="holds '12 kg'"):
        read("mass,x,y\n12 kg,1,a\n13 kg,2,b\n")


def test_missing_values_are_counted_then_refused_dropped_or_filled(read, caplog):
    text = CLEAN + "5,,ok\nNA,8,ok\n6,9,\n"
    with pytest.raises(DataError, match=r"line 6, column 'load' is empty \(3 values are missing"):
        read(text)
    assert_clean(read(text, missing="drop"))
    assert read(text, missing="fill").read(4, 9)[0].tolist() == [[5, 7], [5, 8], [6, 9]]
    assert caplog.text.count("3 values are missing") == 2


def test_tabs_win_over_the_spaces_in_names(read):
    data = read("flow rate\tload\tkind\n1\t2\ta\n3\t4\tb\n")
    assert data.schema.columns == ("flow rate", "load")


def test_a_label_is_one_class_in_any_letter_case_or_unicode_form(read):
    labels = ["idle", "IDLE", "Idle", "caf\u00e9", "cafe\u0301", "a", "A"]
    data = read("x,y\n" + "".join(f"1,{label}\n" for label in labels))
    assert data.schema.classes == ("A", "a", "caf\u00e9", "idle")
    assert data.class_counts().tolist() == [1, 1, 2, 3]


def test_a_time_that_cannot_be_read_is_named(read):
    rows = "".join(f'"{10 * n:,}",1,{n % 2}\n' for n in range(120))
    with pytest.raises(DataError, match="line 102, column 'ms' holds '1,000'"):
        read("ms,x,y\n" + rows)
