"""Takes that begin and end with their gesture, and so differ in length."""

import numpy as np

import edgetrain as et

NAMES = ("down", "up", "idle")


def gestures(seed, count=30):
    """Up and down have the same parts in another order, so only a whole one can be told."""
    rng, takes = np.random.default_rng(seed), []
    for name in NAMES * count:
        angles = np.linspace(0, 2 * np.pi, rng.integers(20, 90))
        moved = np.sin(angles) * {"down": -1, "up": 1, "idle": 0}[name]
        takes.append(np.c_[moved, 0 * moved] + (0, 1) + rng.normal(0, 0.03, (len(moved), 2)))
    return takes, NAMES * count


def test_the_window_holds_nine_in_ten_whole_and_no_take_is_skipped():
    takes, labels = gestures(0)
    data = et.from_recordings(takes, labels, rate=50)
    length, (x, _) = data.schema.window.length, data.read(0, len(data))
    assert np.mean([len(take) <= length for take in takes]) > 0.88 and length < 92
    assert len(np.unique(data.groups.read(0, len(data)))) == len(takes)
    first, missing = takes[0], length - len(takes[0])
    wanted = np.pad(first, ((missing // 2, missing - missing // 2), (0, 0)), "edge")
    np.testing.assert_allclose(x[0], wanted.ravel(), atol=1e-6)


def test_a_window_that_is_given_stands():
    data = et.from_recordings(*gestures(0), et.ReadOptions(window=et.Span(100)), rate=50)
    assert (data.schema.window.length, len(data)) == (100, 90)


def test_short_takes_of_an_ongoing_movement_are_not_lengthened():
    rng = np.random.default_rng(0)
    takes = [
        np.sin(pace * np.arange(rng.integers(40, 200)) + rng.uniform(0, 7))[:, None]
        for pace in (0.3, 0.6) * 20
    ]
    data = et.from_recordings(takes, ("walk", "run") * 20, rate=50)
    assert data.schema.window.length < np.median([len(take) for take in takes])
    assert (np.diff(data.read(0, len(data))[0]) != 0).all()


def trained(body):
    data = et.from_recordings(*gestures(0), rate=50)
    return et.train(data, et.SparseOptions(method="set", body=body)).model


def test_a_saved_plain_network_tells_short_takes_apart_by_their_shape(tmp_path):
    et.save_model(trained("none"), tmp_path / "model")
    model = et.load_model(tmp_path / "model")
    score = et.evaluate(model, et.from_recordings(*gestures(1), rate=50, schema=model.spec.schema))
    assert score["samples"] >= 90 and score["accuracy"] > 0.95


def test_on_a_stream_with_tremor_each_gesture_is_reported_once():
    rng, (takes, labels) = np.random.default_rng(2), gestures(3, count=10)
    stream = [part for take in takes for part in (take, rng.normal((0, 1), 0.03, (200, 2)))]
    live, events = et.Live(trained("conv"), events=True), []
    for sample in np.concatenate(stream):
        events += [event["label"] for event in live.push(sample)]
    assert events == [label for label in labels if label != "idle"]


def test_the_added_rest_is_no_hung_sensor_but_a_hang_within_a_take_is():
    def hangs(takes):
        data = et.from_recordings(takes, labels, et.ReadOptions(window=et.Span(200)), rate=50)
        return [each for each in et.check(data).findings if each.kind == "stuck"]

    takes, labels = gestures(0, count=6)
    takes = [take.repeat(5, axis=0) * np.linspace(1, 2, 5 * len(take))[:, None] for take in takes]
    assert not hangs(takes)
    max(takes, key=len)[100:200, 0] = 0.5
    assert len(hangs(takes)) == 1
