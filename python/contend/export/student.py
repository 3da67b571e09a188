"""The controller that a header holds, as the model runs it. Tests hold `evaluator.h` to the same actions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from contend.control.controller import Controller, Law
from contend.control.simulator import Simulator
from contend.experience.actions import ActionCodec
from contend.export.competitors import Competitors, Frame, Slopes
from contend.hints import Floats
from contend.model.function import Function
from contend.model.trend import Trend

SMOOTH = 0.1  # half ranges, beyond which a miss counts by its size: between two good actions, take one
OVERHEAD = 5  # operations of a competitor, beyond one for each weight


def categories(actions: ActionCodec) -> np.ndarray:
    """Of each factor; 0 for a number."""
    return ((actions.high + 1) * actions.is_discrete).astype(int)


class Lesson(NamedTuple):
    states: Floats
    lawful: Floats  # what the law does in them
    wanted: Floats  # and what the teacher does


@dataclass(frozen=True)
class Student:
    """The law acts within its region and the competitors outside. If it has no region, they correct it.

    The competitors give a score for each category, and a number in half ranges.
    """

    simulator: Simulator
    law: Law | None
    frame: Frame | None = None
    competitors: Competitors | None = None

    @cached_property
    def _base(self) -> Controller:
        """Keeps the history, and follows the law."""
        idle = Function([], Trend.constant(0, np.zeros(self._actions.core.code_size)))
        return Controller(self.simulator, self.law, policy=idle, guarded=False)

    @property
    def _actions(self) -> ActionCodec:
        return self.simulator.encoder.actions

    @property
    def corrects(self) -> bool:
        return self.law is not None and not self.law.region.size

    @cached_property
    def units(self) -> tuple[Floats, Floats]:
        """What a score of 0 stands for, and a step of 1."""
        low, high = self._actions.low, self._actions.high
        if self._actions.is_discrete:
            return np.zeros(scores := categories(self._actions).sum()), np.ones(scores)
        return (low + high) / 2 * (not self.corrects), np.maximum((high - low) / 2, 1e-30)

    def begin(self, features: Floats, previous: Floats) -> Floats:
        return self._base.begin(features, previous)

    def remember(self, features: Floats, history: Floats, actions: Floats) -> Floats:
        return self._base.remember(features, history, actions)

    def states(self, features: Floats, history: Floats) -> Floats:
        return self._base.core.states(features, history)

    def by_law(self, features: Floats, history: Floats) -> Floats:
        return self._base.act(features, history)

    def consults(self, states: Floats) -> np.ndarray:
        """Whether the competitors have a say in each state."""
        if self.law is None or self.corrects:
            return np.ones(len(states), bool)
        tangents = self.simulator.encoder.core.tangents(self.law.anchor, states)
        return np.sum((tangents @ self.law.region.T) ** 2, axis=1) > 1

    def act(self, features: Floats, history: Floats) -> Floats:
        lawful, actions = self.by_law(features, history), self._actions
        if self.frame is None or self.competitors is None:
            return lawful
        states = self.states(features, history)
        scores = self.units[0] + self.units[1] * self.competitors(self.frame(states))
        if actions.is_discrete:
            wanted = np.transpose([scores[:, part].argmax(axis=1) for part in self._parts]).astype(float)
        else:
            wanted = scores + lawful * self.corrects
        return self.limited(np.where(self.consults(states)[:, None], wanted, lawful), history)

    def limited(self, wanted: Floats, history: Floats) -> Floats:
        actions = self._actions
        return actions.limit(wanted, history[:, : actions.size] if actions.is_limited else wanted)

    def taught(self, lesson: Lesson, operations: int, steps: int, rng: np.random.Generator) -> Self:
        """Its competitors go on learning in place. If it has none, it gets as many as `operations` allow."""
        frame, competitors = self.frame, self.competitors
        if frame is None or competitors is None:
            frame, size, scores = Frame.of(lesson.states), lesson.states.shape[1], len(self.units[0])
            count = max(operations // (OVERHEAD + 2 * size + scores * (1 + size)), 1)
            competitors = Competitors(frame(lesson.states), count, scores, rng)
        slopes = self._choosing(lesson.wanted) if self._actions.is_discrete else self._missing(*lesson)
        competitors.fit(frame(lesson.states), slopes, steps, rng)
        return replace(self, frame=frame, competitors=competitors)

    @cached_property
    def _parts(self) -> list[slice]:
        counts = categories(self._actions)
        return [slice(end - count, end) for count, end in zip(counts, counts.cumsum(), strict=True)]

    def _choosing(self, wanted: Floats) -> Slopes:
        """Cross-entropy."""
        counts = categories(self._actions)
        chosen = np.hstack([wanted[:, f, None] == np.arange(count) for f, count in enumerate(counts)])
        siblings = np.repeat(np.repeat(np.eye(len(counts), dtype=np.float32), counts, 0), counts, 1)

        def slopes(rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
            odds = np.exp(scores.clip(-20, 20))
            return odds / (odds @ siblings) - chosen[rows]

        return slopes

    def _missing(self, states: Floats, lawful: Floats, wanted: Floats) -> Slopes:
        """Huber's loss. Where the action is saturated, to ask for more is no miss."""
        past, ends = states[:, self.simulator.encoder.features :], (self._actions.low, self._actions.high)
        low, high = (self.limited(np.tile(end, (len(wanted), 1)), past) for end in ends)
        targets = (wanted - lawful * self.corrects - self.units[0]) / self.units[1]
        table = np.stack([targets, -1.0 * (wanted > low), wanted < high], axis=1, dtype=np.float32)

        def slopes(rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
            target, least, most = table[rows].transpose(1, 0, 2)
            return ((scores - target) / SMOOTH).clip(least, most)

        return slopes
