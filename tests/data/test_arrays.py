import gzip
import struct

import numpy as np
import pytest
import scipy.io
from sklearn.datasets import load_digits

from edgetrain.data.sources import from_arrays, read_data
from edgetrain.data.split import split
from edgetrain.data.statistics import column_statistics
from edgetrain.errors import DataError

X = np.random.default_rng(0).integers(0, 256, (5000, 4, 5), dtype=np.uint8)
Y = (np.arange(5000) % 3).astype(np.uint8)


def assert_holds(data, x=X, y=Y):
    found_x, found_y = data.read(0, len(data))
    np.testing.assert_array_equal(found_x, x.reshape(len(x), -1))
    np.testing.assert_array_equal(found_y[:, 0], y)


def test_digits_are_those_of_scikit_learn():
    assert_holds(read_data("digits").train, *load_digits(return_X_y=True))


@pytest.mark.parametrize("x", [X, np.asfortranarray(X.astype(">f8"))])
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(tmp_path, save, x):
    save(tmp_path / "a.npz", X=x, Y=np.array(["a", "b", "c"])[Y])
    assert_holds(read_data(tmp_path / "a.npz").train)


def test_mat_with_labels_from_one_in_a_row(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"X": X.reshape(5000, -1).astype(float), "y": Y + 1.0})
    data = read_data(tmp_path / "a.mat").train
    assert_holds(data)
    assert data.schema.classes == ("1", "2", "3")


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


@pytest.fixture
def idx_folder(tmp_path):
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(X)))
    (tmp_path / "train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(Y)))
    (tmp_path / "t10k-images.idx3-ubyte").write_bytes(idx(X[1:8]))
    (tmp_path / "t10k-labels.idx1-ubyte").write_bytes(idx(Y[1:8]))
    return tmp_path


def test_an_idx_folder_brings_its_test_part(idx_folder):
    data = read_data(idx_folder)
    assert_holds(data.train)
    assert_holds(data.test, X[1:8], Y[1:8])
    assert_holds(read_data(idx_folder, schema=data.train.schema).to_score, X[1:8], Y[1:8])


def test_cut_off_files_are_named(idx_folder):
    np.savez(idx_folder / "a.npz", X=X, y=Y)
    scipy.io.savemat(idx_folder / "a.mat", {"X": X, "y": Y})
    for name in ("a.npz", "a.mat", "t10k-images.idx3-ubyte", "train-images-idx3-ubyte.gz"):
        path = idx_folder / name
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        with pytest.raises(DataError, match=f"{name} is cut off"):
            read_data(path if name.startswith("a") else idx_folder)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": X}, "no array y"),
        ({"X": X, "y": Y[:9]}, "one row for each sample"),
        ({"X": X[:0], "y": Y[:0]}, "no rows"),
        ({"X": X, "y": Y.astype(object)}, "pickled"),
        ({"X": [[1, 2], [3, np.nan]], "y": [0, 1]}, "row 2, column 2"),
        ({"X": [[1], [2]], "y": [0, np.inf]}, "row 2"),
        ({"X": [["a"], ["b"]], "y": [0, 1]}, "save it as numbers"),
    ],
)
def test_unusable_arrays_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(DataError, match=message):
        read_data(tmp_path / "a.npz")


def test_a_split_is_stratified_random_and_loses_no_row():
    labels = np.repeat([0, 1, 2, 3], [9000, 2995, 4, 1])
    kept, held_out = split(from_arrays(np.arange(12_000), labels), 0.25, seed=0)
    assert held_out.class_counts().tolist() == [2250, 749, 1, 0]
    rows = [part.read(0, len(part))[0][:, 0] for part in (kept, held_out)]
    assert sorted(np.concatenate(rows)) == list(range(12_000))
    assert np.histogram(rows[1], 6, (0, 12_000))[0] == pytest.approx([500] * 6, rel=0.15)


def test_statistics_keep_their_precision_far_from_zero():
    x = (np.random.default_rng(0).normal(size=(9000, 2)) + np.array([0, 1e6])).astype(np.float32)
    found, exact = column_statistics(from_arrays(x, x[:, 0]).x), x.astype(float)
    np.testing.assert_allclose(
        found, [exact.mean(0), exact.std(0), exact.min(0), exact.max(0)], 1e-9
    )


@pytest.mark.parametrize("is_bundle", [False, True])
def test_labels_that_are_no_text_are_refused(cli, is_bundle):
    labels, x = np.array([97, 0xFC0000], "u4").view("U1"), np.ones((2, 40))
    bundle = {"samples": x.ravel(), "offsets": [0, 40, 80], "label": labels}
    np.savez("d.npz", **bundle if is_bundle else {"X": x, "y": labels})
    assert "save it again" in cli.error("check", "d.npz")
