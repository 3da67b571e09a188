"""What a step is worth, where episodes end, and where the plant must stay."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from contend import _core
from contend.checks import LARGEST
from contend.experience.transitions import Transitions
from contend.hints import Floats, State, Work
from contend.model.dynamics import Dynamics
from contend.model.function import Function, plain, resample
from contend.task import endings, rewards
from contend.task.given import GivenReward

HEADROOM = 0.05  # of the rewards' range, above the best seen: a cap right there would flatten the peak
IMAGINED_STEPS, SCATTER = 1000, 0.3  # on which a given reward is tried, and how far off in deviations
DEVIATIONS, STRIDE = 5, 0.3  # of the model's error and of a step's change, that the plant keeps from a limit
APPROACH = 0.5  # share of the unexplored way to a limit that is opened at a time

Limit = tuple[int, float, float, float]  # a feature, the low and high that it is allowed, and their margin


@dataclass(frozen=True)
class Task:
    """Its functions read the columns of a step: the state, the action's code and the next features."""

    reward: Function
    final_reward: Function | None  # of a step that terminates
    ending_odds: Function | None  # the log-odds of terminating within the bounds
    termination_bounds: Floats  # (low, high) of each feature
    limits: list[Limit]
    rewards: Floats  # (low, high)
    final_rewards: Floats
    gamma: float
    given: GivenReward | None = field(default=None, compare=False)  # which `reward` imitates; not saved

    @property
    def horizon(self) -> float:
        return 1 / (1 - self.gamma)

    @cached_property
    def values(self) -> Floats:
        """The lowest and highest possible return."""
        possible = np.r_[self.rewards * self.horizon, self.final_rewards if self.final_reward else []]
        return np.array([possible.min(), possible.max()])

    @property
    def best_value(self) -> float:
        """The highest return that the rewards seen would give, without the headroom."""
        best = (self.rewards[1] + HEADROOM * self.rewards[0]) / (1 + HEADROOM) * self.horizon
        return float(max(best, self.final_rewards[1]) if self.final_reward else best)

    @property
    def is_flat(self) -> bool:
        """Whether nothing seen so far is worth planning for."""
        return bool(self.values[0] == self.values[1])

    @cached_property
    def core(self) -> _core.Task:
        return _core.Task(
            reward=self.reward.core,
            final_reward=self.final_reward.core if self.final_reward else None,
            ending_odds=self.ending_odds.core if self.ending_odds else None,
            termination_bounds=self.termination_bounds,
            limits=self.limits,
            rewards=self.rewards,
            final_rewards=self.final_rewards,
            values=self.values,
            gamma=self.gamma,
        )

    @classmethod
    def fit(
        cls,
        log: Transitions,
        weights: Floats,
        dynamics: Dynamics,
        gamma: float,
        rng: np.random.Generator,
        given: GivenReward | None = None,
        limits: Mapping[int, tuple[float, float]] | None = None,
    ) -> Work[Self]:
        """From a log of features. `limits` are by feature."""
        encoder, ended = dynamics.encoder, log.terminations
        states = encoder.states(log)
        steps = encoder.steps(states, log.actions, log.next_observations)
        bounds, explained = endings.find_bounds(log.next_observations, ended)
        odds = None
        if (ended & ~explained).any():
            columns = np.arange(encoder.size, steps.shape[1])
            trend = yield from endings.fit_log_odds(steps[~explained][:, columns], ended[~explained], rng)
            odds = Function(plain(columns), trend)

        if given:
            paid = given.of_real(log.observations, log.actions, log.next_observations)
            more_steps, more = _imagined(dynamics, given, states[resample(weights, IMAGINED_STEPS, rng)], rng)
            steps, paid = np.vstack([steps, more_steps]), np.r_[paid, more]
            weights = np.r_[weights, np.full(len(more), weights.sum() / IMAGINED_STEPS)]
            reward = yield from rewards.fit(encoder, steps, paid, weights, rng)
            final_reward, final = reward if ended.any() else None, paid
        else:
            # A last step's reward often has a bonus or a fine, which must not leak into its neighbours.
            usual, last = ended if ended.all() else ~ended, ended if ended.any() else ~ended
            paid, final, final_reward = log.rewards[usual], log.rewards[last], None
            reward = yield from rewards.fit(encoder, steps[usual], paid, weights[usual], rng)
            if ended.any():
                final_reward = yield from rewards.fit_final(
                    encoder, steps[ended], final, weights[ended], bounds, rng
                )
        return cls(
            reward,
            final_reward,
            odds,
            termination_bounds=bounds,
            limits=[_drawn_in(feature, *ends, log, dynamics) for feature, ends in (limits or {}).items()],
            rewards=np.array([paid.min(), paid.max() + HEADROOM * np.ptp(paid)]),
            final_rewards=np.array([final.min(), final.max()]),
            gamma=gamma,
            given=given,
        )

    def state(self) -> State:
        return {
            "reward": self.reward.state(),
            "final_reward": self.final_reward and self.final_reward.state(),
            "ending_odds": self.ending_odds and self.ending_odds.state(),
            "termination_bounds": self.termination_bounds,
            "limits": self.limits,
            "rewards": self.rewards,
            "final_rewards": self.final_rewards,
            "gamma": self.gamma,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        final_reward, odds = (
            state[key] and Function.from_state(state[key]) for key in ("final_reward", "ending_odds")
        )
        return cls(
            Function.from_state(state["reward"]),
            final_reward,
            odds,
            termination_bounds=state["termination_bounds"],
            limits=list(map(tuple, state["limits"])),
            rewards=state["rewards"],
            final_rewards=state["final_rewards"],
            gamma=state["gamma"],
        )


def _imagined(
    dynamics: Dynamics, given: GivenReward, states: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Steps from around `states`, with their rewards. A new goal may lie where no real step has been."""
    encoder = dynamics.encoder
    moves = rng.normal(size=(len(states), encoder.tangent_size)) * SCATTER * encoder.spreads(states)
    states, actions = encoder.core.displaced(states, moves), encoder.actions.draw(rng, len(states))
    reached = dynamics.step(states, actions)
    paid = given(states, actions, reached)
    defined = np.abs(paid) <= LARGEST
    return encoder.steps(states, actions, reached)[defined], paid[defined]


def _drawn_in(feature: int, low: float, high: float, log: Transitions, dynamics: Dynamics) -> Limit:
    """The margin covers the model's usual error, and part of the unseen ground before the limit."""
    seen, changes = log.next_observations[:, feature], (log.next_observations - log.observations)[:, feature]
    place = np.flatnonzero(dynamics.encoder.geometry.lines == feature)
    variance = dynamics.change.noise[place].sum() + np.max(dynamics.loads[:, place] ** 2, initial=0)
    error = DEVIATIONS * np.sqrt(variance) + STRIDE * changes.std() + 1e-9 * (np.abs(seen).max() + 1e-50)
    unseen = np.array([seen.min() - low, high - seen.max()])
    unseen = np.where(np.isfinite(unseen), np.maximum(unseen, 0), 0)
    margins = np.minimum(error + (1 - APPROACH) * unseen, 0.4 * (high - low))
    return feature, float(low + margins[0]), float(high - margins[1]), float(margins.max())
