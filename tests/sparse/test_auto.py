import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from edgetrain.data.sources import from_arrays
from edgetrain.memory.limits import Limits
from edgetrain.model.inference import Network
from edgetrain.on_chip import for_chip
from edgetrain.planning import trials
from edgetrain.planning.train import train
from edgetrain.scoring.evaluate import evaluate
from edgetrain.training.options import SparseOptions
from edgetrain.training.supervisor import Oversight
from tests.sparse_setup import blobs


def chessboard(seed):
    x = np.random.default_rng(seed).uniform(-1, 1, (900, 4))
    return from_arrays(x, (x[:, 0] * x[:, 1] > 0).astype(int))


def test_a_linear_problem_gets_a_linear_model():
    model = train(from_arrays(*blobs(200, spread=2.5))).model
    assert len(model.spec.layers) == 1


def test_a_curved_problem_gets_hidden_neurons_but_does_not_fill_a_large_limit():
    model = train(chessboard(0), limits=Limits(flash=1 << 20)).model
    assert evaluate(model, chessboard(1))["accuracy"] > 0.95
    assert for_chip(model)[1].size("flash") < 16_000


def test_regression_needs_no_tuning_whatever_the_units():
    def table(seed):
        x = np.random.default_rng(seed).uniform(-1, 1, (800, 3))
        y = 5e4 + 300 * np.sin(3 * x[:, 0]) + 200 * x[:, 1] * x[:, 2]
        return from_arrays(x * [1e-4, 1, 1e5] + [0, 900, 0], y)

    assert evaluate(train(table(0)).model, table(1))["r2"] > 0.98


def jobs_run(**options):
    names = set()
    oversight = Oversight(progress=lambda name, *_: names.add(name))
    model = train(chessboard(0), SparseOptions(**options), oversight=oversight).model
    return names, model


def test_the_time_limit_ends_the_search_but_not_the_training():
    names, model = jobs_run(time_limit=0)
    assert names == {"Training"}
    assert evaluate(model, chessboard(1))["accuracy"] > 0.9


def test_the_search_keeps_what_the_user_chose():
    names, model = jobs_run(epochs=3, learning_rate=0.004, batch_size=20)
    assert len(names) > 10
    assert [model.origin[k] for k in ("epochs", "learning_rate", "batch_size")] == [3, 0.004, 20]


def test_class_weights_raise_the_recall_of_a_rare_class():
    def skewed(seed):
        rng = np.random.default_rng(seed)
        rare = rng.random(3000) < 0.04
        return from_arrays(rng.normal(size=(3000, 2)) + rare[:, None], rare.astype(int))

    def recall(**options):
        model = train(skewed(0), SparseOptions(hidden=(4,), **options)).model
        return evaluate(model, skewed(1))["classes"][1]["recall"]

    assert recall() < 0.3
    assert recall(class_weights="balanced") > 0.65


def test_few_wide_rows_get_the_logistic_regression_itself():
    x, labels = blobs(60, 300, classes=6, spread=9)
    x, unseen = x * np.logspace(0, 3, 300), blobs(600, 300, 6, 1, 9)[0] * np.logspace(0, 3, 300)
    network = Network(train(from_arrays(x, labels)).model)
    peer = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-6)).fit(x, labels)
    ours = network.outputs(network.sums(unseen))
    assert np.abs(ours - peer.predict_proba(unseen)).mean() < 0.01


def few_pixels(rows, seed):
    """Loud noise, a quiet border that tells the class, and specks that are nearly always blank."""
    rng, labels = np.random.default_rng(seed), np.arange(rows) % 2
    border = rng.uniform(0, 8, (rows, 12)) + 28 * labels[:, None]
    specks = 0.01 * (rng.random((rows, 4)) < 0.03)
    return from_arrays(np.c_[255 * rng.integers(0, 2, (rows, 150)), border, specks], labels)


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_few_rows_of_pixels_are_heard_where_they_are_quiet(precision):
    model = train(few_pixels(60, 0), SparseOptions(precision=precision)).model
    assert model.spec.shared_scaling
    assert evaluate(model, few_pixels(400, 1))["accuracy"] > 0.95


@pytest.mark.parametrize(("hidden_loss", "layers"), [(0.8, 1), (0.6, 2)])
def test_on_few_wide_rows_a_hidden_layer_needs_a_large_lead(hidden_loss, layers, monkeypatch):
    def sure_losses(model, *_):
        return np.full(20, 0.01 * (hidden_loss if len(model.spec.layers) > 1 else 1))

    monkeypatch.setattr(trials, "validation_losses", sure_losses)
    model = train(from_arrays(*blobs(40, 60)), SparseOptions(epochs=1)).model
    assert len(model.spec.layers) == layers
