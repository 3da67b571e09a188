"""Fitted value iteration inside a world model, for as long as the policy gets better there.

A sweep follows the policy of the current draft of V from many visited states and teaches the draft the
lambda-returns. Approximate iteration can lose ground, so each draft also runs a trial in the model, and the
agent acts on the best so far.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from contend._core import Planner
from contend.agents.world import WorldModel
from contend.agents.world.predictor import Predictor, resample
from contend.agents.world.trend import Terms, fit_sparse
from contend.approximators import CompetitiveApproximator, Settings
from contend.experience.actions import ActionCodec
from contend.hints import Floats, State, Work

VALUES = Settings(max_competitors=100, forgetting=0.002, memory=70, max_memory=250, initial_spread=0.15)
VALUE_KNOTS = 3
TREND_STEP = 0.25  # a trend that jumps to each sweep's fit makes the policy oscillate

# A sweep's rollouts begin near visited states, near episodes' starts and beside the last trial's path.
ORIGINS, START_ORIGINS, PATH_ORIGINS = 40, 10, 30
DECISIONS = 10  # in each
TRACE = 0.9  # lambda
RANDOMNESS = 0.1  # share of random actions
SCATTER = 0.15  # deviations of the state by which an origin is moved
CROSSING = 0.3  # the chance that a coordinate of an origin comes from another state
TRIAL_ROWS = 500  # of the last trial that join a sweep, to keep V sharp where the policy goes
TRIAL, LONG_TRIAL = 1.4, 3.5  # horizons; later rounds can afford to see whether a plant fails late
MAX_TRIAL_DECISIONS = 500
DOUBT = 2  # standard errors, of its losses alone, by which a draft must beat the policy in use
PROGRESS = 0.01  # share of the distance to the highest possible return that counts as an improvement


@dataclass
class Policy:
    world: WorldModel
    values: Predictor  # the best V so far
    draft: Predictor  # where the iteration stands

    def __post_init__(self) -> None:
        self.core = _planner(self.world, self.values)

    def state(self) -> State:
        draft = None if self.draft is self.values else self.draft.state()  # `improve` asks if they are one
        return {"world": self.world.state(), "values": self.values.state(), "draft": draft}

    @classmethod
    def from_state(cls, state: State, features: int, actions: ActionCodec) -> Self:
        world = WorldModel.from_state(state["world"], actions)
        values = Predictor.from_state(state["values"])
        draft = values if state["draft"] is None else Predictor.from_state(state["draft"])
        if len(world.known) != features:
            raise ValueError(f"its model has {len(world.known)} features, but its observations {features}")
        _planner(world, draft)  # checks the draft's shape
        return cls(world, values, draft)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.state(), len(self.world.known), self.world.actions)


class ValueIteration:
    def __init__(self, world: WorldModel, visited: Floats, weights: Floats, rng: np.random.Generator) -> None:
        self._world, self._rng = world, rng
        self._visited, self._weights = visited[:, : world.state_size], weights
        self._columns = np.arange(world.state_size)
        self._spreads = world.geometry.spreads(self._visited[resample(weights, 500, rng)])
        self._terms = Terms(self._origins(200), limit=100, knots=VALUE_KNOTS)

    def improve(self, old: Policy | None, starts: Floats, news: int) -> Work[Policy]:
        """Go on from an older policy. The effort grows with `news`, the real steps that it has not seen."""
        world = self._world
        if old and old.world.state_size == world.state_size and not (old.world.is_flat or world.is_flat):
            best, draft = old.values, old.draft
        else:
            level = np.eye(1, len(self._terms.degrees)) * world.values.mean()
            best = draft = Predictor(self._columns, self._terms.combined(level))
        if world.is_flat:
            return Policy(world, best, draft)

        sweeps, trials = min(6 + news // 10, 40), min(4 + news // 40, 32)
        origins = np.vstack([self._near_starts(starts, trials), self._origins(trials)])
        horizons = LONG_TRIAL if world.final_reward and news >= 250 else TRIAL
        length = min(max(int(horizons * world.horizon / world.hold), 1), MAX_TRIAL_DECISIONS)
        ideal = world.values[1] * (1 - world.gamma ** (length * world.hold))

        rows, incumbent = yield from self._roll_out(best, origins, length, randomness=0, seed=0)
        rows, best_score, idle = rows if best is draft else rows[:0], incumbent.mean(), 0
        for _ in range(sweeps):
            draft = yield from self._sweep(draft, starts, self._rng.permutation(rows)[:TRIAL_ROWS])
            rows, returns = yield from self._roll_out(draft, origins, length, randomness=0, seed=0)
            # Real steps have tested the incumbent, while a draft may only have found the model's flaws.
            losses = np.minimum(returns - incumbent, 0)
            score = returns.mean() - DOUBT * np.linalg.norm(losses) / len(losses)
            idle = 0 if score > best_score + PROGRESS * abs(ideal - score) else idle + 1
            if score > best_score:
                best, best_score = draft, score
            if idle > 2 + sweeps // 5:
                break
        return Policy(world, best, draft)

    def _sweep(self, draft: Predictor, starts: Floats, trial_rows: Floats) -> Work[Predictor]:
        seed = int(self._rng.integers(2**31))
        beside = self._moved(trial_rows[:PATH_ORIGINS, :-1], SCATTER * self._spreads)
        origins = np.vstack([self._origins(ORIGINS), self._near_starts(starts, START_ORIGINS), beside])
        rows, _ = yield from self._roll_out(draft, origins, DECISIONS, RANDOMNESS, seed)
        x, y = np.hsplit(np.vstack([trial_rows, rows]), [-1])
        residual = (draft.residual or CompetitiveApproximator(x.shape[1], 1, VALUES, seed)).copy()
        local, _ = residual.predict(x)
        yield
        design, broad = self._terms(x), Predictor(self._columns, draft.trend).core(x)
        goal = y - local / 2  # half of what the approximator holds passes to the trend, which carries further
        weights = yield from fit_sparse(design, self._terms.degrees, broad + TREND_STEP * (goal - broad))
        # V's level drifts for many sweeps. The trend takes all of that, or places seldom swept would lag.
        weights[0, 0] += np.mean(y - local - design @ weights.T)
        yield from residual.rehearse(x, y - design @ weights.T, self._rng.permutation(len(x)))
        return Predictor(self._columns, self._terms.combined(weights), residual)

    def _roll_out(
        self, values: Predictor, origins: Floats, decisions: int, randomness: float, seed: int
    ) -> Work[tuple[Floats, Floats]]:
        """Rows of a state and its target, and each origin's discounted return."""
        planner, batch = _planner(self._world, values), max(100 // decisions, 1)
        results = []
        for first in range(0, len(origins), batch):
            some = origins[first : first + batch]
            results.append(planner.roll_out(some, decisions, randomness, TRACE, seed + first))
            yield
        states, targets, returns = map(np.concatenate, zip(*results, strict=True))
        return np.column_stack([states, targets]), returns

    def _origins(self, count: int) -> Floats:
        """Near visited states, or crosses of two: V would have traps in gaps that no episode has crossed."""
        geometry = self._world.geometry
        own, other = (self._visited[resample(self._weights, count, self._rng)] for _ in range(2))
        taken = self._rng.random((count, len(self._spreads))) < CROSSING
        return self._moved(geometry.moved(own, geometry.changes(own, other) * taken), SCATTER * self._spreads)

    def _near_starts(self, starts: Floats, count: int) -> Floats:
        chosen = starts[self._rng.integers(len(starts), size=count), : self._world.state_size]
        return self._moved(chosen, self._world.geometry.spreads(starts[:100]))

    def _moved(self, states: Floats, deviations: Floats) -> Floats:
        geometry = self._world.geometry
        moves = self._rng.normal(size=(len(states), len(deviations))) * deviations
        moved = geometry.moved(states, moves)
        moved[:, geometry.lines] = np.clip(moved[:, geometry.lines], *self._world.known[geometry.lines].T)
        return moved


def _planner(world: WorldModel, values: Predictor) -> Planner:
    return Planner(world.core, values.core, world.gamma, world.hold)
