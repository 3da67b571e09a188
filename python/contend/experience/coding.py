"""Finds the spaces of a log, and turns its rows into what learners take."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from contend._core import MAX_INPUTS
from contend.experience import spaces
from contend.experience.actions import ActionCodec
from contend.experience.excitation import MAX_CHOICES
from contend.experience.observations import ObservationCodec
from contend.experience.transitions import Transitions, Words, numbered, require_log, spelled
from contend.hints import Floats, State


class Coding:
    """`outer` is the user's space of actions. Learners act in `actions`: the part of it that the log tried.

    If the log tried only a few, those are the `choices`, and a learner's action is the number of one.
    If it named them in `words`, so does the user.
    """

    def __init__(
        self,
        observations: ObservationCodec,
        outer: ActionCodec,
        inner: spaces.Space,
        choices: Floats | None,
        words: Words = (),
    ) -> None:
        self.observations, self.outer, self.choices = observations, outer, choices
        self.actions, self.words = ActionCodec(inner), words

    @classmethod
    def of(
        cls,
        log: Transitions,
        observation_space: spaces.Space | None = None,
        action_space: spaces.Space | None = None,
        periodic: int | Sequence[int] | None = None,
    ) -> Self:
        """What is not given comes from the log's source, or else from its numbers."""
        require_log(log, needs_reward=False)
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
        words = log.source.action_words
        outer = ActionCodec(_guessed_space(log.actions, words) if action_space is None else action_space)
        vectors = outer.to_vectors(log.actions)
        if (outer.is_discrete or action_space is None) and (choices := few_rows(vectors)) is not None:
            return cls(observations, outer, Discrete(len(choices)), choices, words)
        if outer.is_discrete:
            return cls(observations, outer, outer.space, None, words)
        if words:
            raise ValueError(
                f"an action of words and numbers may take {MAX_CHOICES} values, but the log has more"
            )
        low, high = np.clip([vectors.min(axis=0), vectors.max(axis=0)], outer.low, outer.high)
        return cls(observations, outer, _box(low, high), None)

    def encode(self, log: Transitions) -> Transitions:
        """The same rows, as features and a learner's actions."""
        log = log.ordered_as(self.observations.space)
        coded = log[:]
        coded.observations = self.observations.features(log.observations)
        coded.next_observations = self.observations.features(log.next_observations)
        coded.actions = self.inward(self.outer.to_vectors(self._numbers(log)))
        return coded

    def knows(self, log: Transitions) -> np.ndarray:
        """Whether each row's action is one that a learner can take."""
        if log.actions.shape[1] != self.outer.size:  # `encode` names a wrong size
            return np.ones(len(log), bool)
        actions = self._numbers(log)
        if self.choices is None:
            return np.ravel((actions >= 0).all(axis=1) | (not self.words))
        known = np.reshape(self.outer.from_vectors(self.choices), self.choices.shape)
        return np.any([(actions == action).all(axis=1) for action in known], axis=0)

    def _numbers(self, log: Transitions) -> Floats:
        """Another log may lack some of the words, and so number the rest in its own way."""
        if not (self.words and (theirs := log.source.action_words)) or len(theirs) != len(self.words):
            return log.actions
        return log.actions if theirs == self.words else numbered(spelled(log.actions, theirs), self.words)

    def asked(self, actions: Iterable[Any]) -> Floats:
        """A learner's actions for a list of the user's."""
        if self.words:
            numbers = numbered(actions := list(actions), self.words)
            if ((numbers < 0) & [bool(words) for words in self.words]).any():
                raise ValueError(f"the actions {actions} must be out of {[*filter(None, self.words)]}")
            actions = numbers
        return self.inward(self.outer.to_matrix(actions))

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
        taken = self.outer.from_vectors(vectors)
        if not self.words:
            return taken
        return spelled(np.reshape(taken, (-1, self.outer.size)), self.words).reshape(np.shape(taken))[()]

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
        return {
            "spaces": described,
            "periodic": self.observations.periodic,
            "choices": self.choices,
            "words": [list(words) for words in self.words],
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        observed, outer, inner = map(spaces.rebuild, state["spaces"])
        coding = cls(
            ObservationCodec(observed, state["periodic"]),
            ActionCodec(outer),
            inner,
            state["choices"],
            tuple(tuple(map(str, words)) for words in state["words"]),
        )
        if coding.choices is None:
            agree = coding.actions.size == coding.outer.size
        else:
            shaped = coding.choices.shape == (coding.actions.high.item() + 1, coding.outer.size)
            agree = shaped and bool(np.isfinite(coding.choices).all())
        if coding.words:
            most = coding.outer.high if coding.choices is None else coding.choices.max(axis=0)
            agree &= all(not words or top < len(words) for words, top in zip(coding.words, most, strict=True))
        if not agree:
            raise ValueError(f"its actions do not fit {outer}")
        return coding


def _guessed_space(actions: Floats, words: Words) -> spaces.Space:
    """A few whole numbers are labels, unless they look like forces: -4 and 4, or 0 and 100."""
    if words and all(words):
        return Discrete(len(words[0])) if len(words) == 1 else MultiDiscrete(list(map(len, words)))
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
