"""Chooses the actions to learn from, no bolder than the task needs.

Once a law takes the plant to the reward's peak, a little dither around it is enough. Until then, stints of
following the controller alternate with stints of seeking unfamiliar states.
"""

from math import sqrt

import numpy as np

from contend.checks import require_whole
from contend.control.planning import Plan
from contend.control.simulator import Simulator
from contend.experience.actions import ActionCodec
from contend.experience.buffer import ReplayBuffer
from contend.hints import Floats

REPEATS = 25  # the length of a sequence, in action repeats
RIVALS = 3  # variations of it that each search tries

LEAST_STINT = 50  # steps
STINT = 0.7  # horizons for which the agent keeps seeking, or keeps to its controller
CONTROL_STINT = 0.4  # of the steps so far, if that is longer
SEEKING_SHARE = 0.5  # at most; it falls with the square root of the steps
RANDOMNESS = 0.05  # share of random actions under a controller, so that the model can tell action from state
DITHER, LEAST_DITHER, DITHER_STEPS = 0.05, 0.015, 200  # of the range; it fades after that many steps


class Explorer:
    def __init__(self, actions: ActionCodec, buffer: ReplayBuffer, rng: np.random.Generator) -> None:
        self._actions, self._buffer, self._rng = actions, buffer, rng
        self.sought = 0  # steps
        self._is_seeking = True
        self.begin_episode()

    def begin_episode(self) -> None:
        self._sequence = np.zeros((0, self._actions.size))
        self._stint = self._wait = 0

    def restore(self, sought: int) -> None:
        self.sought = require_whole("the steps spent seeking", sought)

    def act(self, plan: Plan | None, features: Floats, history: Floats, age: int) -> Floats:
        """`age` counts the steps since the plant was new."""
        if plan and plan.is_settled:
            self.begin_episode()
            share = max(DITHER / sqrt(max(age / DITHER_STEPS, 1)), LEAST_DITHER)
            actions = plan.controller.act(features, history)
            return actions + share * (self._actions.high - self._actions.low) * self._rng.normal(
                size=actions.shape
            )
        if features.ndim > 1:  # a batch is no one episode, so it cannot follow a sequence
            drawn, is_random = (
                self._actions.draw(self._rng, len(features)),
                self._rng.random((len(features), 1)),
            )
            return (
                np.where(is_random < RANDOMNESS, drawn, plan.controller.act(features, history))
                if plan
                else drawn
            )
        if plan and self._stint <= 0:
            self._begin_stint(max(plan.simulator.task.horizon, LEAST_STINT), age)
        self._stint -= 1
        if plan is None or plan.simulator.task.is_flat or self._is_seeking:
            self.sought += 1
            return self._seek(plan, features, history)
        if self._rng.random() < RANDOMNESS:
            return self._actions.draw(self._rng, 1)[0]
        return plan.controller.act(features, history)

    def _begin_stint(self, horizon: float, age: int) -> None:
        self._is_seeking = self.sought < min(SEEKING_SHARE * (age + horizon), 2 * sqrt(age * horizon))
        # The controller gets ever longer runs, or a failure that is slow to come would never be seen.
        self._stint = int(max(STINT * horizon, 0 if self._is_seeking else CONTROL_STINT * age))

    def _seek(self, plan: Plan | None, features: Floats, history: Floats) -> Floats:
        """Keeps one sequence of actions and improves it a little at a time, so that no step waits for long.

        Without a model it stays as it is drawn: random actions, held for random spans.
        """
        length = REPEATS * (plan.simulator.repeat if plan else 1)
        while len(self._sequence) < length:
            span = int((length / 3) ** self._rng.random())
            self._sequence = np.vstack(
                [self._sequence, np.repeat(self._actions.draw(self._rng, 1), span, axis=0)]
            )
        self._wait -= 1
        if plan and self._wait <= 0:
            state = plan.controller.core.states(features, history)
            self._sequence[:length] = self._best_variation(self._sequence[:length], state, plan.simulator)
            self._wait = plan.simulator.repeat // 2
        action: Floats = self._sequence[0]
        self._sequence = self._sequence[1:]
        return action

    def _best_variation(self, sequence: Floats, state: Floats, simulator: Simulator) -> Floats:
        length, features = len(sequence), self._buffer.features
        sequences = np.repeat(sequence[None], 1 + RIVALS, axis=0)
        changes = zip(self._actions.draw(self._rng, RIVALS), self._rng.random((RIVALS, 2)), strict=True)
        for rival, (action, (when, how_long)) in zip(sequences[1:], changes, strict=True):
            start = int(length * when**2)  # soon matters most
            rival[start : start + 1 + int(how_long * length / 2)] = action
        steps = simulator.run(np.tile(state, (len(sequences), 1)), sequences)
        marks = slice(simulator.repeat - 1, None, simulator.repeat)
        reach = np.cumprod(steps.survivals * (1 - 1 / length), axis=1)[:, marks]
        support = self._buffer.support(steps.states[:, marks, :features].reshape(-1, features))
        best: Floats = sequences[(reach / (1 + support.reshape(reach.shape))).sum(axis=1).argmax()]
        return best
