"""Fitted value iteration in a simulator, for as long as the controller gets better there.

A sweep follows the current draft of V from many visited states and teaches it the lambda-returns. Approximate
iteration can lose ground, so each draft also runs a trial against the best so far.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from contend.approximators import CompetitiveApproximator, Settings
from contend.control.controller import Controller, Law, Lookahead
from contend.control.simulator import Simulator
from contend.control.trial import Origins, Runs, Trial, lead
from contend.hints import Floats, Work
from contend.model.function import Function, plain, read
from contend.model.trend import Basis, Trend

VALUES = Settings(max_competitors=100, forgetting=0.002, memory=70, max_memory=250, initial_spread=0.15)
KNOTS = 3
TREND_STEP = 0.25  # a trend that jumps to each sweep's fit makes the policy oscillate

# A sweep's rollouts begin near visited states, near episodes' starts and beside the last trial's path.
ORIGINS, START_ORIGINS, PATH_ORIGINS = 40, 10, 30
DECISIONS = 10  # in each
SLIGHT = 0.002  # share of a change's variance
RANDOMNESS = 0.1  # share of random actions
TRIAL_ROWS = 500  # of the last trial that join a sweep, to keep V sharp where the policy goes
PROGRESS = 0.01  # share of the distance to the highest possible return that counts as an improvement

SEARCHES = ((3, 1), (9, 1), (9, 3), (33, 6))  # points and passes, from cheap to thorough
REGRET = 0.05  # of the spread of Q over actions, that a cheaper search may lose


class Outcome(NamedTuple):
    best: Lookahead
    draft: Function  # where the iteration stands


class ValueIteration:
    """With a `law`, V is that of a controller which hands over to it within its region."""

    def __init__(
        self, simulator: Simulator, law: Law | None, origins: Origins, rng: np.random.Generator
    ) -> None:
        self._simulator, self._law, self._origins, self._rng = simulator, law, origins, rng
        self._inputs = plain(simulator.dynamics.state_columns())
        states = origins.anywhere(200)
        self._basis = Basis(read(states, self._inputs), KNOTS)
        # V is far coarser than the model, so all but the last trial can do without slight corrections.
        change, encoder = simulator.dynamics.change, simulator.encoder
        x = np.hstack([states, encoder.actions.core.encode(encoder.actions.core.draw(len(states), 0))])
        whole, rough = change(x), replace(simulator.dynamics, change=change.without_residual())
        is_close = (np.mean((whole - rough.change(x)) ** 2, axis=0) <= SLIGHT * whole.var(axis=0)).all()
        self._swept = replace(simulator, dynamics=rough) if is_close else simulator

    def blank(self) -> Function:
        return Function(
            self._inputs, Trend.constant(len(self._inputs), self._simulator.task.values.mean(keepdims=True))
        )

    def improve(self, best: Lookahead, draft: Function, trial: Trial, sweeps: int) -> Work[Outcome]:
        if draft.inputs != self._inputs:
            draft = self.blank()
        best = replace(best, points=min(best.points, SEARCHES[1][0]), passes=1)  # sweeps cannot afford more
        old, runs = best, (yield from self._run(trial, best))
        ideal = self._simulator.task.values[1] * (1 - trial.discount(self._simulator))
        rows = np.c_[runs.states, runs.targets][: None if best.values is draft else 0]
        incumbent = runs.returns
        best_lead, idle = 0.0, 0
        for _ in range(sweeps):
            draft = yield from self._sweep(
                replace(best, values=draft), self._rng.permutation(rows)[:TRIAL_ROWS]
            )
            runs = yield from self._run(trial, replace(best, values=draft))
            rows, own_lead = np.c_[runs.states, runs.targets], lead(runs.returns, incumbent)
            progress = own_lead > best_lead + PROGRESS * abs(ideal - incumbent.mean() - own_lead)
            idle = 0 if progress else idle + 1
            if own_lead > best_lead:
                best, best_lead = replace(best, values=draft), own_lead
            if idle > 2 + sweeps // 5:
                break
        if best is not old and self._swept is not self._simulator:
            new_runs = yield from self._run(trial, best, self._simulator)
            old_runs = yield from self._run(trial, old, self._simulator)
            best = best if lead(new_runs.returns, old_runs.returns) > 0 else old
        return Outcome((yield from self._with_enough_search(best)), draft)

    def _run(self, trial: Trial, lookahead: Lookahead, simulator: Simulator | None = None) -> Work[Runs]:
        return trial.run(Controller(simulator or self._swept, self._law, lookahead, guarded=False))

    def _sweep(self, lookahead: Lookahead, trial_rows: Floats) -> Work[Function]:
        seed, draft, draw = int(self._rng.integers(2**31)), lookahead.values, self._origins
        beside = draw.beside(trial_rows[:PATH_ORIGINS, :-1])
        origins = np.vstack([draw.anywhere(ORIGINS), draw.near_starts(START_ORIGINS), beside])
        runs = yield from self._run(Trial(origins, DECISIONS, seed, randomness=RANDOMNESS), lookahead)
        states, y = np.hsplit(np.vstack([trial_rows, np.c_[runs.states, runs.targets]]), [-1])
        x = read(states, self._inputs)
        residual = (draft.residual or CompetitiveApproximator(x.shape[1], 1, VALUES, seed)).copy()
        local, broad = residual.predict(x)[0], draft.trend(x)
        yield
        goal = y - local / 2  # half of what the approximator holds passes to the trend, which carries further
        trend = yield from self._basis.fit(x, broad + TREND_STEP * (goal - broad), np.ones(len(x)), degree=2)
        # V's level drifts for many sweeps. The trend takes all of that, or places seldom swept would lag.
        missed = y - trend(x)
        level = np.mean(missed - local, axis=0)
        yield from residual.rehearse(x, missed - level, self._rng.permutation(len(x)))
        return Function(self._inputs, trend.shifted(level), residual)

    def _with_enough_search(self, lookahead: Lookahead) -> Work[Lookahead]:
        """The cheapest search that finds the best action by Q about as well as the most thorough."""
        actions = self._simulator.encoder.actions
        if actions.is_discrete and actions.size == 1:
            return lookahead
        states = self._origins.anywhere(12)
        options = [replace(lookahead, points=n, passes=1 if actions.size == 1 else k) for n, k in SEARCHES]
        found, others = [], actions.draw(self._rng, 4)
        for option in options:
            _, best, usual = Controller(self._simulator, lookahead=option).core.search(states, others)
            found.append(best)
            yield
        top = np.max(found, axis=0)
        enough = np.mean(top - found, axis=1) <= REGRET * np.mean(top - usual)
        if actions.size > 1:  # the ridge of coupled actions is flat beside its flanks
            enough &= np.median(top - found, axis=1) <= REGRET**3 * np.mean(top - usual)
        return options[enough.argmax() if enough.any() else -1]
