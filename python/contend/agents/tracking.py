"""What an agent keeps of the plant that it drives, for callers that pass `predict` no `state`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import prod
from typing import Any, NamedTuple

import numpy as np

from contend.agents.actor import Actor, history_of
from contend.checks import as_floats, require_finite
from contend.experience.actions import ActionCodec
from contend.hints import Floats


class _Drive(NamedTuple):
    plant: object
    states: dict["Tracker", Floats]


_drive: ContextVar[_Drive | None] = ContextVar("drive", default=None)


@contextmanager
def driving(plant: object) -> Iterator[None]:
    """Within it, this thread's predictions are applied to `plant`. Other plants' states are left alone."""
    token = _drive.set(_Drive(plant, {}))
    try:
        yield
    finally:
        _drive.reset(token)


class Tracker:
    """The `state` that follows from the last real step, or from the single predictions since."""

    def __init__(self, actions: ActionCodec) -> None:
        self.plant: object = None  # the real one, if it is known
        self._actions = actions
        self._state_sizes = {actions.size}  # of every `state` that `predict` has handed out
        self.set_real(actions.neutral)

    def history(
        self, actor: Actor, features: Floats, state: Any, episode_start: Any, deterministic: bool
    ) -> Floats:
        """From the arguments of `predict`."""
        rows = features.shape[:-1]
        if not actor.history_size:
            return np.empty((*rows, 0))
        if state is None:
            state = np.tile(self._actions.neutral, (*rows, 1)) if rows else self.latest(deterministic)
        else:
            state = as_floats("the state", state)
            if state.size not in [size * prod(rows) for size in (actor.history_size, *self._state_sizes)]:
                raise ValueError(
                    f"the state must be one that predict returned for these rows, got shape {state.shape}"
                )
            state = state.reshape(*rows, -1) if state.size else np.empty((*rows, actor.history_size))
            require_finite("the state", state)
        history = history_of(actor, features, state, self._actions)
        if episode_start is None or not (starts := np.reshape(episode_start, (*rows, 1))).any():
            return history
        return np.where(starts, actor.begin(features, self.at_episode_start(state)), history)

    def advance(
        self, actor: Actor, features: Floats, history: Floats, actions: Floats, deterministic: bool
    ) -> Floats | None:
        """The `state` that `predict` returns with those actions."""
        after = actor.remember(features, history, actions) if actor.history_size else None
        if features.ndim == 1:
            self.set_predicted(actions if after is None else after, deterministic)
        if after is None:
            return None
        self._state_sizes.add(actor.history_size)
        return after.copy()

    def at_episode_start(self, state: Floats) -> Floats:
        """What an episode inherits of the state before it: an actuator's rate limit holds across episodes."""
        return state[..., : self._actions.size] if self._actions.is_limited else self._actions.neutral

    def set_real(self, state: Floats) -> None:
        self.real = state
        self._predicted = {False: state, True: state}  # deterministic ones must not disturb exploring ones

    def latest(self, deterministic: bool) -> Floats:
        if (drive := _drive.get()) is None:
            return self._predicted[deterministic]
        return self.real if drive.plant is self.plant else drive.states.get(self, self._actions.neutral)

    def set_predicted(self, state: Floats, deterministic: bool) -> None:
        if (drive := _drive.get()) is None:
            self._predicted[deterministic] = state
        elif drive.plant is self.plant:
            self.set_real(state)
        else:
            drive.states[self] = state
