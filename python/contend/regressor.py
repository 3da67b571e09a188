"""The competitive approximator as a scikit-learn regressor that also learns one row at a time."""

import os
from math import nan
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from scipy.special import ndtri
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from contend import archive
from contend._core import COVERAGES, MAX_MAGNITUDE, check_inputs, check_rows
from contend.hints import Floats, State
from contend.regression.categories import Categories, as_table
from contend.regression.model import StreamModel
from contend.regression.rows import Rows
from contend.regression.screening import CLEAR, clear_lens

HALF_CONFIDENCE = 10  # rows near a point
ROWS_PER_FIT = 50_000  # `fit` repeats a smaller set...
MAX_PASSES = 4  # ...up to this often
TRACKED = ndtri(0.5 + np.array([0, *COVERAGES]) / 2)  # half-widths of normal intervals
UNNAMED = np.ndarray, list  # quicker to tell than the lack of keys
# The core checks the values, and names the row at fault.
ANY_NUMBERS = {"dtype": np.float64, "ensure_all_finite": False}


def _is_numbers(values: Any, *axes: int) -> bool:
    """Whether the core can take them as they are. scikit-learn's checks cost as much as hundreds of rows."""
    return type(values) is np.ndarray and values.ndim in axes and values.dtype.kind in "fiub"


def _names_of(values: Any) -> list[str] | None:
    """The names of a frame's columns or of a mapping's entries, if all are text."""
    names = list(values.columns if hasattr(values, "columns") else values.keys())
    return names if names and all(isinstance(name, str) for name in names) else None


def _weights(given: Any, rows: int) -> Floats:
    weights = np.ones(rows) if given is None else np.asarray(given, dtype=np.float64)
    if weights.shape not in ((), (rows,)):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {rows} rows")
    weights = np.broadcast_to(weights, rows)
    if (bad := ~((weights >= 0) & (weights <= MAX_MAGNITUDE))).any():
        raise ValueError(
            f"sample_weight holds {weights[bad][0]} in row {bad.argmax()}; it must be finite and not negative"
        )
    return weights


class Regressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Learns one or several targets from a stream, with error bars. It needs no bounds and no scaler.

    memory: about how many of the latest rows count. By default it grows with the stream, and an abrupt
        change is noticed and followed all the same.
    random_state: a seed, for repeatable results.

    >>> X = np.random.default_rng(0).uniform(-3, 3, (2000, 1))
    >>> model = Regressor(random_state=0).partial_fit(X, np.sin(X[:, 0]))
    >>> round(model.predict_one([1.12]), 1)
    0.9
    >>> model.confidence([[0.0], [50.0]]).round()
    array([1., 0.])
    """

    _model: Any = None  # a StreamModel, from the first row on
    _target_names: list[str] | None = None

    def __init__(self, *, memory: float | None = None, random_state: Any = None) -> None:
        self.memory = memory
        self.random_state = random_state

    def __sklearn_is_fitted__(self) -> bool:
        return self._model is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Start over. The rows are shuffled and repeated, unless `memory` gives their order a meaning."""
        fresh, x, targets, weights = self._fresh(X, y, sample_weight)
        if not weights.any():
            raise ValueError("sample_weight is zero for every row")
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(fresh.__dict__)
        if self.memory is not None:
            self._model.learn(x, targets, weights)
            return self
        rows = Rows.of(x, targets, weights)[weights > 0]
        if rows.weights.sum() <= ROWS_PER_FIT and not (rows.weights % 1).any():  # counts, as in scikit-learn
            rows = rows[np.repeat(np.arange(len(rows)), rows.weights.astype(int))]
            rows.weights[:] = 1
        self._model.learn_set(rows, passes=min(ROWS_PER_FIT // len(rows), MAX_PASSES))
        return self

    def partial_fit(self, X: ArrayLike, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Learn these rows once, in order. The model is the same however a stream is cut into batches."""
        if self._model is None:
            self._start(X, y, sample_weight)
        if hasattr(y, "columns") and self._has_named_targets(y):
            y = y[self._target_names]
        if sample_weight is None and _is_numbers(y, 1, 2) and self._is_plain(X):
            self._model.learn(X, y[:, None] if y.ndim == 1 else y)
        else:
            self._learn_any(self._table(X), y, sample_weight)
        return self

    def learn_one(self, x: Any, y: Any, sample_weight: float = 1.0) -> None:
        """x is a vector or a sequence, or a mapping or Series with the features' names."""
        model = self._model
        if model is None:
            model = self._start_from_row(x, y, sample_weight)
        if self._target_names and hasattr(y, "keys") and self._has_named_targets(y):
            y = [y[name] for name in self._target_names]
        if type(x) not in UNNAMED and hasattr(x, "keys"):
            x = self._by_name(x)
        if model.categories.are_possible:
            self._learn_any(self._one_row(x), np.reshape(y, (1, -1)), sample_weight)
        else:
            model.core.learn_one(x, y, sample_weight, model)

    def predict_one(self, x: Any) -> Any:
        """A float, or an array for several targets. It is 0 before the first row, as in river."""
        if (model := self._model) is None:
            return 0.0
        if type(x) not in UNNAMED and hasattr(x, "keys"):
            x = self._by_name(x)
        if model.categories.are_possible:
            x = model.categories.numbers(self._one_row(x)[0])
        return model.core.predict_one(x)

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The mean and, if asked for, the deviation of a new y around it, noise included."""
        rows = self._rows(X)
        means, deviations = self._model.core.predict(rows, bool(return_std))
        means = self._per_target(means)
        return (means, self._per_target(deviations)) if return_std else means

    def predict_interval(self, X: ArrayLike, coverage: float = 0.9) -> tuple[Floats, Floats]:
        """The lower and upper ends that hold this share of new y, going by the errors made so far."""
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1, such as 0.9, got {coverage}")
        means, deviations = self.predict(X, return_std=True)
        wanted = ndtri(0.5 + coverage / 2)
        widths = [np.interp(wanted, TRACKED, [0, *sorted(own)]) for own in self._model.core.widths()]
        reach = deviations * widths * max(wanted / TRACKED[-1], 1)
        return means - reach, means + reach

    def confidence(self, X: ArrayLike) -> Floats:
        """From 0 to 1: how many rows were seen near each point, however noisy. It is 0.5 at ten."""
        rows = self._rows(X)
        support = self._model.core.support(rows)
        return support / (support + HALF_CONFIDENCE)

    def gradient(self, X: ArrayLike) -> Floats:
        """The slope of the prediction along each input: (rows, inputs), or (rows, targets, inputs)."""
        rows = self._rows(X)
        return self._per_target(self._model.core.gradient(rows))

    @property
    def support_(self) -> np.ndarray:
        """For each input, whether it is in use. One that shows no effect is left out until it does."""
        check_is_fitted(self)
        model = self._model
        used = np.isin(range(model.inputs), model.core.lens.columns)
        if used.all():
            return used
        # The trend reads every input, and may find an effect too weak for the mixtures.
        x = model.filled(model.recollect(128, 128)).x
        effects = np.abs(model.core.gradient(x)).mean(axis=0) * x.std(axis=0)
        errors = model.core.predict(x, True)[1].mean(axis=0) / np.sqrt(model.core.rows_seen)
        return np.asarray(used | (effects > CLEAR * errors[:, None]).any(axis=0))

    @property
    def n_outliers_(self) -> int:
        """How many rows were set aside for a wild value, and not borne out by later ones."""
        check_is_fitted(self)
        return int(self._model.quarantine.count)

    def _per_target(self, values: Floats) -> Floats:
        return values[:, 0] if self._is_flat else values

    def _is_plain(self, X: Any) -> bool:
        model = self._model
        is_numbers = _is_numbers(X, 2) and X.shape[1] == model.inputs and not model.categories.are_possible
        return is_numbers and not hasattr(self, "feature_names_in_")

    def _table(self, X: Any, reset: bool = False) -> tuple[np.ndarray, list[int]]:
        """X as a matrix of numbers or objects, its shape and names checked; and its declared categories."""
        table, declared = (X, []) if issparse(X) else as_table(X)
        if not (table.size and (_is_numbers(table, 2) or (table.dtype == object and table.ndim == 2))):
            table = check_array(X, input_name="X", estimator=self, **ANY_NUMBERS)
        if type(X) is np.ndarray and reset:
            self.n_features_in_ = table.shape[1]
        elif (
            type(X) is not np.ndarray
            or X.shape[1] != self.n_features_in_
            or hasattr(self, "feature_names_in_")
        ):
            validate_data(self, X, reset=reset, skip_check_array=True)
        return table, declared

    def _one_row(self, x: Any) -> tuple[np.ndarray, list[int]]:
        table, inputs = as_table(x)[0], self._model.inputs
        if table.size != inputs or table.ndim > 2:
            raise ValueError(f"x must have shape ({inputs},), got {table.shape}")
        return table.reshape(1, inputs), []

    def _rows(self, X: ArrayLike) -> Any:
        if self._model is None:
            check_is_fitted(self)
        return X if self._is_plain(X) else self._model.categories.numbers(self._table(X)[0])

    def _learn_any(self, given: tuple[np.ndarray, list[int]], y: Any, weights: Any) -> None:
        def learn() -> None:
            categories = model.categories.extended(*given)
            rows = self._checked(categories.numbers(given[0]), y, weights, model.outputs)
            model.categories = categories
            model.learn(*rows)

        model = self._model
        model.core.exclusively(learn)

    def _checked(self, x: Floats, y: Any, weights: Any, outputs: int | None) -> tuple[Floats, Floats, Floats]:
        if y is None:
            raise ValueError("Regressor requires y to be passed, but the target y is None")
        if not (_is_numbers(y, 1, 2) and y.size):
            y = check_array(y, input_name="y", estimator=self, ensure_2d=False, **ANY_NUMBERS)
        if len(y) != len(x):
            raise ValueError(f"y has {len(y)} rows, but X has {len(x)}")
        y = y.reshape(len(y), -1)
        check_inputs(x, x.shape[1])
        check_rows(y, "y", outputs or y.shape[1])
        return x, y, _weights(weights, len(x))

    def _by_name(self, x: Any) -> Any:
        """An absent feature is missing."""
        if not hasattr(self, "feature_names_in_"):
            if isinstance(x, dict):
                raise ValueError("x is a dict, but the model was not started on features with text names")
            return x
        names = self.feature_names_in_.tolist()
        if len(x) != sum(name in x for name in names):
            raise ValueError(f"x has the features {list(x.keys())}, but the model knows {names}")
        return [x.get(name, nan) for name in names]

    def _has_named_targets(self, y: Any) -> bool:
        names, known = _names_of(y), self._target_names
        if names is None or known is None:
            return False
        if sorted(names) != sorted(known):
            raise ValueError(f"y has the targets {names}, but the model knows {known}")
        return True

    def _fresh(self, X: Any, y: Any, weights: Any) -> tuple[Self, Floats, Floats, Floats]:
        """An untrained twin in the shape of these rows, and the rows, checked. Changes nothing."""
        fresh = object.__new__(type(self))
        table, declared = fresh._table(X, reset=True)
        inputs = table.shape[1]
        lens = clear_lens(inputs)
        categories = Categories({}, range(inputs)).extended(table, declared)
        x, targets, weights = fresh._checked(categories.numbers(table), y, weights, None)
        fresh._target_names = _names_of(y) if hasattr(y, "columns") else None
        fresh._is_flat = np.asarray(y).ndim == 1
        seed = int(np.random.default_rng(self.random_state).integers(2**31))
        fresh._model = StreamModel(lens, targets.shape[1], self.memory, seed)
        fresh._model.categories = categories
        return fresh, x, targets, weights

    def _start(
        self, X: Any, y: Any, weights: Any, names: list[str] | None = None, targets: list[str] | None = None
    ) -> None:
        learned = self._fresh(X, y, weights)[0].__dict__
        if targets is not None:
            learned["_target_names"] = targets
        if names is not None:
            learned = {"feature_names_in_": np.array(names, dtype=object), **learned}
        self.__dict__.update(learned | self.__dict__)  # of two threads that start at once, the first wins

    def _start_from_row(self, x: Any, y: Any, weight: float) -> Any:
        names, targets = (_names_of(row) if hasattr(row, "keys") else None for row in (x, y))
        x = [x[name] for name in names] if names else self._by_name(x)
        self._start([x], [[y[name] for name in targets] if targets else y], weight, names, targets)
        return self._model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model in contend's own format, which holds no pickle. `contend.load` reads it."""
        check_is_fitted(self)
        names = self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None
        seed = self.random_state if isinstance(self.random_state, int | np.integer) else None
        content = {"seed": seed, "names": names, "is_flat": self._is_flat, "model": self._model.state()}
        archive.write(path, {"kind": "Regressor", "target_names": self._target_names, **content})

    @classmethod
    def from_state(cls, state: State) -> Self:
        model = StreamModel.from_state(state["model"])
        regressor = cls(memory=model.memory, random_state=state["seed"])
        regressor._model, regressor._is_flat = model, bool(state["is_flat"]) and model.outputs == 1
        regressor.n_features_in_, regressor._target_names = model.inputs, state["target_names"]
        if state["names"] is not None:
            regressor.feature_names_in_ = np.array(state["names"], dtype=object).reshape(model.inputs)
        return regressor


def widened(regressor: Regressor, inputs: int) -> Regressor:
    """One with further inputs, which has learned the rows that this one remembers."""
    wider = Regressor(memory=regressor.memory, random_state=regressor.random_state)
    if regressor._model is not None:
        wider._model, wider._is_flat = regressor._model.widened(inputs), regressor._is_flat
        wider.n_features_in_ = inputs
    return wider
