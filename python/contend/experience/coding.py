"""Finds the spaces of a log, and turns its rows into what learners take."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box, Discrete

from contend._core import MAX_INPUTS
from contend.experience import spaces
from contend.experience.actions import ActionCodec
from contend.experience.observations import ObservationCodec
from contend.experience.transitions import Transitions, require_log
from contend.hints import Floats, State

MAX_CHOICES = 10  # a log with more distinct actions than this has continuous ones, unless its space is given


class Coding:
    """`outer` is the user's space of actions. Learners act in `actions`: the part of it that the log tried.

    If the log tried only a few, those are the `choices`, and a learner's action is the number of one.
    """

    def __init__(
        self, observations: ObservationCodec, outer: ActionCodec, inner: spaces.Space, choices: Floats | None
    ) -> None:
        self.observations, self.outer, self.choices = observations, outer, choices
        self.actions = ActionCodec(inner)

    @classmethod
    def of(
        cls,
        log: Transitions,
        observation_space: spaces.Space | None = None,
        action_space: spaces.Space | None = None,
        periodic: int | Sequence[int] | None = None,
    ) -> Self:
        """What is not given comes from the log's source, or else from its numbers."""
        require_log(log)
        if not log.actions.size:
            raise ValueError("the log holds no transitions" if not len(log) else "the log holds no actions")
        if observation_space is None:
            observation_space = log.source.observation_space
        if observation_space is None:
            observation_space = Box(-np.inf, np.inf, log.observations.shape[1:], np.float64)
        observations = ObservationCodec(
            observation_space, log.source.periodic if periodic is None else periodic
        )
        action_space = log.source.action_space if action_space is None else action_space
        outer = ActionCodec(_guessed_space(log.actions) if action_space is None else action_space)
        vectors = outer.to_vectors(log.actions)
        if (outer.is_discrete or action_space is None) and (choices := few_rows(vectors)) is not None:
            return cls(observations, outer, Discrete(len(choices)), choices)
        if outer.is_discrete:
            return cls(observations, outer, outer.space, None)
        low, high = np.clip([vectors.min(axis=0), vectors.max(axis=0)], outer.low, outer.high)
        return cls(observations, outer, _box(low, high), None)

    def encode(self, log: Transitions) -> Transitions:
        """The same rows, as features and a learner's actions."""
        coded = log[:]
        coded.observations = self.observations.features(log.observations)
        coded.next_observations = self.observations.features(log.next_observations)
        coded.actions = self.inward(self.outer.to_vectors(log.actions))
        return coded

    def knows(self, log: Transitions) -> np.ndarray:
        """Whether each row's action is one that a learner can take."""
        if self.choices is None or log.actions.shape[1] != self.outer.size:  # `encode` names a wrong size
            return np.ones(len(log), bool)
        known = np.reshape(self.outer.from_vectors(self.choices), self.choices.shape)
        return np.any([(log.actions == action).all(axis=1) for action in known], axis=0)

    def inward(self, vectors: Floats) -> Floats:
        if self.choices is None:
            return vectors
        numbers = np.full((len(vectors), 1), -1.0)
        for number, choice in enumerate(self.choices):
            numbers[(vectors == choice).all(axis=1)] = number
        if (numbers < 0).any():
            unknown = self.outer.from_vectors(vectors[numbers.argmin()])
            raise ValueError(f"the action {unknown} is not in the log that was fitted")
        return numbers

    def outward(self, actions: Floats) -> Any:
        vectors = actions if self.choices is None else self.choices[actions[..., 0].astype(int)]
        return self.outer.from_vectors(vectors)

    def require_suits(self, observation_space: spaces.Space, action_space: spaces.Space) -> None:
        if ObservationCodec(observation_space).flat_size != self.observations.flat_size:
            raise ValueError(
                f"the policy observes {self.observations.space}, the environment {observation_space}"
            )
        other = ActionCodec(action_space)
        if (other.is_discrete, other.size) != (self.outer.is_discrete, self.outer.size):
            raise ValueError(
                f"the policy acts in {self.outer.space}, the environment in {action_space}: "
                "give FittedQ the environment's action_space"
            )

    def state(self) -> State:
        described = [spaces.describe(codec.space) for codec in (self.observations, self.outer, self.actions)]
        return {"spaces": described, "periodic": self.observations.periodic, "choices": self.choices}

    @classmethod
    def from_state(cls, state: State) -> Self:
        observed, outer, inner = map(spaces.rebuild, state["spaces"])
        coding = cls(
            ObservationCodec(observed, state["periodic"]), ActionCodec(outer), inner, state["choices"]
        )
        if coding.choices is None:
            agree = coding.actions.size == coding.outer.size
        else:
            shaped = coding.choices.shape == (coding.actions.high.item() + 1, coding.outer.size)
            agree = shaped and bool(np.isfinite(coding.choices).all())
        if not agree:
            raise ValueError(f"its actions do not fit {outer}")
        return coding


def _guessed_space(actions: Floats) -> spaces.Space:
    """A few whole numbers are labels, unless they look like forces: -4 and 4, or 0 and 100."""
    few, low, high = few_rows(actions), actions.min(axis=0), actions.max(axis=0)
    if few is not None and few.shape[1] == 1 and (few == np.rint(few)).all() and np.abs(few).max() < 2**31:
        count = int(high[0] - low[0]) + 1
        if count == len(few) or (low[0] >= 0 and count <= MAX_INPUTS):
            return Discrete(count, start=int(low[0]))
    return _box(low, high)


def _box(low: Floats, high: Floats) -> Box:
    return Box(low, np.maximum(high, np.nextafter(low, np.inf)), dtype=np.float64)  # equal bounds would warn


def few_rows(rows: Floats) -> Floats | None:
    """The distinct rows in order, if they are few. It does not sort a long log."""
    found: list[Floats] = []
    left = np.ones(len(rows), bool)
    while left.any():
        if len(found) == MAX_CHOICES:
            return None
        found.append(rows[left.argmax()])
        left &= (rows != found[-1]).any(axis=1)
    return np.unique(found, axis=0)
