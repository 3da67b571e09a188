"""`contend.Regressor` for river's pipelines and evaluations."""

from typing import Any

import numpy as np

from contend import extras, regressor

base = extras.require("river.base", "river")


class Regressor(base.Regressor):  # type: ignore[name-defined, misc]
    """Competing Gaussian mixtures on numeric features. As in river's linear models, a missing feature is 0.

    Parameters
    ----------
    memory
        About how many of the latest samples count. By default it grows with the stream.
    seed
        For repeatable results.
    """

    def __init__(self, memory: float | None = None, seed: int | None = None) -> None:
        self.memory = memory
        self.seed = seed
        self.model = regressor.Regressor(memory=memory, random_state=seed)  # has intervals and the rest
        self.features: dict[Any, None] = {}  # in the order of the model's columns

    def learn_one(self, x: dict[Any, Any], y: float) -> None:
        if x.keys() <= self.features.keys() and self.features:
            self.model.learn_one([x.get(name, 0.0) for name in self.features], y)
        elif x:
            self._learn_with_new_features(x, y)

    def predict_one(self, x: dict[Any, Any]) -> float:
        return self.model.predict_one([x.get(name, 0.0) for name in self.features])

    def _learn_with_new_features(self, x: dict[Any, Any], y: float) -> None:
        """A wider model learns the rows that this one remembers, and takes its place."""
        features = self.features | dict.fromkeys(sorted(x.keys() - self.features.keys(), key=repr))
        model = regressor.Regressor(memory=self.memory, random_state=self.seed)
        if self.features:
            rows, targets = self.model._model.recollect()
            model.partial_fit(np.pad(rows, [(0, 0), (0, len(features) - len(self.features))]), targets[:, 0])
        model.learn_one([x.get(name, 0.0) for name in features], y)
        self.model, self.features = model, features
