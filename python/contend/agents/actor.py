"""What the loop needs of whatever chooses the actions."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from contend.experience.actions import ActionCodec
from contend.hints import Floats


class Actor(Protocol):
    """Takes one row of features or many, each with a history. A history begins with the previous action."""

    @property
    def history_size(self) -> int: ...

    def begin(self, features: Floats, previous: Floats) -> Floats:
        """The history at the start of an episode."""

    def act(self, features: Floats, history: Floats) -> Floats: ...

    def remember(self, features: Floats, history: Floats, actions: Floats) -> Floats:
        """The history after those actions."""


class Reflex:
    """Acts on the present alone, but for the rate limit."""

    def __init__(self, choose: Callable[[Floats], Floats], actions: ActionCodec) -> None:
        self._choose, self._actions = choose, actions
        self.history_size = actions.size * actions.is_limited

    def begin(self, features: Floats, previous: Floats) -> Floats:
        return np.broadcast_to(previous[..., : self.history_size], (*features.shape[:-1], self.history_size))

    def act(self, features: Floats, history: Floats) -> Floats:
        actions = self._choose(features)
        return self._actions.limit(actions, history) if self.history_size else actions

    def remember(self, features: Floats, history: Floats, actions: Floats) -> Floats:
        return actions[..., : self.history_size]


def history_of(actor: Actor, features: Floats, state: Floats, actions: ActionCodec) -> Floats:
    """A state that another actor left, or an episode's start, gives only the previous action."""
    return (
        state if state.shape[-1] == actor.history_size else actor.begin(features, state[..., : actions.size])
    )
