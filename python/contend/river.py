"""`contend.Regressor` for river's pipelines and evaluations."""

from math import nan
from typing import Any

from contend import extras, regressor

base = extras.require("river.base", "river")


class Regressor(base.Regressor):  # type: ignore[name-defined, misc]
    """Competing Gaussian mixtures on numbers and categories. A missing feature is marginalised.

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

    def learn_one(self, x: dict[Any, Any], y: float, w: float = 1.0) -> None:
        if x.keys() <= self.features.keys() and self.features:
            self.model.learn_one([x.get(name, nan) for name in self.features], y, w)
        elif x:
            self._learn_with_new_features(x, y, w)

    def predict_one(self, x: dict[Any, Any]) -> float:
        return self.model.predict_one([x.get(name, nan) for name in self.features])

    def _learn_with_new_features(self, x: dict[Any, Any], y: float, w: float) -> None:
        features = self.features | dict.fromkeys(sorted(x.keys() - self.features.keys(), key=repr))
        model = regressor.widened(self.model, len(features))
        model.learn_one([x.get(name, nan) for name in features], y, w)
        self.model, self.features = model, features
