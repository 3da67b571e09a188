"""Makes a state of an observation's features and as much of the past as a plant needs."""

from typing import Self

import numpy as np

from contend import _core
from contend.experience.actions import ActionCodec
from contend.experience.transitions import Transitions
from contend.hints import Floats, State
from contend.model.geometry import Geometry


class StateEncoder:
    """A state is the features, then the codes of past actions, then past changes, each from the latest back.

    A change has a *coordinate* for each line and each angle. A *tangent* leads from one state to another: a
    change, then the differences of the held features and of the past.
    """

    def __init__(
        self,
        actions: ActionCodec,
        features: int,
        geometry: Geometry,
        past_actions: int = 0,
        past_changes: int = 0,
    ) -> None:
        self.actions, self.features, self.geometry = actions, features, geometry
        self.past_actions, self.past_changes = past_actions, past_changes
        self.core = _core.Encoder(
            actions.core,
            features,
            geometry.lines,
            geometry.circles,
            geometry.centres,
            geometry.radii,
            past_actions,
            past_changes,
        )
        self.held = np.setdiff1d(np.arange(features), np.r_[geometry.lines, geometry.circles.ravel()])
        self.coordinates = len(geometry.lines) + len(geometry.circles)
        self.size = features + past_actions * actions.core.code_size + past_changes * self.coordinates
        self.tangent_size = self.size - len(geometry.circles)

    def with_past(self, actions: int, changes: int) -> Self:
        return type(self)(self.actions, self.features, self.geometry, actions, changes)

    def matches(self, other: Self) -> bool:
        """Whether their states and tangents mean the same."""
        return (
            (self.past_actions, self.past_changes) == (other.past_actions, other.past_changes)
            and np.array_equal(self.geometry.lines, other.geometry.lines)
            and np.array_equal(self.geometry.circles, other.geometry.circles)
        )

    def states(self, log: Transitions) -> Floats:
        """Before each step of a log of features. An episode begins at rest, after neutral actions."""
        if self.size == self.features:
            return log.observations
        rows = np.arange(len(log))
        ages = rows - np.maximum.accumulate(rows * log.episode_starts())

        def past(values: Floats, lags: int, before: Floats | float) -> list[Floats]:
            return [
                np.where(ages[:, None] >= k, np.roll(values, k, axis=0), before) for k in range(1, lags + 1)
            ]

        encode, changes = self.actions.core.encode, self.core.changes(log.observations, log.next_observations)
        actions = past(encode(log.actions), self.past_actions, encode(self.actions.neutral))
        return np.hstack([log.observations, *actions, *past(changes, self.past_changes, 0)])

    def steps(self, states: Floats, actions: Floats, reached: Floats) -> Floats:
        """The rows that a task reads: the state, the action's code and the next features."""
        return np.hstack([states, self.actions.core.encode(actions), reached[:, : self.features]])

    def spreads(self, states: Floats) -> Floats:
        """The deviation along each axis of a tangent."""
        rest = states[:, np.r_[self.held, self.features : self.size]]
        return np.r_[self.geometry.spreads(states), (rest - rest[0]).std(axis=0)]

    def state(self) -> State:
        past = {"past_actions": self.past_actions, "past_changes": self.past_changes}
        return {"features": self.features, "geometry": self.geometry.state(), **past}

    @classmethod
    def from_state(cls, state: State, actions: ActionCodec) -> Self:
        geometry = Geometry.from_state(state["geometry"])
        return cls(actions, state["features"], geometry, state["past_actions"], state["past_changes"])
