"""Fits a simulator to a log."""

from dataclasses import replace

import numpy as np

from contend import blas
from contend._core import MAX_INPUTS
from contend.checks import LARGEST
from contend.control.simulator import Simulator
from contend.experience.actions import ActionCodec
from contend.experience.coding import Coding
from contend.experience.coverage import Neighbours, spread_rows
from contend.experience.transitions import Transitions
from contend.hints import Floats, finish
from contend.model.dynamics import Dynamics
from contend.model.encoder import StateEncoder
from contend.model.function import DEGREE
from contend.model.geometry import Geometry
from contend.model.trend import standardised
from contend.task import smoothing

TESTED_ROWS, LEAST_TESTED_ROWS, INNER = 1000, 30, 0.6


def model_of(
    log: Transitions, crowding: Floats, coding: Coding, gamma: float | None, rng: np.random.Generator
) -> Simulator:
    """Of a log that `coding` has encoded. A rare place counts as much as a crowded one."""
    observations, actions = coding.observations, coding.actions
    if (inputs := observations.size + actions.core.code_size) > MAX_INPUTS:
        raise ValueError(f"a state and an action make {inputs} inputs, over the limit of {MAX_INPUTS}")
    rows = with_outcomes(log, actions)
    with blas.one_thread():
        dynamics = finish(
            Dynamics.fit(
                rows,
                1 / crowding,
                observations,
                actions,
                rng,
                least_past=None,
                degree=_degree(rows, crowding, coding, rng),
            )
        )
        simulator = finish(Simulator.fit(dynamics, rows, 1 / crowding, gamma, rng))
        usual, encoder = ~rows.terminations | rows.terminations.all(), dynamics.encoder
        steps = encoder.steps(encoder.states(rows), rows.actions, rows.next_observations)[usual]
        work = smoothing.challenge(
            simulator.task.reward, encoder, steps, rows.rewards[usual], 1 / crowding[usual], rng
        )
        return replace(simulator, task=replace(simulator.task, reward=finish(work)))


def _degree(log: Transitions, crowding: Floats, coding: Coding, rng: np.random.Generator) -> int:
    """Of the trend, by the error on the log's outskirts, held out: a policy will go further still."""
    rows = log[spread_rows(crowding, TESTED_ROWS, rng)]
    if len(rows) < LEAST_TESTED_ROWS:
        return DEGREE
    order = np.argsort(np.sum(standardised(rows.observations) ** 2, axis=1))
    inner, outer = (rows[np.sort(part)] for part in np.split(order, [int(INNER * len(rows))]))
    spreads, errors = (rows.next_observations - rows.observations).std(axis=0) + 1e-100, {}
    for degree in (DEGREE, 2):
        work = Dynamics.fit(
            inner,
            np.ones(len(inner)),
            coding.observations,
            coding.actions,
            rng,
            least_past=None,
            degree=degree,
        )
        unbounded = replace(finish(work), saturation=np.tile([-LARGEST, LARGEST], (len(spreads), 1)))
        missed = unbounded.step(outer.observations, outer.actions) - outer.next_observations
        errors[degree] = np.mean(np.abs(missed) / spreads)
    return min(errors, key=errors.__getitem__)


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
