"""Fits a simulator to a log."""

import numpy as np

from contend import blas
from contend._core import MAX_INPUTS
from contend.control.simulator import Simulator
from contend.experience.actions import ActionCodec
from contend.experience.coding import Coding
from contend.experience.coverage import Neighbours
from contend.experience.transitions import Transitions
from contend.hints import Floats, finish
from contend.model.dynamics import Dynamics
from contend.model.encoder import StateEncoder
from contend.model.geometry import Geometry


def model_of(
    log: Transitions, crowding: Floats, coding: Coding, gamma: float | None, rng: np.random.Generator
) -> Simulator:
    """Of a log that `coding` has encoded. A rare place counts as much as a crowded one."""
    observations, actions = coding.observations, coding.actions
    if (inputs := observations.size + actions.core.code_size) > MAX_INPUTS:
        raise ValueError(f"a state and an action make {inputs} inputs, over the limit of {MAX_INPUTS}")
    rows = with_outcomes(log, actions)
    with blas.one_thread():
        dynamics = finish(Dynamics.fit(rows, 1 / crowding, observations, actions, rng, least_past=None))
        return finish(Simulator.fit(dynamics, rows, 1 / crowding, gamma, rng))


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
