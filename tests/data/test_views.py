import pickle
import zlib

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edgetrain.data.options import ReadOptions
from edgetrain.data.sources import from_arrays, read_data
from edgetrain.units import Span


@given(rows=st.integers(1, 9000), width=st.sampled_from([1, 3, 70]), share=st.floats(0, 1))
def test_a_split_of_a_split_holds_what_a_copy_would(rows, width, share):
    rng = np.random.default_rng(rows)
    x, y = rng.normal(size=(rows, width)).astype("f4"), rng.normal(size=(rows, 1)).astype("f4")
    data, numbers = from_arrays(x, y, "regress"), np.arange(rows)
    for chance in (share, 0.5):
        chosen = rng.random(len(x)) < chance
        data = data.partition(lambda start, stop, chosen=chosen: chosen[start:stop])[1]
        x, y, numbers = x[chosen], y[chosen], numbers[chosen]
        for view in (data, pickle.loads(pickle.dumps(data))):
            np.testing.assert_array_equal(np.hstack(view.read(0, rows)), np.hstack([x, y]))
            np.testing.assert_array_equal(view.x.read(2, 5), x[2:5])
            assert view.fingerprint == f"{zlib.crc32(x.tobytes()):08x}{zlib.crc32(y.tobytes()):08x}"
            assert [place.line - 1 for place in view.places(0, 9)] == numbers[:9].tolist()


def test_windows_know_their_recording_and_their_lines(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("v,label\n" + "".join(f"{n % 10 * 7 % 10},{n // 10 % 2}\n" for n in range(80)))
    take = [0, 7, 4, 1, 8, 5, 2, 9, 6, 3]
    data = read_data(path, ReadOptions(window=Span(4), hop=Span(3))).train
    odd = data.partition(lambda start, stop: np.arange(start, stop) % 2 == 1)[1]
    for view in (odd, pickle.loads(pickle.dumps(odd))):
        assert view.x.read(0, 3).tolist() == [take[3:7], take[:4], take[6:]]
        assert view.windows.bounds(0, 3).tolist() == [[0, 10], [10, 20], [10, 20]]
        assert str(view.place(1)) == f"{path}, lines 12-15"
