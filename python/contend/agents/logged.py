"""Fits a simulator to a log. No new step will correct it, so more rivals compete than in `DynaQ`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from contend import blas
from contend._core import MAX_INPUTS
from contend.checks import LARGEST
from contend.control.simulator import Simulator
from contend.experience import excitation
from contend.experience.actions import ActionCodec
from contend.experience.coding import Coding
from contend.experience.coverage import Neighbours, crowds, spread_rows
from contend.experience.transitions import Transitions
from contend.hints import Floats, finish
from contend.model.dynamics import Dynamics
from contend.model.encoder import StateEncoder
from contend.model.function import DEGREE
from contend.model.geometry import Geometry
from contend.model.trend import standardised
from contend.task import smoothing
from contend.task.given import GivenReward
from contend.task.task import Task

TESTED_ROWS, LEAST_TESTED_ROWS, INNER = 1000, 30, 0.6  # for the trend's degree, and the share that is fitted
YOUNG = 0.02  # share of the rows that may lack their history, before they are left out
BLOCK = 25  # rows that are resampled together
FAINT = 1e-6  # the weight of a row that is left out


@dataclass(frozen=True)
class Record:
    """A log that `coding` has encoded, and its task. A rare place counts as much as a crowded one."""

    rows: Transitions
    coding: Coding
    reward: GivenReward | None = None
    limits: Mapping[int, tuple[float, float]] | None = None  # by feature

    @cached_property
    def crowding(self) -> Floats:
        return crowds(self.rows, self.coding.actions)

    @cached_property
    def excitation(self) -> excitation.Excitation:
        return excitation.of(self.rows.observations, self.rows.actions, self.ages)

    @cached_property
    def ages(self) -> np.ndarray:
        return self.rows.ages()

    @blas.one_thread()
    def simulator(
        self, gamma: float | None, rng: np.random.Generator, dynamics: Dynamics | None = None
    ) -> Simulator:
        rows, weights = self.rows, 1 / self.crowding
        dynamics = dynamics or self.dynamics(rng)
        simulator = finish(Simulator.fit(dynamics, rows, weights, gamma, rng, self.reward, self.limits))
        task, encoder = simulator.task, dynamics.encoder
        steps = encoder.steps(encoder.states(rows), rows.actions, rows.next_observations)
        if not self.reward:
            own = ~rows.terminations | rows.terminations.all()
            work = smoothing.challenge(task.reward, encoder, steps[own], rows.rewards[own], weights[own], rng)
            task = replace(task, reward=finish(work))
        return replace(simulator, task=_fenced(task, steps, rows))

    @blas.one_thread()
    def dynamics(self, rng: np.random.Generator) -> Dynamics:
        """Its state also holds as much of the past as whatever made the log has used."""
        features, codes = self.coding.observations.size, self.coding.actions.core.code_size
        if (inputs := features + codes) > MAX_INPUTS:
            raise ValueError(f"a state and an action make {inputs} inputs, over the limit of {MAX_INPUTS}")
        past = int(self.excitation.needs_past and 2 * inputs <= MAX_INPUTS)
        dynamics = self._fit(1 / self.crowding, (past, past), rng, self._degree)
        used = max(dynamics.state_columns(), default=0) >= features
        if used and YOUNG < np.mean(self.ages < _lags(dynamics.encoder)) < 1 - YOUNG:
            return self.refitted(dynamics, np.ones(len(self.rows)), rng)
        return dynamics

    @blas.one_thread()
    def lags(self, rng: np.random.Generator) -> int:
        """How many steps before it a step needs, for the plant's sake or for its controller's."""
        if 2 * (self.coding.observations.size + self.coding.actions.core.code_size) > MAX_INPUTS:
            return 0
        past, weights = int(self.excitation.needs_past), np.ones(len(self.rows))
        return _lags(self._fit(weights, (past, past), rng, DEGREE).encoder) if self._has_order else 0

    @property
    def _has_order(self) -> bool:
        """Shuffled rows have no past, and nor has an action that never changes."""
        return bool(np.mean(self.ages > 0) > 0.5 and self.coding.actions.core.code_size)

    def resampled(self, dynamics: Dynamics, rng: np.random.Generator) -> Dynamics:
        """As a random half of the log shows them."""
        blocks = np.arange(len(self.rows)) // np.clip(len(self.rows) // 20, 1, BLOCK)
        taken = rng.permutation(blocks[-1] + 1) % 2 == 0
        return self.refitted(dynamics, np.where(taken[blocks], 1, FAINT), rng)

    @blas.one_thread()
    def refitted(self, dynamics: Dynamics, weights: Floats, rng: np.random.Generator) -> Dynamics:
        """A log may begin in motion, so rows that lack their history are left out."""
        encoder = dynamics.encoder
        weights = weights / self.crowding * np.where(self.ages < _lags(encoder), FAINT, 1)
        return self._fit(weights, (encoder.past_actions, encoder.past_changes), rng, self._degree)

    def _fit(self, weights: Floats, past: tuple[int, int], rng: np.random.Generator, degree: int) -> Dynamics:
        codecs, least = (self.coding.observations, self.coding.actions), past if self._has_order else None
        return finish(Dynamics.fit(self.rows, weights, *codecs, rng, least_past=least, degree=degree))

    @cached_property
    def _degree(self) -> int:
        """Of the trend, by the error on the log's outskirts, held out: a policy will go further still."""
        rng, codecs = np.random.default_rng(0), (self.coding.observations, self.coding.actions)
        rows = self.rows[spread_rows(self.crowding, TESTED_ROWS, rng)]
        if len(rows) < LEAST_TESTED_ROWS:
            return DEGREE
        order = np.argsort(np.sum(standardised(rows.observations) ** 2, axis=1))
        inner, outer = (rows[np.sort(part)] for part in np.split(order, [int(INNER * len(rows))]))
        spreads, errors = (rows.next_observations - rows.observations).std(axis=0) + 1e-100, {}
        for degree in (2, DEGREE):
            work = Dynamics.fit(inner, np.ones(len(inner)), *codecs, rng, least_past=None, degree=degree)
            unbounded = replace(finish(work), saturation=np.tile([-LARGEST, LARGEST], (len(spreads), 1)))
            missed = unbounded.step(outer.observations, outer.actions) - outer.next_observations
            errors[degree] = np.mean(np.abs(missed) / spreads)
        return min(errors, key=errors.__getitem__)


def _lags(encoder: StateEncoder) -> int:
    return max(encoder.past_actions, encoder.past_changes)


def _fenced(task: Task, steps: Floats, rows: Transitions) -> Task:
    """Where some ends are failures, the edge of the log may hide another bound that no episode has met."""
    if not task.final_reward or not (spread := np.ptp(task.final_rewards)):
        return task
    seen, bounds = np.vstack([rows.observations, rows.next_observations]), task.termination_bounds.copy()
    edges = np.c_[seen.min(axis=0), seen.max(axis=0)] + np.outer(np.ptp(seen, axis=0), [-0.01, 0.01])
    for feature, side in np.argwhere(np.isinf(bounds)):
        ends = steps[rows.terminations][:TESTED_ROWS]
        ends[:, feature - len(bounds)] = edges[feature, side]
        if task.final_reward(ends).max() < task.final_rewards[0] + 0.1 * spread:
            bounds[feature, side] = edges[feature, side]
    return replace(task, termination_bounds=bounds)


def with_outcomes(log: Transitions, actions: ActionCodec) -> Transitions:
    """A log without next states repeats the state at a termination. Such a step moves like its neighbour."""
    unknown = log.terminations.copy()
    unknown[unknown] = (log.observations[unknown] == log.next_observations[unknown]).all(axis=1)
    if unknown.all() or not unknown.any():
        return log
    known, ends = log[~unknown], log[unknown]
    geometry = Geometry.of(known.observations, known.next_observations)
    encoder = StateEncoder(actions, log.observations.shape[1], geometry).core
    _, nearest = Neighbours(known.observations, known.actions, actions).near(ends.observations, ends.actions)
    like, filled = known[nearest[:, 0]], log[:]
    filled.next_observations = log.next_observations.copy()
    moves = encoder.tangents(like.observations, like.next_observations)
    filled.next_observations[unknown] = encoder.displaced(ends.observations, moves)
    return filled
