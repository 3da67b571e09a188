"""What a user can say of a task: its reward, and limits on the observation."""

from collections.abc import Callable, Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np

from contend.checks import LARGEST, as_floats
from contend.experience.actions import ActionCodec
from contend.experience.observations import ObservationCodec
from contend.expressions import Expression
from contend.hints import Floats

Reward = str | Callable[[Floats, Floats, Floats], Any]
Limits = Mapping[int, tuple[float | None, float | None]]


class GivenReward:
    """An expression or a function of flat observations and actions, called on features and vectors."""

    def __init__(self, reward: Reward, observations: ObservationCodec, actions: ActionCodec) -> None:
        if not isinstance(reward, str) and not callable(reward):
            raise TypeError(
                f"reward must be an expression or f(states, actions, next_states), got {reward!r}"
            )
        self.source, self._observations, self._actions = reward, observations, actions
        self._expression = Expression(reward) if isinstance(reward, str) else None

    def __call__(self, features: Floats, actions: Floats, reached: Floats) -> Floats:
        """A number for each row, which need not be finite."""
        before, after = map(self._observations.flat, (features, reached))
        actions = self._actions.flat(actions)
        if self._expression:
            return self._expression({"state": before, "action": actions, "next_state": after})
        assert callable(self.source)
        with np.errstate(all="ignore"):
            rewards = as_floats("the reward", self.source(before, actions, after))
        if rewards.shape not in ((len(before),), (len(before), 1)):
            raise ValueError(
                f"reward must give one number for each of {len(before)} rows, got shape {rewards.shape}"
            )
        return rewards.ravel()

    def of_real(self, features: Floats, actions: Floats, reached: Floats) -> Floats:
        """Of steps that did happen, where it must be finite."""
        rewards = self(features, actions, reached)
        if (odd := ~(np.abs(rewards) <= LARGEST)).any():
            state, row = self._observations.flat(features[odd][:1])[0], odd.argmax()
            raise ValueError(
                f"reward must be finite, but is {rewards[row]} for the step from {state.tolist()} "
                f"with action {self._actions.flat(actions[row]).tolist()}"
            )
        return rewards

    def check_form(self) -> None:
        """Before there are steps to try it on."""
        inside = np.clip(np.linspace(0.3, 0.7, 7)[:, None], self._observations.low, self._observations.high)
        self(inside, np.tile(self._actions.neutral, (len(inside), 1)), inside[::-1])


def checked_limits(limits: Limits | None, observations: ObservationCodec) -> dict[int, tuple[float, float]]:
    """By column, with infinite ends for open ones."""
    if limits is None:
        return {}
    if not isinstance(limits, Mapping):
        raise TypeError(f"limits must map a column to (low, high), got {limits!r}")
    checked = {}
    for column, ends in limits.items():
        if observations.feature_of(column) is None:
            allowed = [i for i in range(observations.flat_size) if observations.feature_of(i) is not None]
            raise ValueError(
                f"limits must name columns of the flat observation, out of {allowed}; got {column!r}"
            )
        if (
            not isinstance(ends, Collection)
            or [end is None or isinstance(end, Real) for end in ends] != [True] * 2
        ):
            raise ValueError(
                f"the limits of column {column} must be (low, high), each a number or None; got {ends!r}"
            )
        low, high = (
            sign * np.inf if end is None else float(end) for sign, end in zip((-1, 1), ends, strict=True)
        )
        if not low < high:
            raise ValueError(f"the limits of column {column} must have low below high, got {ends!r}")
        checked[int(column)] = low, high
    return checked
