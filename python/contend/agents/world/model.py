"""Puts the learned parts of a plant together, and reads its time scale off the data."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Self

import numpy as np

from contend._core import World
from contend.agents.world import causes, endings, rewards, walls
from contend.agents.world.geometry import Geometry
from contend.agents.world.predictor import Predictor, resample
from contend.approximators import Settings
from contend.experience.actions import ActionCodec
from contend.experience.observations import ObservationCodec
from contend.experience.transitions import Transitions
from contend.hints import Floats, State, Work

CHANGE = Settings(
    max_competitors=160, memory=20, cooldown=0.004, volume=1, initial_spread=0.3, input_floor=0.04
)
HEADROOM = 0.05  # of the rewards' range, above the best seen: a cap right there would flatten the peak

MARGIN = 0.15  # of the range seen, that still counts as known on either side
TRAVEL = 0.36  # deviations of the state that one held action should cover
FINE_TRAVEL = 0.18  # for a thorough model and discrete actions, which cannot ease off and so overshoot
MAX_HOLD = 30
HOLDS_PER_HORIZON = 25
LEAST_HORIZON = 70  # steps
FORESIGHT = 2  # times that horizon for a plant that can terminate: a slow drift to a limit must show

PREDICTORS = ("change", "reward", "final_reward", "ending_odds")


@dataclass
class WorldModel:
    """Predictors read the columns of a step: the state, the action's code and the next features."""

    actions: ActionCodec
    remembers_action: bool  # whether the state ends with the previous action's code
    geometry: Geometry
    change: Predictor
    reward: Predictor
    final_reward: Predictor | None  # of a step that terminates
    ending_odds: Predictor | None
    bounds: Floats  # (low, high) of each feature: where it can be,
    limits: Floats  # where an episode can go on,
    known: Floats  # and where it was seen
    rewards: Floats  # (low, high)
    final_rewards: Floats
    hold: int  # steps for which planning keeps one action
    gamma: float

    def __post_init__(self) -> None:
        self.horizon = 1 / (1 - self.gamma)
        possible = np.r_[self.rewards * self.horizon, self.final_rewards if self.final_reward else []]
        self.values = np.array([possible.min(), possible.max()])
        self.is_flat = bool(possible.min() == possible.max())  # nothing seen so far is worth planning for
        self.state_size = len(self.known) + self.remembers_action * self.actions.core.code_size
        self.core = World(self.actions.core, self)

    @classmethod
    def fit(
        cls,
        log: Transitions,
        weights: Floats,
        observations: ObservationCodec,
        actions: ActionCodec,
        gamma: float | None,
        rng: np.random.Generator,
        thorough: bool = False,
    ) -> Work[Self]:
        """The log's states are features, followed by the previous action's code if that is known.

        thorough: no more data will come to correct the model, so take the time to find more structure.
        """
        size, ended = observations.size, log.terminations
        features, previous = np.hsplit(log.observations, [size])
        reached, codes = log.next_observations[:, :size], actions.core.encode(log.actions)
        seen = np.vstack([features, reached])
        low, high = seen.min(axis=0), seen.max(axis=0)
        geometry = Geometry.of(seen)
        yield
        changes = geometry.changes(features, reached)
        some = resample(weights, min(len(log), 1000), rng)
        yield
        travel = FINE_TRAVEL if thorough and actions.is_discrete else TRAVEL
        hold = _hold(changes[some], geometry.spreads(features[some]), gamma, travel)
        remembers = actions.is_limited or (
            previous.size > 0 and causes.acts_late(features[some], previous[some], codes[some], changes[some])
        )
        steps = np.hstack([log.observations if remembers else features, codes, reached])
        inputs = np.arange(steps.shape[1] - size)
        yield
        # Declared bounds count only as far as the data agrees with them and comes near them.
        bounds = np.c_[
            np.clip(observations.low, 2 * low - high, low), np.clip(observations.high, high, 2 * high - low)
        ]
        settings = replace(CHANGE, broad_inputs=len(inputs) - size)

        def fit_change(rows: np.ndarray | slice) -> Work[Predictor]:
            return Predictor.fit(steps[rows], inputs, changes[rows], weights[rows], settings, 0, rng)

        if thorough:
            bounds = np.where(np.isfinite(found := walls.find(reached)), found, bounds)
        change = yield from walls.fit_between(fit_change, steps, changes, geometry, bounds)
        change = change or (yield from fit_change(slice(None)))

        def fit_reward(rows: np.ndarray) -> Work[Predictor]:
            return rewards.fit(steps[rows], log.rewards[rows], weights[rows], size, rng, thorough)

        # A last step's reward often has a bonus or a fine, which must not leak into its neighbours.
        usual, final = ended if ended.all() else ~ended, ended if ended.any() else ~ended
        limits, explained = endings.find_limits(reached, ended)
        reward, final_reward = (yield from fit_reward(usual)), None
        if ended.any():
            if thorough:
                final_reward = rewards.by_limit(steps[ended], log.rewards[ended], limits, high - low)
            final_reward = final_reward or (yield from fit_reward(ended))

        ending_odds = None
        if (ended & ~explained).any():
            yield
            columns = np.arange(len(inputs) - codes.shape[1], steps.shape[1])
            odds = yield from endings.fit_log_odds(steps[~explained][:, columns], ended[~explained], rng)
            ending_odds = Predictor(columns, odds)

        paid = log.rewards[usual]
        horizon = max(LEAST_HORIZON, HOLDS_PER_HORIZON * hold) * (FORESIGHT if ended.any() else 1)
        return cls(
            actions,
            remembers,
            geometry,
            change,
            reward,
            final_reward,
            ending_odds,
            bounds=bounds,
            limits=limits,
            known=np.c_[low, high] + MARGIN * np.outer(high - low, [-1, 1]),
            rewards=np.array([paid.min(), paid.max() + HEADROOM * np.ptp(paid)]),
            final_rewards=np.array([log.rewards[final].min(), log.rewards[final].max()]),
            hold=hold,
            gamma=1 - 1 / horizon if gamma is None else gamma,
        )

    def step(self, states: Floats, actions: Floats) -> list[Floats]:
        """The expected next states and rewards, and the chances that the episodes go on."""
        return [outcome[:, 0] for outcome in self.core.simulate(states, actions, 1)]

    def state(self) -> State:
        parts = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        predictors = {name: parts[name] and parts[name].state() for name in PREDICTORS}
        return {**parts, **predictors, "geometry": asdict(self.geometry)}

    @classmethod
    def from_state(cls, state: State, actions: ActionCodec) -> Self:
        predictors = {name: state[name] and Predictor.from_state(state[name]) for name in PREDICTORS}
        return cls(actions, **{**state, **predictors, "geometry": Geometry(**state["geometry"])})


def _hold(changes: Floats, spreads: Floats, gamma: float | None, travel: float) -> int:
    """One step barely moves most plants, so the difference between actions would drown in V's error."""
    moving = spreads > 0
    pace = np.sqrt(np.mean((changes[:, moving] / spreads[moving]) ** 2)) if moving.any() else 1.0
    longest = MAX_HOLD if gamma is None else min(MAX_HOLD, 0.2 / (1 - gamma))
    return max(round(min(travel / max(pace, 1e-9), longest)), 1)
