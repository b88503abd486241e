import numpy as np
import pytest
from sklearn.datasets import load_iris, make_friedman1
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from edgetrain.interop.estimators import SparseMLPClassifier, SparseMLPRegressor
from edgetrain.layout.chip import for_chip


@pytest.mark.parametrize("kind", [SparseMLPClassifier, SparseMLPRegressor])
def test_scikit_learn_s_own_checks(kind):
    results = check_estimator(kind(hidden=(16,), epochs=40, batch_size=32), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    assert sum(result["status"] == "passed" for result in results) > 40


def test_a_grid_search_over_a_pipeline():
    x, y = load_iris(return_X_y=True)
    classifier = SparseMLPClassifier(method="set", flash="1KiB", random_state=0)
    grid = {"sparsemlpclassifier__epochs": [0, 60]}
    search = GridSearchCV(make_pipeline(StandardScaler(), classifier), grid, cv=3).fit(x, y)
    assert search.best_params_ == {"sparsemlpclassifier__epochs": 60}
    assert search.best_score_ > 0.9
    assert for_chip(search.best_estimator_[-1].model_)[1].size("flash") <= 1024


def test_partial_fit_goes_on_learning():
    x, y = make_friedman1(3300, random_state=0)
    regressor, scores = SparseMLPRegressor(hidden=(32,), random_state=0), []
    for part in np.tile(np.arange(3000).reshape(10, -1), (3, 1)):
        scores.append(regressor.partial_fit(x[part], y[part]).score(x[3000:], y[3000:]))
    assert scores[0] < 0.7 < 0.8 < scores[-1]


def test_partial_fit_after_fit_keeps_what_was_learnt():
    x, y = load_iris(return_X_y=True)
    classifier = SparseMLPClassifier(hidden=(16,), random_state=0).fit(x, y)
    assert classifier.partial_fit(x[::15], y[::15]).score(x, y) > 0.9
