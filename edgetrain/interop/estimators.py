"""scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from msgspec.structs import replace
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from edgetrain.data.dataset import Dataset
from edgetrain.data.sources import from_arrays
from edgetrain.memory.limits import Limits
from edgetrain.model.model import Model
from edgetrain.model.schema import Schema
from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.sparse.incremental import Incremental
from edgetrain.sparse.inference import Network
from edgetrain.sparse.options import SparseOptions
from edgetrain.sparse.train import train

_LIMITS = ("budget", "flash", "ram")


class _SparseMLP(BaseEstimator):
    """Parameters are the `edgetrain train` options of the same names; None chooses for you.

    After fitting, `model_` is an ordinary model, to save or export.
    """

    model_: Model[SparseSpec]
    _parts: Incremental | None

    def __init__(
        self,
        *,
        method: str = "auto",
        hidden: tuple[int, ...] | None = None,
        weights: int | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        optimizer: str | None = None,
        weight_decay: float | None = None,
        dropout: float | None = None,
        zeta: float | None = None,
        precision: str | None = None,
        budget: int | str | None = None,
        flash: int | str | None = None,
        ram: int | str | None = None,
        random_state: Any = None,
    ) -> None:
        self.method, self.hidden, self.weights = method, hidden, weights
        self.epochs, self.batch_size, self.learning_rate = epochs, batch_size, learning_rate
        self.optimizer, self.weight_decay, self.dropout = optimizer, weight_decay, dropout
        self.zeta, self.precision, self.random_state = zeta, precision, random_state
        self.budget, self.flash, self.ram = budget, flash, ram

    def _settings(self) -> tuple[SparseOptions, Limits]:
        given = self.get_params()
        limits = Limits(*(given.pop(name) for name in _LIMITS))
        seed = int(check_random_state(given.pop("random_state")).randint(2**31))
        return SparseOptions(**given, seed=seed), limits

    def _columns(self) -> tuple[str, ...]:
        return tuple(getattr(self, "feature_names_in_", ()))

    def _dataset(self, X: Any, y: Any, is_first: bool, classes: Any = None) -> Dataset:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        self.model_ = train(self._dataset(X, y, is_first=True), *self._settings()).model
        self._parts = None
        return self

    def _partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        earlier = getattr(self, "model_", None)
        data = self._dataset(X, y, earlier is None, classes)
        self._parts = getattr(self, "_parts", None) or Incremental(data, *self._settings(), earlier)
        self.model_ = self._parts.learn(data)
        return self

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "model_")
        network = Network(self.model_)
        return network.outputs(network.sums(validate_data(self, X, reset=False))).astype(np.float64)


class SparseMLPClassifier(ClassifierMixin, _SparseMLP):
    __doc__ = _SparseMLP.__doc__

    def _dataset(self, X: Any, y: Any, is_first: bool, classes: Any = None) -> Dataset:
        X, y = validate_data(self, X, y, reset=is_first)
        check_classification_targets(y)
        if is_first:
            self.classes_ = np.unique(y if classes is None else classes)
        if len(self.classes_) < 2:
            raise ValueError("y has only 1 class; give rows of another, or name all in `classes`")
        if not np.isin(y, self.classes_).all():
            raise ValueError("y has a new class; name all in `classes` in the first partial_fit")
        schema = Schema("regress", self.n_features_in_, self._columns())
        indexed = from_arrays(X, np.searchsorted(self.classes_, y), schema=schema)
        named = replace(schema, task="classify", classes=tuple(map(str, self.classes_)))
        return Dataset(named, indexed.x, indexed.y)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """One pass over these rows. The first call must name any `classes` that its `y` lacks."""
        return self._partial_fit(X, y, classes)

    def predict_proba(self, X: Any) -> np.ndarray:
        outputs = self._outputs(X)
        return outputs / outputs.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        best = self._outputs(X).argmax(axis=1)
        return self.classes_[best]


class SparseMLPRegressor(RegressorMixin, _SparseMLP):
    __doc__ = _SparseMLP.__doc__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _dataset(self, X: Any, y: Any, is_first: bool, classes: Any = None) -> Dataset:
        X, y = validate_data(self, X, y, reset=is_first, multi_output=True, y_numeric=True)
        self._is_flat = y.ndim == 1
        names = ("y",) if self._is_flat else tuple(f"y{n}" for n in range(y.shape[1]))
        return from_arrays(
            X,
            y.astype(float),
            schema=Schema("regress", self.n_features_in_, self._columns(), names),
        )

    def partial_fit(self, X: Any, y: Any) -> Self:
        """One pass over these rows."""
        return self._partial_fit(X, y)

    def predict(self, X: Any) -> np.ndarray:
        outputs = self._outputs(X)
        return outputs[:, 0] if self._is_flat else outputs
