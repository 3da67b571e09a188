"""Model-free Q-learning in continuous states and actions: section 4 of Agostini and Celaya (2011)."""

from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from contend.agents.actor import Actor, Reflex
from contend.agents.bellman import bellman_targets, candidate_actions
from contend.agents.online import Env, OnlineAgent
from contend.agents.replay import Replay
from contend.approximators import Approximator, CompetitiveApproximator, Settings, kinds
from contend.hints import Floats, State

DEFAULT_GAMMA = 0.95
# The targets never stop moving, so memories are short and no change counts as sudden.
ADVANTAGES = Settings(forgetting=0.0005, memory=8, drift=1e9, input_floor=0.1, max_competitors=80)
BOLDNESS = 1.5  # widens (22) under replay, which shrinks the variances without adding experience


class QLearner(OnlineAgent):
    """Learns Q(s, a) from real steps alone. It takes the arguments of `OnlineAgent`, and:

    replays: old steps that are learned again for each new one. With 0 it is the paper's algorithm: the
        approximator learns Q from each step once. Otherwise it learns Q less the state's value; see `Replay`.
    approximator: of the observation's features and then the action. By default, a competitive one.
    action_levels: how many values of each continuous action to try.
    """

    _KIND = "QLearner"

    def __init__(
        self,
        env: Env | None = None,
        *,
        replays: int = 24,
        approximator: Approximator | None = None,
        action_levels: int | None = None,
        **arguments: Any,
    ) -> None:
        super().__init__(env, **arguments)
        if not isinstance(replays, Integral) or not 0 <= replays <= 10_000:
            raise ValueError(f"replays must be a whole number from 0 to 10,000, got {replays!r}")
        self.gamma: float = DEFAULT_GAMMA if self._gamma is None else self._gamma
        self._choices: State = {"replays": replays, "action_levels": action_levels}
        self._candidates: Floats = candidate_actions(self._actions, action_levels)
        self._codes: Floats = self._actions.core.encode(self._candidates)
        features, codes, seed = self._observations.size, self._codes.shape[1], self._new_seed()
        if approximator is None:
            settings = replace(ADVANTAGES, broad_inputs=codes)  # a rare action borrows from the others
            approximator = CompetitiveApproximator(features + codes, 1, settings, seed)
        self.approximator: Approximator = self._checked(approximator)
        self._replay: Replay | None = None
        if replays:
            self._replay = Replay(self._buffer, self._actions, self._codes, self.gamma, replays, seed)

    def _checked(self, approximator: Approximator) -> Approximator:
        if isinstance(approximator, type):
            raise TypeError(f"approximator must be an instance, not the class {approximator.__name__}")
        features, codes = self._observations.size, self._codes.shape[1]
        if approximator.inputs != features + codes:
            raise ValueError(
                f"the approximator has {approximator.inputs} inputs, "
                f"but the observation needs {features} and the action {codes}"
            )
        if (outputs := approximator.predict(np.zeros((1, features + codes)))[0].size) != 1:
            raise ValueError(f"the approximator must have one output, not {outputs}")
        return approximator

    def _q_values(self, actor: Actor, features: Floats, history: Floats, actions: Floats) -> Floats:
        means, _ = self.approximator.q_values(features, self._actions.core.encode(actions))
        return means[..., 0] + (self._replay.values.predict(features)[0] if self._replay else 0)

    @cached_property
    def _actor(self) -> Actor:
        return Reflex(self._greedy, self._actions)

    def _greedy(self, features: Floats) -> Floats:
        means, _ = self.approximator.q_values(features, self._codes)
        return self._candidates[means[..., 0].argmax(axis=-1)]

    def _explore(self, features: Floats, history: Floats) -> Floats:
        means, variances = self.approximator.q_values(features, self._codes)
        deviations = np.sqrt(variances) * (BOLDNESS if self._replay else 1)
        draws = means + deviations * self._rng.standard_normal(means.shape)  # (22)
        return self._candidates[draws[..., 0].argmax(axis=-1)]  # (23)

    def _take_in(self, row: int, history: Floats) -> None:
        if self._replay:
            return self._replay.take_in(row, self.approximator, self._rng)
        step = self._buffer.steps(np.array([row]))
        reached, ended = step.next_observation, step.terminated
        targets = bellman_targets(self.approximator, step.reward, reached, ended, self._codes, self.gamma)
        x = np.concatenate([step.observation, self._actions.core.encode(step.action)], axis=1)
        self.approximator.learn(x, targets[:, None])

    def _state(self) -> State:
        state = super()._state()
        state["arguments"] |= self._choices
        replay = self._replay and self._replay.state()
        return {**state, "approximator": kinds.describe(self.approximator), "replay": replay}

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self.approximator = self._checked(kinds.rebuild(state["approximator"]))
        if self._replay:
            self._replay.restore(state["replay"])
