"""The competitive approximator as a scikit-learn regressor that also learns one row at a time."""

import os
from math import inf
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from contend import archive
from contend._core import COVERAGES, Lens, check_rows
from contend.hints import Floats, State
from contend.regression.model import StreamModel
from contend.regression.screening import UNWARPED

HALF_CONFIDENCE = 10  # rows near a point
LEAST_MEMORY = 20
ROWS_PER_FIT = 50_000  # `fit` repeats a smaller set...
MAX_PASSES = 4  # ...up to this often
TRACKED = ndtri(0.5 + np.array([0, *COVERAGES]) / 2)  # half-widths of normal intervals
# The core checks the values, and names the row at fault.
ANY_NUMBERS = {"dtype": np.float64, "ensure_all_finite": False}
X_AND_Y = ANY_NUMBERS, {**ANY_NUMBERS, "ensure_2d": False}


def _is_numbers(values: Any, *axes: int) -> bool:
    """Whether the core can take them as they are. scikit-learn's checks cost as much as hundreds of rows."""
    return type(values) is np.ndarray and values.ndim in axes and values.dtype.kind in "fiub"


def _names_of(values: Any) -> list[str] | None:
    """The names of a frame's columns or of a mapping's entries, if all are text."""
    names = list(values.columns if hasattr(values, "columns") else values.keys())
    return names if names and all(isinstance(name, str) for name in names) else None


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

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Start over. The rows are shuffled and repeated, unless `memory` gives their order a meaning."""
        fresh, rows, targets = self._fresh(X, y)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(fresh.__dict__)
        if self.memory is None:
            self._model.learn_set(rows, targets, passes=min(ROWS_PER_FIT // len(rows), MAX_PASSES))
        else:
            self._model.learn(rows, targets)
        return self

    def partial_fit(self, X: ArrayLike, y: Any) -> Self:
        """Learn these rows once, in order. The model is the same however a stream is cut into batches."""
        if self._model is None:
            self._start(X, y)
        if hasattr(y, "columns") and self._has_named_targets(y):
            y = y[self._target_names]
        if not (_is_numbers(y, 1, 2) and self._is_plain(X)):
            X, y = validate_data(self, X, y, reset=False, validate_separately=X_AND_Y)
        self._model.learn(X, y[:, None] if y.ndim == 1 else y)
        return self

    def learn_one(self, x: Any, y: Any) -> None:
        """x is a vector or a sequence, or a mapping or Series with the features' names."""
        if self._model is None:
            self._start_from_row(x, y)
        if type(y) is not float and hasattr(y, "keys") and self._has_named_targets(y):
            y = [y[name] for name in self._target_names or ()]
        self._model.core.learn_one(self._by_name(x) if hasattr(x, "keys") else x, y, self._model)

    def predict_one(self, x: Any) -> Any:
        """A float, or an array for several targets. It is 0 before the first row, as in river."""
        if self._model is None:
            return 0.0
        return self._model.core.predict_one(self._by_name(x) if hasattr(x, "keys") else x)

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
        return np.isin(range(self._model.inputs), self._model.core.lens.columns)

    def _per_target(self, values: Floats) -> Floats:
        return values[:, 0] if self._is_flat else values

    def _is_plain(self, X: Any) -> bool:
        return (
            _is_numbers(X, 2) and X.shape[1] == self._model.inputs and not hasattr(self, "feature_names_in_")
        )

    def _rows(self, X: ArrayLike) -> Any:
        if self._model is None:
            check_is_fitted(self)
        return X if self._is_plain(X) else validate_data(self, X, reset=False, **ANY_NUMBERS)

    def _by_name(self, x: Any) -> Any:
        if not hasattr(self, "feature_names_in_"):
            if isinstance(x, dict):
                raise ValueError("x is a dict, but the model was not started on features with text names")
            return x
        names = self.feature_names_in_.tolist()
        if len(x) != len(names) or not all(name in x for name in names):
            raise ValueError(f"x has the features {list(x.keys())}, but the model knows {names}")
        return [x[name] for name in names]

    def _has_named_targets(self, y: Any) -> bool:
        names, known = _names_of(y), self._target_names
        if names is None or known is None:
            return False
        if sorted(names) != sorted(known):
            raise ValueError(f"y has the targets {names}, but the model knows {known}")
        return True

    def _fresh(self, X: Any, y: Any) -> tuple[Self, Floats, Floats]:
        """An untrained twin in the shape of these rows, and the rows, checked. Changes nothing."""
        if not (self.memory is None or (isinstance(self.memory, Real) and LEAST_MEMORY <= self.memory < inf)):
            raise ValueError(f"memory must be None or at least {LEAST_MEMORY} rows, got {self.memory!r}")
        fresh = object.__new__(type(self))
        if _is_numbers(X, 2) and _is_numbers(y, 1, 2) and X.size and y.size:
            rows, targets, fresh.n_features_in_ = X, y, X.shape[1]
        else:
            rows, targets = validate_data(fresh, X, y, validate_separately=X_AND_Y)
        fresh._target_names = _names_of(y) if hasattr(y, "columns") else None
        fresh._is_flat = targets.ndim == 1
        targets = targets.reshape(len(targets), -1)
        if len(targets) != len(rows):
            raise ValueError(f"y has {len(targets)} rows, but X has {len(rows)}")
        seed = int(np.random.default_rng(self.random_state).integers(2**31))
        lens = Lens(range(rows.shape[1]), [UNWARPED] * rows.shape[1])
        fresh._model = StreamModel.untrained(lens, targets.shape[1], self.memory, seed)
        check_rows(rows, "X", rows.shape[1])
        check_rows(targets, "y", targets.shape[1])
        return fresh, rows, targets

    def _start(
        self, X: Any, y: Any, names: list[str] | None = None, targets: list[str] | None = None
    ) -> None:
        learned = self._fresh(X, y)[0].__dict__
        if targets is not None:
            learned["_target_names"] = targets
        if names is not None:
            learned = {"feature_names_in_": np.array(names, dtype=object), **learned}
        self.__dict__.update(learned | self.__dict__)  # of two threads that start at once, the first wins

    def _start_from_row(self, x: Any, y: Any) -> None:
        names, targets = (_names_of(row) if hasattr(row, "keys") else None for row in (x, y))
        x = [x[name] for name in names] if names else self._by_name(x)
        self._start([x], [[y[name] for name in targets] if targets else y], names, targets)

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
        regressor.n_features_in_, regressor._target_names = model.inputs, state.get("target_names")
        if state["names"] is not None:
            regressor.feature_names_in_ = np.array(state["names"], dtype=object).reshape(model.inputs)
        return regressor
