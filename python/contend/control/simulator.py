"""A task on a plant's dynamics: what planners work in."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from contend import _core
from contend.checks import require_whole
from contend.experience.actions import ActionCodec
from contend.experience.transitions import Transitions
from contend.hints import Floats, State, Work
from contend.model.dynamics import Dynamics
from contend.model.encoder import StateEncoder
from contend.model.function import resample
from contend.task.given import GivenReward
from contend.task.task import Task

TRAVEL = 0.36  # deviations of the state that one repeated action should cover
MAX_REPEAT = 30
REPEATS_PER_HORIZON = 25
LEAST_HORIZON = 70  # steps
FORESIGHT = 2  # times that horizon for a plant that can terminate: a slow drift to a bound must show


class Steps(NamedTuple):
    states: Floats
    rewards: Floats
    survivals: Floats  # the chances that the episodes go on


@dataclass(frozen=True)
class Simulator:
    dynamics: Dynamics
    task: Task
    repeat: int  # steps in which the plant moves enough to tell actions apart

    @cached_property
    def core(self) -> _core.Simulator:
        return _core.Simulator(self.dynamics.core, self.task.core)

    @property
    def encoder(self) -> StateEncoder:
        return self.dynamics.encoder

    @classmethod
    def fit(
        cls,
        dynamics: Dynamics,
        log: Transitions,
        weights: Floats,
        gamma: float | None,
        rng: np.random.Generator,
        reward: GivenReward | None = None,
        limits: Mapping[int, tuple[float, float]] | None = None,
    ) -> Work[Self]:
        """Reads the time scale off a log of features, and learns its task."""
        repeat = _action_repeat(dynamics.encoder, log[resample(weights, min(len(log), 1000), rng)], gamma)
        if gamma is None:
            horizon = max(LEAST_HORIZON, REPEATS_PER_HORIZON * repeat)
            gamma = 1 - 1 / (horizon * (FORESIGHT if log.terminations.any() else 1))
        return cls(
            dynamics, (yield from Task.fit(log, weights, dynamics, gamma, rng, reward, limits)), repeat
        )

    def widened(self, share: float) -> Self:
        """The same, but trusting the model beyond its data by a share of their range."""
        ranges = self.dynamics.data_range
        return replace(
            self, dynamics=replace(self.dynamics, data_range=ranges + np.diff(ranges) * [-share, share])
        )

    def without_residual(self) -> Self:
        """The same on the trends alone: rougher, and many times quicker."""
        dynamics = replace(self.dynamics, change=self.dynamics.change.without_residual())
        return replace(
            self, dynamics=dynamics, task=replace(self.task, reward=self.task.reward.without_residual())
        )

    def step(self, states: Floats, actions: Floats) -> Steps:
        """What is expected of one step from each state."""
        return Steps(*(part[:, 0] for part in self.core.simulate(states, actions, 1)))

    def run(self, starts: Floats, actions: Floats) -> Steps:
        """The same for a sequence of actions from each start: (starts, steps, size of an action)."""
        return Steps(*self.core.simulate(starts, actions.reshape(-1, actions.shape[2]), actions.shape[1]))

    def state(self) -> State:
        return {"dynamics": self.dynamics.state(), "task": self.task.state(), "repeat": self.repeat}

    @classmethod
    def from_state(cls, state: State, actions: ActionCodec) -> Self:
        repeat = require_whole("the action repeat", state["repeat"], least=1, most=1000)
        return cls(Dynamics.from_state(state["dynamics"], actions), Task.from_state(state["task"]), repeat)


def _action_repeat(encoder: StateEncoder, log: Transitions, gamma: float | None) -> int:
    """One step barely moves most plants, so the difference between actions would drown in V's error."""
    changes = encoder.core.changes(log.observations, log.next_observations)
    spreads = encoder.geometry.spreads(log.observations)
    moving = spreads > 0
    pace = np.sqrt(np.mean((changes[:, moving] / spreads[moving]) ** 2)) if moving.any() else 1.0
    longest = MAX_REPEAT if gamma is None else min(MAX_REPEAT, 0.2 / (1 - gamma))
    return max(round(min(TRAVEL / max(pace, 1e-9), longest)), 1)
