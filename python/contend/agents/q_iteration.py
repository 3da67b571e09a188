"""Fitted Q iteration as in Ernst, Geurts and Wehenkel (2005), over any scikit-learn regressor."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np

from contend._core import MAX_MAGNITUDE
from contend.agents.bellman import bellman_targets, candidate_actions, sweeps_for
from contend.experience.coverage import Neighbours
from contend.experience.transitions import Transitions
from contend.hints import Floats

TOLERANCE = 1e-3  # the change of the targets, as a share of their size, at which the iteration has converged
DEFAULT_GAMMA = 0.95  # with no model of the plant to find it from


class RegressorQ:
    """One regressor for each discrete action, or one over states and continuous actions. It scales them."""

    def __init__(self, regressor: Any, places: Neighbours, gamma: float, rng: np.random.Generator) -> None:
        needs = "fit", "predict", "get_params"
        if isinstance(regressor, type) or not all(hasattr(regressor, method) for method in needs):
            raise TypeError(f"regressor must be an instance of a scikit-learn regressor, got {regressor!r}")
        self.places, self.gamma, self.actions = places, gamma, candidate_actions(places.codec)
        unseeded = [k for k, v in regressor.get_params().items() if k.endswith("random_state") and v is None]
        self._regressor = deepcopy(regressor).set_params(**dict.fromkeys(unseeded, int(rng.integers(2**31))))
        self._models: dict[tuple[float, ...], Any] = {}

    def iterate(
        self, rows: Transitions, most: int | None = None, progress: Callable[[], Any] = lambda: None
    ) -> None:
        """Go on from the present Q, until it converges on `rows` or for `most` iterations."""
        keys = map(tuple, np.unique(rows.actions, axis=0)) if self.places.codec.is_discrete else [()]
        groups = {key: _taking(key, rows.actions) for key in keys}
        inputs, before = self._inputs(rows.observations, rows.actions), np.full(len(rows), np.inf)
        for _ in range(most or sweeps_for(self.gamma)):  # a randomised regressor never quite settles
            targets = self.targets(rows)
            if not np.abs(targets).max() <= MAX_MAGNITUDE:
                raise ValueError("the iteration diverges with this regressor; trees and neighbours are safe")
            if np.linalg.norm(targets - before) <= TOLERANCE * np.linalg.norm(targets):
                break
            self._models = {key: self._fitted(inputs[own], targets[own]) for key, own in groups.items()}
            before = targets
            progress()

    def targets(self, rows: Transitions) -> Floats:
        if not self._models:
            return rows.rewards
        return bellman_targets(
            self, rows.rewards, rows.next_observations, rows.terminations, self.actions, self.gamma
        )

    def predict(self, states: Floats, actions: Floats) -> Floats:
        """Q of each pair. An action without data is never the best: its value is -inf."""
        values, inputs = np.full(len(states), -np.inf), self._inputs(states, actions)
        for key, model in self._models.items():
            if (own := _taking(key, actions)).any():
                values[own] = np.ravel(model.predict(inputs[own]))
        return values

    def q_values(self, states: Floats, actions: Floats) -> tuple[Floats, Floats]:
        pairs = np.repeat(states, len(actions), axis=0), np.tile(actions, (len(states), 1))
        means = self.predict(*pairs).reshape(len(states), len(actions), 1)
        return means, np.zeros_like(means)

    def act(self, states: Floats) -> Floats:
        best = self.q_values(np.atleast_2d(states), self.actions)[0][..., 0].argmax(axis=1)
        return np.asarray(self.actions[best.reshape(states.shape[:-1])])

    def _fitted(self, inputs: Floats, targets: Floats) -> Any:
        from sklearn.base import clone  # slow to import

        model = clone(self._regressor)
        if getattr(model, "n_neighbors", 0) > len(inputs):  # as it is while a selection begins
            model.set_params(n_neighbors=len(inputs))
        return model.fit(inputs, targets)

    def _inputs(self, states: Floats, actions: Floats) -> Floats:
        return (
            self.places.scaled(states)
            if self.places.codec.is_discrete
            else self.places.place(states, actions)
        )


def _taking(key: tuple[float, ...], actions: Floats) -> np.ndarray:
    """The rows that take an action. The empty key stands for all."""
    return np.asarray((actions[:, : len(key)] == key).all(axis=1))
