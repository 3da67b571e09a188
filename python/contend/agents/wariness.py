"""Keeps a controller to the actions that a log supports."""

import numpy as np

from contend.control.controller import Controller
from contend.experience.coverage import Neighbours
from contend.hints import Floats

ALTERNATIVES = 16  # nearest rows whose actions may stand in for an unsupported one


class Wary:
    """An action that was never tried near its state gives way to one like those that were."""

    def __init__(self, controller: Controller, seen: Neighbours) -> None:
        self._controller, self._seen, self.history_size = controller, seen, controller.history_size

    def begin(self, features: Floats, previous: Floats) -> Floats:
        return self._controller.begin(features, previous)

    def remember(self, features: Floats, history: Floats, actions: Floats) -> Floats:
        return self._controller.remember(features, history, actions)

    def act(self, features: Floats, history: Floats) -> Floats:
        if features.ndim == 1:
            return np.asarray(self.act(features[None], history[None])[0])
        core, seen = self._controller.core, self._seen
        actions = core.act(features, history)
        pair_gaps = seen.near(features, actions)[0][:, 0]
        if not len(far := np.flatnonzero(pair_gaps > seen.reach)):
            return actions
        gaps, nearest = seen.near(features[far], count=ALTERNATIVES)
        unsupported = pair_gaps[far] > gaps[:, 0] + seen.reach
        rows, tried = far[unsupported], seen.actions[nearest[unsupported]]
        if seen.codec.is_discrete:
            for row, own in zip(rows, tried, strict=True):
                actions[row] = own[core.q_values(features[row], history[row], own).argmax()]
        else:
            actions[rows] = np.clip(actions[rows], tried.min(axis=1), tried.max(axis=1))
        actions[rows] = core.guard(features[rows], history[rows], actions[rows])
        return actions
