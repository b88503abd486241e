import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edgetrain.data.sources import from_arrays
from edgetrain.memory.arena import Arena
from edgetrain.memory.plan import lay_out
from edgetrain.training.feed import Feed, feed_buffers, feed_rows


@given(rows=st.integers(3, 1500), batch=st.integers(1, 40), spare=st.integers(0, 9000))
def test_each_epoch_has_every_row_once_and_any_step_can_be_resumed(rows, batch, spare):
    data, batch = from_arrays(np.arange(rows), np.arange(rows) + 0.5), min(batch, rows)

    def new_feed():
        arena = Arena(lay_out(feed_buffers(data, feed_rows(data, batch, spare)), 4))
        return Feed(data, arena, batch, seed=7)

    def batch_at(feed, step):
        chosen = feed.rows(step, 1)
        assert (feed.y[chosen] == feed.x[chosen] + 0.5).all()
        return feed.x[chosen, 0].tolist()

    feed = new_feed()
    steps = feed.steps_per_epoch
    batches = [batch_at(feed, step) for step in range(2 * steps)]
    first, second = np.concatenate(batches).reshape(2, rows).tolist()
    assert sorted(first) == sorted(second) == list(range(rows))
    assert first != second or rows < 20
    assert batch_at(new_feed(), 3 * steps // 2) == batches[3 * steps // 2]
