"""What `QLearner` adds to the paper: old steps are learned again, and Q is split into V(s) + A(s, a).

Actions differ far less than states do. An approximator of Q loses that difference in its error; one that
learns the advantage A has nothing else to fit.
"""

import numpy as np

from contend.agents.bellman import backup
from contend.approximators import Approximator, CompetitiveApproximator, Settings
from contend.checks import LARGEST
from contend.experience.actions import ActionCodec
from contend.experience.buffer import CAPACITY, ReplayBuffer
from contend.hints import Floats, State

VALUES = Settings(forgetting=0.0005, memory=8, drift=1e9, input_floor=0.07, max_competitors=40)
BATCH = 4  # real steps that are learned together
REFUND = 0.8  # of an action's shortfall from the best. All of it would make V chase the noise in A
OVERSHOOT = 1.75  # V aims past its target, so that news travels back sooner. At 2 it would oscillate


class Replay:
    def __init__(
        self, buffer: ReplayBuffer, actions: ActionCodec, codes: Floats, gamma: float, replays: int, seed: int
    ) -> None:
        self._buffer, self._encode, self._codes = buffer, actions.core.encode, codes
        self._gamma, self._replays = gamma, replays
        self.values = CompetitiveApproximator(buffer.features, 1, VALUES, seed)
        self._waiting: list[int] = []  # rows of the buffer
        self._errors = np.zeros(CAPACITY)  # of V, when each row was last learned
        self._lowest, self._highest = np.inf, -np.inf  # that V can be

    def take_in(self, row: int, advantages: Approximator, rng: np.random.Generator) -> None:
        step = self._buffer.steps(row)
        reward, terminated = float(step.reward), step.terminated
        returns = reward, reward if terminated else reward / (1 - self._gamma)  # a last reward comes once
        self._lowest, self._highest = min(self._lowest, *returns), max(self._highest, *returns)
        self._waiting.append(row)
        if len(self._waiting) >= BATCH:
            one, other = rng.integers(len(self._buffer), size=(2, BATCH * self._replays))
            surprising = np.where(self._errors[one] >= self._errors[other], one, other)
            rows, self._waiting = np.concatenate([self._waiting, surprising]), []
            self._back_up(rows, advantages)

    def _back_up(self, rows: np.ndarray, advantages: Approximator) -> None:
        steps = self._buffer.steps(rows)
        states, reached = steps.observation, steps.next_observation
        x = np.hstack([states, self._encode(steps.action)])
        values, ahead = (self._possible(self.values.predict(part)[0][:, 0]) for part in (states, reached))
        gains = backup(steps.reward, steps.terminated, ahead, self._gamma) - values
        best = advantages.q_values(states, self._codes)[0].max(axis=(1, 2))
        errors = gains + REFUND * np.maximum(best - advantages.predict(x)[0][:, 0], 0)
        advantages.learn(x, gains[:, None])
        self.values.learn(states, self._possible(values + OVERSHOOT * errors)[:, None])
        self._errors[rows] = np.abs(errors)

    def _possible(self, values: Floats) -> Floats:
        return np.clip(values, self._lowest, self._highest)

    def state(self) -> State:
        return {
            "values": self.values.state(),
            "waiting": list(self._waiting),
            "errors": self._errors[: len(self._buffer)].copy(),
            "bounds": [self._lowest, self._highest],
        }

    def restore(self, state: State) -> None:
        self.values = CompetitiveApproximator.from_state(state["values"])
        if (self.values.inputs, self.values.outputs) != (self._buffer.features, 1):
            raise ValueError(f"V must have {self._buffer.features} inputs and one output")
        self._waiting = [range(len(self._buffer))[row] for row in state["waiting"]]  # refuses a foreign row
        self._errors[: len(self._buffer)] = state["errors"]
        if not np.isfinite(self._errors).all():
            raise ValueError("the errors of the remembered steps must be finite")
        if len(self._buffer):  # before the first reward, there are no bounds
            self._lowest, self._highest = map(float, state["bounds"])
            most = LARGEST / (1 - self._gamma)
            if not -most <= self._lowest <= self._highest <= most:
                raise ValueError(f"the bounds of V must be finite and in order, got {state['bounds']}")
